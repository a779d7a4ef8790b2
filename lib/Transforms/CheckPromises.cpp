// Strict mode's test of what a kernel promises the compiler.
//
//   assume(c)              c holds
//   max_contiguous(x, 4)   x rises by 1 within each aligned group of 4
//   max_constancy(x, 4)    x is equal within each aligned group of 4
//   multiple_of(x, 16)     each element that starts a run is a multiple of 16
//
// An element starts a run unless, along some axis, it is 1 more than the one
// before it. Pointers rise by their element's size, and are multiples in bytes.

#include "Transforms/Checks.h"

namespace anytile::checks {

using Predicate = arith::CmpIPredicate;

/// A hint's number for each axis, or nothing if it has none that fits.
static Shape hintOf(Operation *op, StringRef name) {
  Attribute hint = op->getDiscardableAttr(name);
  Shape numbers;
  auto add = [&](const APInt &number) {
    numbers.push_back(std::max<int64_t>(
        static_cast<int64_t>(number.getLimitedValue(INT32_MAX)), 1));
  };
  if (auto single = dyn_cast_or_null<IntegerAttr>(hint))
    add(single.getValue());
  if (auto several = dyn_cast_or_null<DenseIntElementsAttr>(hint))
    llvm::for_each(several.getValues<APInt>(), add);
  return numbers.size() == std::max(rankOf(op->getResult(0)), 1U) ? numbers
                                                                  : Shape();
}

/// Where an element is `step` more than the one before it along `axis`. The
/// first is compared with itself.
static Value rises(TileBuilder &b, Value tile, unsigned axis, int64_t step) {
  Shape shape(shapeOf(tile)), steps(shape.size(), 1);
  Value before = tile;
  if (--shape[axis] > 0) {
    SmallVector<Value> offsets(shape.size(), b.integer(b.getI64Type(), 0));
    Value head = b.make<tile::SliceOp>(tileOf(shape, elementOf(tile)), tile,
                                       offsets, steps);
    offsets[axis] = b.integer(b.getI64Type(), 1);
    before = b.make<tile::InsertOp>(head, tile, offsets, steps);
  }
  return b.compare(Predicate::eq, b.make<arith::SubIOp>(tile, before), step);
}

static void checkGroups(TileBuilder &b, Value tile, ArrayRef<int64_t> sizes,
                        int64_t step, StringRef name) {
  ArrayRef<int64_t> shape = shapeOf(tile);
  for (unsigned axis = 0; axis < shape.size() && !sizes.empty(); ++axis) {
    if (sizes[axis] == 1)
      continue;
    Value place = b.with<arith::RemUIOp>(b.range(shape[axis]), sizes[axis]);
    Value isInside = b.along(b.compare(Predicate::ne, place, 0), axis, shape);
    Value breaks = b.with<arith::XOrIOp>(rises(b, tile, axis, step), -1);
    refuse(b, b.both(isInside, breaks),
           name + " promises groups of " + Twine(sizes[axis]) +
               (step == 0 ? " equal" : " consecutive") +
               " values, which is false");
  }
}

static void checkMultiples(TileBuilder &b, Value tile, int64_t divisor,
                           int64_t step) {
  Value isWrong = b.compare(
      Predicate::ne, b.with<arith::RemSIOp>(b.resize(tile, 64), divisor), 0);
  for (unsigned axis = 0; axis < rankOf(tile); ++axis)
    isWrong =
        b.both(isWrong, b.with<arith::XOrIOp>(rises(b, tile, axis, step), -1));
  refuse(b, isWrong,
         "tl.multiple_of promises a multiple of " + Twine(divisor) +
             ", which is false");
}

static void checkHints(Operation *op) {
  Shape divisors = hintOf(op, "tt.divisibility"),
        contiguity = hintOf(op, "tt.contiguity"),
        constancy = hintOf(op, "tt.constancy");
  Value value = op->getResult(0);
  bool isPointer = isa<tt::PointerType>(elementOf(value));
  bool isNumber = isa<IntegerType>(elementOf(value));
  if ((divisors.empty() && contiguity.empty() && constancy.empty()) ||
      !(isPointer || isNumber))
    return;
  TileBuilder b(op);
  b.setInsertionPointAfter(op);
  int64_t step = isPointer ? bytesOf(pointeeOf(elementOf(value))) : 1;
  if (isPointer)
    value = b.make<tt::PtrToIntOp>(withElement(value.getType(), b.getI64Type()),
                                   value);
  checkGroups(b, value, contiguity, step, "tl.max_contiguous");
  checkGroups(b, value, constancy, 0, "tl.max_constancy");
  if (!divisors.empty() && *llvm::max_element(divisors) > 1)
    checkMultiples(b, value, *llvm::max_element(divisors), step);
}

void checkPromises(tt::FuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.getBody().walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (op->getNumResults() == 1)
      checkHints(op);
    if (!isAssumption(op))
      continue;
    TileBuilder b(op);
    refuse(b, b.with<arith::XOrIOp>(op->getOperand(0), -1),
           "tl.assume promises a condition that is false");
  }
}

} // namespace anytile::checks
