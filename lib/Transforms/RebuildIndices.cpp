// Remakes a reshaped or sliced tile of evenly spaced indices from ranges.
//
// `reshape(arange(0, 18), (3, 6))` becomes `6 * i + j`. No data then moves, and
// a back end whose own analysis stops at a reshape, as Triton's does, sees the
// contiguity and the alignment that ours proved.

#include "Analysis/AddressAnalysis.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/Passes.h"

namespace anytile {

static bool isReshapeOrSlice(Operation *op) {
  return isa<tt::ReshapeOp, tile::SliceOp>(op);
}

/// Moves a reshape or a slice of pointers onto the offsets that they are made
/// of.
static Value sinkIntoOffsets(TileBuilder &b, Operation *op, Value pointers,
                             int reach) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  if (Value base = b.uniformElement(pointers))
    return b.splat(base, shape);
  auto applyTo = [&](Value tile) {
    auto operands = llvm::to_vector(op->getOperands());
    operands[0] = tile;
    return b.recreate(op, operands, tileOf(shape, elementOf(tile)))
        ->getResult(0);
  };
  auto sum = pointers.getDefiningOp<tt::AddPtrOp>();
  Value base = sum && reach > 0
                   ? sinkIntoOffsets(b, op, sum.getPtr(), reach - 1)
                   : Value();
  return base ? b.make<tt::AddPtrOp>(base.getType(), base,
                                     applyTo(sum.getOffset()))
              : Value();
}

static Value rebuild(Operation *op, const Form &form) {
  TileBuilder b(op);
  ExprEmitter emit(b);
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  unsigned bits = bitsOf(op->getResult(0).getType());
  Value sum = b.splat(b.resize(emit(form.offset), bits), shape);
  for (auto [axis, stride, extent] : llvm::enumerate(form.strides, shape)) {
    Value steps =
        b.make<arith::MulIOp>(b.resize(b.range(extent), bits),
                              b.splat(b.resize(emit(stride), bits), extent));
    sum = b.make<arith::AddIOp>(sum, b.along(steps, axis, shape));
  }
  return sum;
}

void rebuildIndices(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isReshapeOrSlice(op) ||
        !isa<tt::PointerType>(elementOf(op->getResult(0))))
      return;
    TileBuilder b(op);
    constexpr int kReach = 8;
    if (Value pointers = sinkIntoOffsets(b, op, op->getOperand(0), kReach)) {
      op->getResult(0).replaceAllUsesWith(pointers);
      op->erase();
    }
  });
  AddressAnalysis analysis(module);
  SmallVector<std::pair<Operation *, Value>> rebuilt;
  module.walk([&](Operation *op) {
    if (!isReshapeOrSlice(op) || !elementOf(op->getResult(0)).isInteger() ||
        elementOf(op->getResult(0)).isInteger(1))
      return;
    Form form = analysis.formOf(op->getResult(0));
    if (form.isStrided() && form.guard.is(1) && !form.isUniform())
      rebuilt.emplace_back(op, rebuild(op, form));
  });
  for (auto [op, tile] : rebuilt) {
    op->getResult(0).replaceAllUsesWith(tile);
    op->erase();
  }
}

} // namespace anytile
