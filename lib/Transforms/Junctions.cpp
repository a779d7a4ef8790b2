#include "Transforms/Junctions.h"

namespace anytile {

SmallVector<Junction> junctionsOf(Operation *op) {
  SmallVector<Junction> junctions;
  auto yielded = [&](unsigned region, unsigned index) {
    return &op->getRegion(region).front().getTerminator()->getOpOperand(index);
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [index, init] : llvm::enumerate(loop.getInitArgsMutable()))
      junctions.push_back(
          {{&init, yielded(0, index)},
           {loop.getRegionIterArg(index), op->getResult(index)}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [index, argument] : llvm::enumerate(loop.getBeforeArguments()))
      junctions.push_back(
          {{&op->getOpOperand(index), yielded(1, index)}, {argument}});
    for (auto [index, argument] : llvm::enumerate(loop.getAfterArguments()))
      junctions.push_back(
          {{yielded(0, index + 1)}, {argument, op->getResult(index)}});
  } else if (isa<scf::IfOp>(op)) {
    for (auto [index, result] : llvm::enumerate(op->getResults()))
      junctions.push_back({{yielded(0, index), yielded(1, index)}, {result}});
  }
  return junctions;
}

} // namespace anytile
