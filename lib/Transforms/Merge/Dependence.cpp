#include "Transforms/Merge/Dependence.h"

namespace anytile::merge {

SmallVector<Value> controlsOf(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.getCondition()};
  return {};
}

SmallVector<Value> capturedBy(Operation *op) {
  SetVector<Value> captured;
  // MLIR's own search needs `op` to lie in a region.
  for (Region &region : op->getRegions())
    region.walk([&](Operation *inner) {
      for (Value value : inner->getOperands())
        if (Operation *owner = ownerOf(value); !owner || !op->isAncestor(owner))
          captured.insert(value);
    });
  return captured.takeVector();
}

SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  llvm::append_range(inputs, capturedBy(op));
  return inputs;
}

SmallVector<Value> dependenciesOf(Value value) {
  Operation *op = ownerOf(value);
  if (!op || !isControlFlow(op))
    return isa<OpResult>(value) ? inputsOf(op) : SmallVector<Value>();
  SmallVector<Value> dependencies = sourcesOf(value);
  llvm::append_range(dependencies, controlsOf(op));
  return dependencies;
}

DenseSet<Value> findVarying(Block &block, ArrayRef<Value> seeds,
                            ArrayRef<Value> equal) {
  DenseMap<Value, SmallVector<Value, 2>> dependents;
  auto link = [&](ValueRange values) {
    for (Value value : values)
      for (Value dependency : dependenciesOf(value))
        dependents[dependency].push_back(value);
  };
  block.walk([&](Operation *op) {
    link(op->getResults());
    for (Region &region : op->getRegions())
      if (!region.empty())
        link(region.getArguments());
  });
  DenseSet<Value> varying;
  for (SmallVector<Value> pending(seeds); !pending.empty();) {
    Value value = pending.pop_back_val();
    if (!llvm::is_contained(equal, value) && varying.insert(value).second)
      llvm::append_range(pending, dependents.lookup(value));
  }
  return varying;
}

} // namespace anytile::merge
