// The small rewrites that follow staging.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Transforms/Passes.h"

namespace anytile::hopper {

/// It is mixed with a zero that ptxas cannot see: the last bit of an aligned
/// pointer.
Value hideConstant(TileBuilder &b, tt::FuncOp kernel, Value tile) {
  auto isAligned = [](BlockArgument argument) {
    return isa<tt::PointerType>(argument.getType()) && divisorOf(argument) > 1;
  };
  const auto *aligned = llvm::find_if(kernel.getArguments(), isAligned);
  if (aligned == kernel.args_end()) // Staging has required one.
    return tile;
  Value address = b.make<tt::PtrToIntOp>(b.getI64Type(), *aligned);
  Value zero = b.with<arith::AndIOp>(b.resize(address, 32), 1);
  Value bits = b.make<arith::BitcastOp>(b.getI32Type(), b.uniformElement(tile));
  Value hidden = b.make<arith::BitcastOp>(elementOf(tile),
                                          b.make<arith::XOrIOp>(bits, zero));
  return b.splat(hidden, shapeOf(tile));
}

/// ptxas 12.8 and 12.9 take sums that start as a constant to be that constant
/// still, after any number of products, wherever their bits are used as an
/// integer.
static void hideInitialSums(tt::FuncOp kernel) {
  DenseSet<Type> sumTypes = {Float32Type::get(kernel.getContext())};
  kernel.walk([&](sm90::MmaOp op) { sumTypes.insert(elementOf(op)); });
  kernel.walk([&](Operation *op) {
    if (!isa<scf::ForOp, scf::YieldOp, sm90::MmaOp>(op))
      return;
    for (OpOperand &use : op->getOpOperands()) {
      Value tile = use.get();
      if (rankOf(tile) != 2 || !sumTypes.contains(elementOf(tile)) ||
          !uniformConstant(tile))
        continue;
      TileBuilder b(op);
      use.set(hideConstant(b, kernel, tile));
    }
  });
}

/// A division of scalars is slow and, in thread code, never traps.
static void hoistDivisions(scf::ForOp loop) {
  SetVector<Operation *> invariant, wanted;
  for (Operation &op : loop.getBody()->without_terminator())
    if (isa<arith::ArithDialect, tt::TritonDialect>(op.getDialect()) &&
        isMemoryEffectFree(&op) && op.getNumResults() == 1 &&
        !isTile(op.getResult(0)) && op.getNumRegions() == 0 &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return loop.isDefinedOutsideOfLoop(operand) ||
                 invariant.contains(operand.getDefiningOp());
        }))
      invariant.insert(&op);
  for (Operation *op : llvm::reverse(invariant))
    if ((isa<arith::DivSIOp, arith::RemSIOp>(op) &&
         !uniformConstant(op->getOperand(1))) ||
        llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return wanted.contains(user); }))
      wanted.insert(op);
  for (Operation *op : llvm::reverse(wanted))
    op->moveBefore(loop);
}

void tidyStaged(tt::FuncOp kernel) {
  auto module = kernel->getParentOfType<ModuleOp>();
  removeDeadOps(module);
  kernel.walk(startEarly);
  kernel.walk(loadUniformVectorsOnce);
  kernel.walk(hoistDivisions);
  improveVectorLoads(kernel);
  hideInitialSums(kernel);
  deferRowSums(kernel);
  removeDeadOps(module);
}

} // namespace anytile::hopper
