// Valid IR that Triton's AMD back end handles badly, put in a form that it
// handles well.

#include "Transforms/Legalize/Legalizer.h"

namespace anytile::legalize {

/// Triton 3.6 fails on a compare-and-swap of more elements than threads, and
/// repeats one of fewer. This makes it a loop of scalar ones.
static void swapOneByOne(tt::AtomicCasOp op) {
  if (!isTile(op.getResult()))
    return;
  TileBuilder b(op);
  int64_t count = countElements(shapeOf(op.getType()));
  Value values = b.reshape(op.getVal(), {count});
  Type i32 = b.getI32Type();
  auto loop = b.make<scf::ForOp>(b.integer(i32, 0), b.integer(i32, count),
                                 b.integer(i32, 1), values);
  op.replaceAllUsesWith(
      TileBuilder(op).reshape(loop.getResult(0), shapeOf(op.getType())));

  b.setInsertionPointToStart(loop.getBody());
  Value position = loop.getInductionVar();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value tile) {
    return PieceBuilder(b).pick(b.reshape(tile, {count}), 0, position);
  });
  Value old = b.recreate(op, operands, elementOf(op))->getResult(0);
  Value isHere = b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, b.range(count),
                                       b.splat(position, count));
  b.make<scf::YieldOp>(
      b.select(isHere, b.splat(old, count), loop.getRegionIterArg(0)));
  op.erase();
}

/// Triton divides each pointer into a base and offsets, and asserts if a select
/// mixes tiles that have different bases, or none.
static void selectAddresses(arith::SelectOp op) {
  if (!isTile(op.getResult()) || !isa<tt::PointerType>(elementOf(op)))
    return;
  TileBuilder b(op);
  Type integers = withElement(op.getType(), b.getI64Type());
  Value onTrue = b.make<tt::PtrToIntOp>(integers, op.getTrueValue());
  Value onFalse = b.make<tt::PtrToIntOp>(integers, op.getFalseValue());
  Value chosen = b.select(op.getCondition(), onTrue, onFalse);
  op.replaceAllUsesWith(
      b.make<tt::IntToPtrOp>(op.getType(), chosen).getResult());
  op.erase();
}

void avoidAmdFaults(ModuleOp module) {
  module.walk(swapOneByOne);
  module.walk(selectAddresses);
}

} // namespace anytile::legalize
