// The padding of `exp(x - max(x))` is `exp(-inf - max(x))`: zero, unless the
// whole row is infinite. Whatever it is, it is the same in every element.

#include "Analysis/Combiner.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Trim/Tails.h"
#include "Transforms/Trim/Trim.h"

namespace anytile {
namespace {

class EqualTail {
public:
  EqualTail(tt::ReduceOp sum, const Tails &tails)
      : b(sum), tails(tails), axis(sum.getAxis()) {}

  /// A tile that is 1 wide on the axis, and holds what `tile` does from element
  /// `from` on. Null if those elements may differ.
  Value of(Value tile) {
    if (!isTile(tile))
      return tile;
    if (!elements.contains(tile)) {
      Value element = --budget > 0 ? derive(tile) : Value();
      elements[tile] = element;
    }
    return elements[tile];
  }

  TileBuilder b;
  int64_t from = 0;

private:
  Value derive(Value tile) {
    Shape shape(shapeOf(tile));
    int64_t extent = std::exchange(shape[axis], 1);
    if (Tail tail = tails.of(tile, axis); tail.value && tail.from < extent) {
      from = std::max(from, tail.from);
      return b.constant(shape, tail.value);
    }
    Operation *op = tile.getDefiningOp();
    if (auto splat = dyn_cast_or_null<tt::SplatOp>(op))
      return b.splat(splat.getSrc(), shape);
    if (auto wide = dyn_cast_or_null<tt::BroadcastOp>(op))
      return shapeOf(wide.getSrc())[axis] == 1
                 ? b.broadcast(wide.getSrc(), shape)
                 : widened(of(wide.getSrc()), shape);
    if (!op || !isElementwise(op) || !isPure(op) || op->getNumResults() != 1 ||
        isa<tt::InlineAsmOp>(op))
      return {};
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return of(operand); });
    return llvm::is_contained(operands, Value())
               ? Value()
               : b.recreateAt(op, operands, shape)->getResult(0);
  }

  Value widened(Value element, ArrayRef<int64_t> shape) {
    return element ? b.broadcast(element, shape) : Value();
  }

  const Tails &tails;
  unsigned axis;
  int budget = 64;
  DenseMap<Value, Value> elements;
};

} // namespace

static void separate(tt::ReduceOp sum, const Tails &tails) {
  Value tile = sum->getOperand(0), result = sum->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(tile);
  unsigned axis = sum.getAxis();
  if (Tail known = tails.of(tile, axis); known.value && known.isZero())
    return;
  EqualTail tail(sum, tails);
  Value element = tail.of(tile);
  if (!element || tail.from == 0)
    return;
  TileBuilder &b = tail.b;
  Value rest = b.make<arith::MulFOp>(
      b.reduce<arith::AddFOp>(element, axis),
      b.real(result.getType(), static_cast<double>(shape[axis] - tail.from)));
  Value isReal =
      b.compare(arith::CmpIPredicate::slt, b.range(shape[axis]), tail.from);
  sum->setOperand(0,
                  b.select(b.along(isReal, axis, shape), tile,
                           b.constant(shape, identityOf(sum.getCombiner()))));
  b.setInsertionPointAfter(sum);
  Value whole = b.make<arith::AddFOp>(result, rest);
  result.replaceAllUsesExcept(whole, whole.getDefiningOp());
}

void separateEqualTails(ModuleOp module) {
  AddressAnalysis analysis(module);
  Tails tails(module, analysis, /*boundedFloats=*/false);
  SmallVector<tt::ReduceOp> sums;
  module.walk([&](tt::ReduceOp op) {
    // A narrower float cannot hold the count exactly.
    if (identityOf(op.getCombiner()) &&
        isa<arith::AddFOp>(op.getCombiner().front().front()) &&
        bitsOf(op->getOperand(0).getType()) >= 32)
      sums.push_back(op);
  });
  for (tt::ReduceOp sum : sums)
    separate(sum, tails);
}

} // namespace anytile
