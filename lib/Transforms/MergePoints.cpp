#include "Transforms/MergePoints.h"

namespace anytile {

SmallVector<MergePoint> mergePointsOf(Operation *op) {
  SmallVector<MergePoint> mergePoints;
  auto yielded = [&](unsigned region, unsigned index) {
    return &op->getRegion(region).front().getTerminator()->getOpOperand(index);
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [index, init] : llvm::enumerate(loop.getInitArgsMutable()))
      mergePoints.push_back(
          {{&init, yielded(0, index)},
           {loop.getRegionIterArg(index), op->getResult(index)}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [index, argument] : llvm::enumerate(loop.getBeforeArguments()))
      mergePoints.push_back(
          {{&op->getOpOperand(index), yielded(1, index)}, {argument}});
    for (auto [index, argument] : llvm::enumerate(loop.getAfterArguments()))
      mergePoints.push_back(
          {{yielded(0, index + 1)}, {argument, op->getResult(index)}});
  } else if (isa<scf::IfOp>(op)) {
    for (auto [index, result] : llvm::enumerate(op->getResults()))
      mergePoints.push_back({{yielded(0, index), yielded(1, index)}, {result}});
  }
  return mergePoints;
}

Operation *ownerOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

SmallVector<Value> sourcesOf(Value value) {
  SmallVector<Value> sources;
  if (Operation *op = ownerOf(value))
    for (const MergePoint &mergePoint : mergePointsOf(op))
      if (llvm::is_contained(mergePoint.targets, value))
        for (OpOperand *source : mergePoint.sources)
          sources.push_back(source->get());
  return sources;
}

} // namespace anytile
