// Writes the address analysis's findings into the IR, as `tile.load` and
// `tile.store` with their guards and bounds.

#include "Analysis/View.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace anytile {

/// Emits the `tile` op for an access, and returns the tile that a load gives.
static Value lower(Operation *op, const Access &access, const View &view,
                   unsigned runAxis) {
  TileBuilder b(op);
  ExprEmitter emit(b);
  // The axis of the runs becomes the inner one.
  auto order = llvm::to_vector(llvm::seq<int64_t>(view.shape.size()));
  std::swap(order[runAxis], order[innerAxis(view.shape)]);
  auto turn = [&](Value tile) {
    return b.transpose(tile, llvm::to_vector_of<int32_t>(order));
  };
  auto emitEach = [&](ArrayRef<Expr> exprs) {
    return llvm::map_to_vector(applyPermutation(exprs, order),
                               [&](Expr expr) { return emit(expr); });
  };
  SmallVector<Value> wrapPoints;
  for (const Wrapped &term : view.address.wrapped)
    if (term.axis == runAxis)
      wrapPoints.append(
          {emit(term.start), emit(term.step), emit(term.period())});

  auto load = dyn_cast<tt::LoadOp>(op);
  Value value =
      load ? Value(load.getOther()) : cast<tt::StoreOp>(op).getValue();
  value = turn(value ? value : b.zero(load.getType()));
  Value pointers = turn(access.pointers),
        mask = turn(access.mask ? access.mask : b.boolean(view.shape, true));
  Value begin = emit(view.begin), end = emit(view.end);
  Value guard = emit.truth(view.guard), box = emit.truth(view.box);
  SmallVector<Value> from = emitEach(view.mask.lower),
                     to = emitEach(view.mask.upper),
                     strides = emitEach(view.strides);
  if (load)
    return turn(b.make<tile::LoadOp>(value.getType(), pointers, value, mask,
                                     guard, from, to, wrapPoints, begin, end,
                                     box, strides, view.mask.holes));
  b.make<tile::StoreOp>(pointers, value, mask, guard, from, to, wrapPoints,
                        begin, end, box, strides, view.mask.holes);
  return {};
}

void lowerAccesses(ModuleOp module) {
  AddressAnalysis analysis(module);
  SmallVector<std::pair<Operation *, Value>> lowered;
  module.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    if (!access || !access->isContiguous)
      return;
    View view(analysis, *access);
    if (view.runAxis && !view.guard.is(0))
      lowered.emplace_back(op, lower(op, *access, view, *view.runAxis));
  });
  // Formulas name the old loads, so these stay until all have been emitted.
  for (auto [op, tile] : lowered) {
    if (tile)
      op->getResult(0).replaceAllUsesWith(tile);
    op->erase();
  }
}

} // namespace anytile
