// A row lies across four lanes, so its sum ends with two shuffles. A loop that
// only scales its sums and adds to them, as a softmax does its weights, can
// leave those until it has ended.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

namespace anytile::hopper {

/// The other operand of a binary op that is the only use of `value`.
template <typename Op>
static Value partnerIn(Value value) {
  if (!value.hasOneUse() || !isa<Op>(*value.user_begin()))
    return {};
  return value.user_begin()->getOperand(1 -
                                        value.use_begin()->getOperandNumber());
}

static bool isRowSum(tt::ReduceOp reduce, int64_t rows) {
  if (!reduce || reduce->getNumOperands() != 1 || reduce.getAxis() != 1)
    return false;
  Block &combiner = reduce.getCombiner().front();
  Value tile = reduce->getOperand(0);
  auto sum =
      combiner.getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  return sum && sum.getLhs() != sum.getRhs() &&
         llvm::all_of(sum->getOperands(),
                      [&](Value operand) {
                        return llvm::is_contained(combiner.getArguments(),
                                                  operand);
                      }) &&
         elementOf(tile).isF32() && rankOf(tile) == 2 &&
         shapeOf(tile)[0] == rows && shapeOf(tile)[1] % kMmaColumns == 0;
}

/// Takes `sums * factor + sum(tile, 1)`, with or without the factor.
static void defer(scf::ForOp loop, BlockArgument sums, int64_t rows) {
  Value factor = partnerIn<arith::MulFOp>(sums);
  Value scaled = factor ? sums.user_begin()->getResult(0) : Value(sums);
  Value added = partnerIn<arith::AddFOp>(scaled);
  if (!added || !isRowSum(added.getDefiningOp<tt::ReduceOp>(), rows))
    return;
  Value next = scaled.user_begin()->getResult(0);
  OpOperand *yielded = loop.getTiedLoopYieldedValue(sums);
  if (yielded->get() != next || !next.hasOneUse())
    return;

  Shape shape = {rows, kMmaColumns};
  TileBuilder b(loop);
  OpOperand *start = loop.getTiedLoopInit(sums);
  Value share = b.make<arith::MulFOp>(
      start->get(), b.real(sums.getType(), 1.0 / kMmaColumns));
  start->set(b.along(share, 0, shape));
  Type partial = start->get().getType();
  sums.setType(partial);

  b.setInsertionPoint(next.getDefiningOp());
  Value kept = factor ? b.make<arith::MulFOp>(sums, b.along(factor, 0, shape))
                      : Value(sums);
  yielded->set(b.make<arith::AddFOp>(
      kept, b.make<sm90::PartialSumsOp>(partial,
                                        added.getDefiningOp()->getOperand(0))));
  next.getDefiningOp()->erase();
  if (factor)
    scaled.getDefiningOp()->erase();

  Value result = loop.getTiedLoopResult(sums);
  result.setType(partial);
  b.setInsertionPointAfter(loop);
  Value total = b.reduce<arith::AddFOp>(result, 1);
  result.replaceAllUsesExcept(total, total.getDefiningOp());
}

void deferRowSums(tt::FuncOp kernel) {
  int64_t rows = rowsOf(kernel);
  SmallVector<scf::ForOp> loops;
  kernel.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops)
    for (BlockArgument carried : loop.getRegionIterArgs())
      defer(loop, carried, rows);
}

} // namespace anytile::hopper
