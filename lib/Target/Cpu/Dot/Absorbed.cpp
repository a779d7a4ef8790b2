#include "Target/Cpu/Dot/Absorbed.h"

#include "Analysis/AddressAnalysis.h"
#include "Target/Cpu/Plan.h"

namespace anytile::cpu {

constexpr size_t kMaxAbsorbedSearch = 64;

std::optional<unsigned> mergedAxis(tt::ReshapeOp op) {
  ArrayRef<int64_t> from = shapeOf(op.getSrc()), to = shapeOf(op.getType());
  if (from.size() != to.size() + 1 || axisPlaces(op))
    return std::nullopt;
  unsigned axis = llvm::mismatch(to, from).first - to.begin();
  bool merges = axis < to.size() && llvm::isPowerOf2_64(from[axis + 1]) &&
                from.drop_front(axis + 2) == to.drop_front(axis + 1);
  return merges ? std::optional(axis) : std::nullopt;
}

/// The ops by which a reshape interleaves or repeats some tiles, the reshape
/// first.
static SmallVector<Operation *> findMerging(Operation *op) {
  auto reshape = dyn_cast_or_null<tt::ReshapeOp>(op);
  std::optional<unsigned> axis = reshape ? mergedAxis(reshape) : std::nullopt;
  if (!axis)
    return {};
  Value source = reshape.getSrc();
  if (auto join = source.getDefiningOp<tt::JoinOp>();
      join && *axis + 2 == rankOf(source))
    return {reshape, join};
  if (auto broadcast = source.getDefiningOp<tt::BroadcastOp>())
    if (auto expand = broadcast.getSrc().getDefiningOp<tt::ExpandDimsOp>();
        expand && expand.getAxis() == *axis + 1)
      return {reshape, broadcast, expand};
  return {};
}

SmallVector<Operation *> findAbsorbed(tt::DotOp dot) {
  SmallVector<Operation *> absorbed;
  // Each value, and whether a transposition lies between it and the dot.
  SetVector<std::pair<Value, unsigned>> reached;
  reached.insert({dot.getB(), false});
  std::array<bool, 2> hasMatrix = {false, false};
  for (size_t index = 0; index < reached.size(); ++index) {
    auto [value, isTurned] = reached[index];
    if (isPattern(value))
      continue;
    Operation *op =
        index < kMaxAbsorbedSearch ? value.getDefiningOp() : nullptr;
    auto trans = dyn_cast_or_null<tt::TransOp>(op);
    SmallVector<Operation *> merging = findMerging(op);
    if (trans && !isTurned && turnsData(trans) &&
        std::cmp_equal(trans.getOrder()[rankOf(dot) - 2],
                       innerAxis(shapeOf(trans.getSrc())))) {
      absorbed.push_back(trans);
      isTurned = true;
    } else if (!merging.empty()) {
      llvm::append_range(absorbed, merging);
      op = merging.back();
    } else if (!op || !isElementwise(op)) {
      hasMatrix[isTurned] = true;
      continue;
    }
    for (Value operand : op->getOperands())
      reached.insert({operand, isTurned});
  }
  return hasMatrix[0] && hasMatrix[1] ? SmallVector<Operation *>() : absorbed;
}

} // namespace anytile::cpu
