#include "Scalar/Integers.h"

namespace anytile::scalar {

using Predicate = arith::CmpIPredicate;

/// One, where dividing by `y` would trap. For -1 that also gives the right,
/// wrapped answer.
static Value safeDivisor(TileBuilder &b, Value x, Value y, bool isSigned) {
  assert(x.getType() == y.getType() && "a division has one type");
  std::optional<int64_t> known = uniformInteger(y);
  if (known && *known != 0 && *known != -1)
    return y;
  Value traps = b.compare(Predicate::eq, y, 0);
  if (isSigned) {
    Value isLowest =
        b.compare(Predicate::eq, x, llvm::minIntN(bitsOf(x.getType())));
    traps = b.make<arith::OrIOp>(
        traps, b.both(isLowest, b.compare(Predicate::eq, y, -1)));
  }
  return b.select(traps, b.integer(y.getType(), 1), y);
}

Value divide(TileBuilder &b, Value x, Value y, bool isSigned) {
  y = safeDivisor(b, x, y, isSigned);
  if (isSigned)
    return b.make<arith::DivSIOp>(x, y);
  return b.make<arith::DivUIOp>(x, y);
}

Value remainder(TileBuilder &b, Value x, Value y, bool isSigned) {
  y = safeDivisor(b, x, y, isSigned);
  if (isSigned)
    return b.make<arith::RemSIOp>(x, y);
  return b.make<arith::RemUIOp>(x, y);
}

template <typename Op>
static Value shift(TileBuilder &b, Value x, Value count) {
  Type type = x.getType();
  assert(count.getType() == type && "a shift has one type");
  int64_t bits = bitsOf(type), known = uniformInteger(count).value_or(-1);
  if (known >= 0 && known < bits)
    return b.make<Op>(x, count);
  Value last = b.integer(type, bits - 1);
  Value shifted = b.make<Op>(x, b.createOrFold<arith::MinUIOp>(count, last));
  // By one less than the width, only copies of the sign are left.
  if (std::is_same_v<Op, arith::ShRSIOp>)
    return shifted;
  Value fits = b.createOrFold<arith::CmpIOp>(Predicate::ule, count, last);
  return b.createOrFold<arith::SelectOp>(fits, shifted, b.zero(type));
}

Value shiftLeft(TileBuilder &b, Value x, Value count) {
  return shift<arith::ShLIOp>(b, x, count);
}

Value shiftRight(TileBuilder &b, Value x, Value count, bool isSigned) {
  return isSigned ? shift<arith::ShRSIOp>(b, x, count)
                  : shift<arith::ShRUIOp>(b, x, count);
}

Value divideOrShift(TileBuilder &b, Operation *op, Value x, Value y) {
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return divide(b, x, y, isa<arith::DivSIOp>(op));
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return remainder(b, x, y, isa<arith::RemSIOp>(op));
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    return shiftRight(b, x, y, isa<arith::ShRSIOp>(op));
  return isa<arith::ShLIOp>(op) ? shiftLeft(b, x, y) : Value();
}

} // namespace anytile::scalar
