#include "Target/Cpu/Dot/Digits.h"

namespace anytile::cpu {

constexpr int kMaxDigitSearch = 16;

/// If every element fits 4 bits, whether it does so with a sign.
static std::optional<bool> signOfDigits(Value tile,
                                        int budget = kMaxDigitSearch) {
  Operation *op = tile.getDefiningOp();
  if (!op || budget == 0)
    return std::nullopt;
  if (isa<tt::ReshapeOp, tt::TransOp, tt::JoinOp>(op)) {
    auto signs = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return signOfDigits(operand, budget / 2);
    });
    return llvm::all_equal(signs) ? signs[0] : std::nullopt;
  }
  if (!isa<arith::AndIOp, arith::ShRUIOp, arith::ShRSIOp>(op))
    return std::nullopt;
  int64_t bits = bitsOf(tile.getType()),
          wanted = isa<arith::AndIOp>(op) ? kDigits - 1 : bits - 4;
  if (bits < 8 || uniformInteger(op->getOperand(1)) != wanted)
    return std::nullopt;
  return isa<arith::ShRSIOp>(op);
}

static bool changesAlong(Value tile, unsigned axis) {
  if (auto broadcast = tile.getDefiningOp<tt::BroadcastOp>())
    tile = broadcast.getSrc();
  return isTile(tile) && shapeOf(tile)[axis] > 1 && !uniformConstant(tile) &&
         !tile.getDefiningOp<tt::SplatOp>();
}

Digits findDigits(tt::DotOp dot, const DenseSet<Value> &buffers) {
  Value tile = dot.getB();
  bool isTurned = false;
  for (int step = 0; step < kMaxDigitSearch && rankOf(dot) == 2; ++step) {
    Operation *op = tile.getDefiningOp();
    if (!op || buffers.contains(tile))
      break;
    if (std::optional<bool> isSigned = signOfDigits(tile))
      return {tile, *isSigned,
              isa<arith::AndIOp>(op) ? op->getOperand(0) : tile, isTurned};
    if (auto trans = dyn_cast<tt::TransOp>(op)) {
      isTurned ^= trans.getOrder()[0] == 1;
      tile = trans.getSrc();
      continue;
    }
    auto changing =
        llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
          return isElementwise(op) && changesAlong(operand, isTurned ? 1 : 0);
        });
    if (changing.size() != 1)
      break;
    tile = changing[0];
  }
  return {};
}

} // namespace anytile::cpu
