#include "Target/Linalg/Floats.h"

#include "Dialect/Tile/FloatFormat.h"

#include <cmath>

namespace anytile::upstream {
namespace {

using Ints = arith::CmpIPredicate;
using Reals = arith::CmpFPredicate;

} // namespace

static Value bitsOfFloat(TileBuilder &b, Value value) {
  return b.make<arith::BitcastOp>(b.getIntegerType(bitsOf(value.getType())),
                                  value);
}

static Value compareReal(TileBuilder &b, Reals predicate, Value x, double y) {
  return b.make<arith::CmpFOp>(predicate, x, b.real(x.getType(), y));
}

/// From 8 bits to f32.
static Value decode(TileBuilder &b, Value value) {
  Type single = b.getF32Type();
  FloatFormat from(value.getType()), to(single);
  Value word = b.make<arith::ExtUIOp>(b.getI32Type(), bitsOfFloat(b, value));
  Value magnitude = b.with<arith::AndIOp>(word, from.magnitude());
  Value normal = b.make<arith::BitcastOp>(
      single, b.with<arith::AddIOp>(
                  b.with<arith::ShLIOp>(magnitude, to.fraction - from.fraction),
                  from.rebias(to)));
  Value units = b.make<arith::SIToFPOp>(single, magnitude);
  Value tiny = b.make<arith::MulFOp>(
      units, b.real(single, std::ldexp(1.0, 1 - from.bias - from.fraction)));
  Value size = b.select(b.compare(Ints::slt, magnitude, 1 << from.fraction),
                        tiny, normal);
  auto replace = [&](Ints predicate, int64_t code, double special) {
    Value applies = b.compare(predicate, magnitude, code);
    size = b.select(applies, b.real(single, special), size);
  };
  replace(Ints::sgt, from.top, std::nan(""));
  if (from.hasInfinity)
    replace(Ints::eq, from.top + 1, HUGE_VAL);
  Value negated = b.make<arith::NegFOp>(size);
  return b.select(b.compare(Ints::sgt, word, from.magnitude()), negated, size);
}

/// From f32 or f64 to a narrower type.
static Value encode(TileBuilder &b, Value value, Type type, bool towardZero) {
  Type real = value.getType();
  FloatFormat from(real), to(type);
  int shift = from.fraction - to.fraction;
  Value word = bitsOfFloat(b, value), size = b.make<math::AbsFOp>(value);
  Value magnitude = bitsOfFloat(b, size);
  auto number = [&](int64_t it) { return b.integer(word.getType(), it); };
  if (!towardZero) {
    Value odd =
        b.with<arith::AndIOp>(b.with<arith::ShRUIOp>(magnitude, shift), 1);
    magnitude = b.make<arith::AddIOp>(
        magnitude, b.with<arith::AddIOp>(odd, llvm::maxIntN(shift)));
  }
  Value code = b.with<arith::ShRUIOp>(
      b.with<arith::SubIOp>(magnitude, to.rebias(from)), shift);
  if (to.bias != from.bias) {
    Value units = b.make<arith::MulFOp>(
        size, b.real(real, std::ldexp(1.0, to.bias - 1 + to.fraction)));
    if (!towardZero)
      units = b.make<math::RoundEvenOp>(units);
    Value tiny = b.make<arith::FPToSIOp>(word.getType(), units);
    code =
        b.select(compareReal(b, Reals::OLT, size, std::ldexp(1.0, 1 - to.bias)),
                 tiny, code);
    code = b.with<arith::MinUIOp>(code, to.top + (to.bits > 8 && !towardZero));
    if (to.bits > 8 && towardZero) {
      Value isInfinite = compareReal(b, Reals::OEQ, size, HUGE_VAL);
      code = b.select(isInfinite, number(to.top + 1), code);
    }
  }
  Value isNan = b.make<arith::CmpFOp>(Reals::UNO, value, value);
  code = b.select(isNan, number(to.magnitude()), code);
  Value sign = b.with<arith::AndIOp>(
      b.with<arith::ShRUIOp>(word, from.bits - to.bits), to.magnitude() + 1);
  return b.make<arith::BitcastOp>(
      type, b.resize(b.make<arith::OrIOp>(code, sign), to.bits));
}

Value convertFloat(TileBuilder &b, Value value, Type to, bool towardZero) {
  if (value.getType() == to)
    return value;
  if (isFloat8(value.getType()))
    return convertFloat(b, decode(b, value), to, towardZero);
  unsigned from = bitsOf(value.getType());
  if (from < bitsOf(to))
    return b.make<arith::ExtFOp>(to, value);
  if (from == 16)
    value = b.make<arith::ExtFOp>(b.getF32Type(), value);
  if (towardZero || isFloat8(to))
    return encode(b, value, to, towardZero);
  return b.make<arith::TruncFOp>(to, value);
}

Value floatToInteger(TileBuilder &b, Value value, Type to, bool isSigned) {
  if (bitsOf(value.getType()) < 32)
    value = convertFloat(b, value, b.getF32Type());
  int bits = static_cast<int>(bitsOf(to));
  double limit = std::ldexp(1.0, bits - isSigned);
  Value result = isSigned ? Value(b.make<arith::FPToSIOp>(to, value))
                          : b.make<arith::FPToUIOp>(to, value);
  auto replace = [&](Reals predicate, double bound, int64_t number) {
    Value applies = compareReal(b, predicate, value, bound);
    result = b.select(applies, b.integer(to, number), result);
  };
  replace(Reals::OGE, limit, isSigned ? llvm::maxIntN(bits) : -1);
  if (isSigned)
    replace(Reals::OLE, -limit, llvm::minIntN(bits));
  replace(isSigned ? Reals::UNO : Reals::ULE, 0, 0);
  return result;
}

Value integerToFloat(TileBuilder &b, Value value, Type to, bool isSigned) {
  // LLVM reaches bf16 through f32, which rounds twice.
  bool isIndirect =
      isFloat8(to) || (to.isBF16() && bitsOf(value.getType()) > 16);
  if (isIndirect && bitsOf(value.getType()) == 64) {
    // Past f64's digits, the low bits count only as one sticky bit.
    constexpr int64_t kLow = (1 << 11) - 1, kExact = int64_t{1} << 53;
    Value carry =
        b.with<arith::AddIOp>(b.with<arith::AndIOp>(value, kLow), kLow);
    Value sticky =
        b.with<arith::AndIOp>(b.make<arith::OrIOp>(value, carry), ~kLow);
    Value size = isSigned ? b.make<math::AbsIOp>(value) : value;
    value = b.select(b.compare(Ints::ugt, size, kExact), sticky, value);
  }
  Type first = isIndirect ? b.getF64Type() : to;
  return convertFloat(b,
                      isSigned ? Value(b.make<arith::SIToFPOp>(first, value))
                               : b.make<arith::UIToFPOp>(first, value),
                      to);
}

} // namespace anytile::upstream
