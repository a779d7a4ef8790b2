#include "Launch/DeadElements.h"

#include "Transforms/MergePoints.h"

namespace anytile::cuda {

/// Whether the limit is the same number on both sides of a merge point of `op`.
static bool holdsAcross(Operation *op, const Polynomial &limit,
                        const Polynomials &polynomials) {
  return llvm::all_of(limit.terms, [&](const auto &term) {
    return llvm::none_of(term.first, [&](unsigned number) {
      Atom atom = polynomials[number];
      return op->isAncestor(
          atom.loop ? atom.loop : atom.value.getParentRegion()->getParentOp());
    });
  });
}

std::optional<DeadElements> DeadElements::prove(Value tile, unsigned axis,
                                                const Polynomial &limit,
                                                AddressAnalysis &analysis,
                                                Polynomials &polynomials) {
  DeadElements proof;
  SetVector<std::pair<Value, unsigned>> reached;
  auto reach = [&](ValueRange values, unsigned along) {
    for (Value value : values)
      reached.insert({value, along});
    return true;
  };
  auto isMaskedOff = [&](tt::StoreOp store, unsigned along) {
    MaskForm mask = analysis.maskFormOf(store.getMask());
    bool isAll = true;
    proof.guards.push_back(mask.guard);
    proof.bounds.push_back(mask.upper[along]);
    return llvm::is_contained(
        polynomials.limitsOf(mask.upper[along], shapeOf(store.getMask())[along],
                             isAll),
        limit);
  };
  auto follow = [&](OpOperand &use, unsigned along) {
    Operation *user = use.getOwner(),
              *owner = user->hasTrait<OpTrait::IsTerminator>()
                           ? user->getParentOp()
                           : user;
    unsigned rank = rankOf(use.get());
    for (const MergePoint &mergePoint : mergePointsOf(owner))
      if (llvm::is_contained(mergePoint.sources, &use))
        return holdsAcross(owner, limit, polynomials) &&
               reach(mergePoint.targets, along);
    if (auto store = dyn_cast<tt::StoreOp>(user))
      return &use == &store.getValueMutable() && store.getMask() &&
             isMaskedOff(store, along);
    if (isa<tt::DotOp>(user))
      return (use.getOperandNumber() == 2 ||
              along != rank - 1 - use.getOperandNumber()) &&
             reach(user->getResults(), along);
    if (auto reduce = dyn_cast<tt::ReduceOp>(user))
      return along != reduce.getAxis() && isMemoryEffectFree(user) &&
             reach(user->getResults(), along - (along > reduce.getAxis()));
    if (std::optional<SmallVector<int>> places = axisPlaces(user))
      return reach(user->getResults(), (*places)[along]);
    return isElementwise(user) && isPure(user) &&
           reach(user->getResults(), along);
  };
  reach(tile, axis);
  size_t next = 0;
  while (next < reached.size()) {
    auto [value, along] = reached[next++];
    for (OpOperand &use : value.getUses())
      if (!follow(use, along))
        return std::nullopt;
  }
  return proof;
}

} // namespace anytile::cuda
