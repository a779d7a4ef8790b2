#include "Target/Hopper/MovableBox.h"

#include "Transforms/ExprEmitter.h"

namespace anytile::hopper {

Placement placeMovableBox(TileBuilder &b, const cuda::TensorMap &map,
                          const View &view, const Polynomials &polynomials) {
  using enum arith::CmpIPredicate;
  constexpr int64_t kStepBytes = 16, kReach = kStepBytes * (INT32_MAX - 1LL);
  unsigned columnAxis = *view.runAxis, rowAxis = 1 - columnAxis;
  int64_t rows = view.shape[rowAxis], columns = view.shape[columnAxis];
  Expr firstRow = view.mask.lower[rowAxis], endRow = view.mask.upper[rowAxis],
       firstColumn = view.mask.lower[columnAxis],
       endColumn = view.mask.upper[columnAxis];
  Expr isEmpty =
      max(less(endRow, firstRow + 1), less(endColumn, firstColumn + 1));
  Expr isCutOnce =
      max(equal(firstRow, 0), equal(endRow, rows)) & equal(firstColumn, 0);
  Expr rowsBack = endRow + firstRow;
  auto kernel =
      b.getInsertionBlock()->getParent()->getParentOfType<tt::FuncOp>();
  Expr base = view.guard->pool->scalar(kernel.getArgument(map.argument));

  ExprEmitter emit(b);
  Value zero = b.integer(b.getI64Type(), 0);
  Value spareColumns = b.createOrFold<arith::SubIOp>(
      cuda::emitPolynomial(b, *map.axes.back().extent, polynomials, 64),
      emit(endColumn));
  Value column =
      b.select(emit.truth(less(endColumn, columns)), spareColumns, zero);
  Value columnBytes =
      b.createOrFold<arith::MulIOp>(column, emit(view.strides[columnAxis]));
  Value distance = b.createOrFold<arith::SubIOp>(
      emit(view.origin - base + (rowsBack + -rows) * view.strides[rowAxis] +
           cuda::kRewindBytes),
      columnBytes);
  Value misalignment = b.with<arith::AndIOp>(
      b.createOrFold<arith::OrIOp>(distance, columnBytes), kStepBytes - 1);
  Value fits = b.both(
      b.both(emit.truth(isCutOnce), b.compare(sge, spareColumns, 0)),
      b.both(b.compare(eq, misalignment, 0), b.compare(ult, distance, kReach)));

  // An empty box lies wholly past the map.
  Value readsNothing = emit.truth(isEmpty);
  auto coordinate = [&](Value usual, int64_t ifEmpty) {
    return b.select(readsNothing, b.integer(b.getI32Type(), ifEmpty),
                    b.resize(usual, 32));
  };
  return {{coordinate(b.integer(b.getI64Type(), cuda::kRewindCoordinate), 0),
           coordinate(b.with<arith::DivUIOp>(distance, kStepBytes), 0),
           coordinate(emit(-rowsBack + rows), rows), coordinate(column, 0)},
          b.both(emit.truth(view.guard & view.box),
                 b.make<arith::OrIOp>(readsNothing, fits))};
}

} // namespace anytile::hopper
