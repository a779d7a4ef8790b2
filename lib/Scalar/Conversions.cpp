#include "Scalar/Conversions.h"

#include "Dialect/Tile/FloatFormat.h"

#include <cmath>

namespace anytile::scalar {

using Predicate = arith::CmpIPredicate;

static Value zeroExtend(TileBuilder &b, Value value, unsigned bits) {
  return b.createOrFold<arith::ExtUIOp>(b.getIntegerType(bits), value);
}

static Value bitsOfFloat(TileBuilder &b, Value real) {
  if (auto cast = real.getDefiningOp<arith::BitcastOp>();
      cast && cast.getIn().getType().isInteger())
    return cast.getIn();
  return b.createOrFold<arith::BitcastOp>(
      b.getIntegerType(bitsOf(real.getType())), real);
}

/// Moved to the top of an f32, the fields give the number but for its bias. A
/// subnormal is converted as an integer, since a device may flush it.
static Value decodeFnuz(TileBuilder &b, Value bits, const FloatFormat &format) {
  Type single = b.getF32Type();
  FloatFormat wide(single);
  Value word = zeroExtend(b, bits, 32);
  Value magnitude = b.with<arith::AndIOp>(word, format.magnitude());
  Value normal = b.make<arith::BitcastOp>(
      single,
      b.with<arith::AddIOp>(
          b.with<arith::ShLIOp>(magnitude, wide.fraction - format.fraction),
          format.rebias(wide)));
  Value tiny = b.make<arith::MulFOp>(
      b.make<arith::SIToFPOp>(single, magnitude),
      b.real(single, std::ldexp(1.0, 1 - format.bias - format.fraction)));
  Value size = b.select(
      b.compare(Predicate::slt, magnitude, 1 << format.fraction), tiny, normal);
  int64_t signBit = format.magnitude() + 1;
  Value value = b.select(b.compare(Predicate::sgt, word, signBit),
                         b.make<arith::NegFOp>(size), size);
  Value isNan = b.compare(Predicate::eq, word, signBit);
  return b.select(isNan, b.real(single, std::nan("")), value);
}

Value changeSign(TileBuilder &b, Value bits, Type type, bool negates) {
  int64_t sign = llvm::minIntN(bitsOf(type));
  Value changed = negates ? b.with<arith::XOrIOp>(bits, sign)
                          : b.with<arith::AndIOp>(bits, ~sign);
  if (FloatFormat(type).hasNegativeZero)
    return changed;
  Value isZeroOrNan =
      b.compare(Predicate::eq, b.with<arith::AndIOp>(bits, ~sign), 0);
  return b.select(isZeroOrNan, bits, changed);
}

Value decodeFloat(TileBuilder &b, Value bits, Type from) {
  assert(bits.getType().isInteger(bitsOf(from)) && "these are not its bits");
  Type single = b.getF32Type();
  if (from.isBF16())
    return b.make<arith::BitcastOp>(
        single, b.with<arith::ShLIOp>(zeroExtend(b, bits, 32), 16));
  if (FloatFormat format(from); !format.hasNegativeZero)
    return decodeFnuz(b, bits, format);
  auto fromHalf = [&](Value halfBits) -> Value {
    Value half = b.make<arith::BitcastOp>(b.getF16Type(), halfBits);
    return b.make<arith::ExtFOp>(single, half);
  };
  if (isa<Float8E5M2Type>(from))
    return fromHalf(b.with<arith::ShLIOp>(zeroExtend(b, bits, 16), 8));
  assert(isa<Float8E4M3FNType>(from) && "the importer admits no other format");
  // With its sign doubled and one copy cleared, e4m3 is an f16 that is 2^8 too
  // small.
  Value half = b.with<arith::AndIOp>(
      b.with<arith::ShLIOp>(b.resize(bits, 16), 7), ~0x4000);
  Value magnitude =
      b.createOrFold<arith::AndIOp>(bits, b.integer(bits.getType(), 0x7F));
  Value isNan = b.compare(Predicate::eq, magnitude, 0x7F);
  Value nan = b.real(single, std::nan("")), small = fromHalf(half);
  return b.select(isNan, nan,
                  b.make<arith::MulFOp>(small, b.real(single, 256)));
}

Value encodeFloat(TileBuilder &b, Value real, Type to, bool towardZero) {
  FloatFormat wide(real.getType()), narrow(to);
  assert(wide.bits >= 32 && narrow.bits < wide.bits && "this only narrows");
  // The exponent field, in the wide format, of the narrow one's least normal.
  int64_t leastNormal = wide.bias - narrow.bias + 1;

  // The significand is shifted down to the narrow format's last place, further
  // for a subnormal.
  Value word = bitsOfFloat(b, real);
  Value magnitude = b.with<arith::AndIOp>(word, wide.magnitude());
  Value exponent = b.with<arith::MaxSIOp>(
      b.with<arith::ShRUIOp>(magnitude, wide.fraction), 1);
  Value significand = b.make<arith::SubIOp>(
      magnitude,
      b.with<arith::ShLIOp>(b.with<arith::SubIOp>(exponent, 1), wide.fraction));
  Value scale = b.with<arith::MaxSIOp>(exponent, leastNormal);
  Value shift = b.with<arith::MinSIOp>(
      b.with<arith::AddIOp>(b.make<arith::SubIOp>(scale, exponent),
                            wide.fraction - narrow.fraction),
      wide.bits - 2);
  if (!towardZero) {
    Value one = b.integer(word.getType(), 1);
    Value half = b.make<arith::ShLIOp>(one, b.with<arith::SubIOp>(shift, 1));
    Value odd =
        b.with<arith::AndIOp>(b.make<arith::ShRUIOp>(significand, shift), 1);
    significand = b.make<arith::AddIOp>(
        significand,
        b.make<arith::AddIOp>(b.with<arith::SubIOp>(half, 1), odd));
  }
  Value digits = b.make<arith::ShRUIOp>(significand, shift);
  Value code = b.make<arith::AddIOp>(
      digits, b.with<arith::ShLIOp>(b.with<arith::SubIOp>(scale, leastNormal),
                                    narrow.fraction));

  // Infinity comes just after the largest number, and NaN after that.
  int64_t wideInfinity = wide.top + 1;
  int64_t infinity = narrow.bits > 8 ? narrow.top + 1 : narrow.top;
  auto replace = [&](Predicate predicate, int64_t special) {
    Value applies = b.compare(predicate, magnitude, wideInfinity);
    code = b.select(applies, b.integer(word.getType(), special), code);
  };
  code = b.with<arith::MinSIOp>(code, towardZero ? narrow.top : infinity);
  replace(Predicate::eq, infinity);
  if (narrow.hasNegativeZero)
    replace(Predicate::sgt, narrow.magnitude());
  Value sign = b.with<arith::ShRUIOp>(b.make<arith::XOrIOp>(word, magnitude),
                                      wide.bits - narrow.bits);
  Value withSign = b.make<arith::OrIOp>(code, sign);
  if (narrow.hasNegativeZero)
    return b.resize(withSign, narrow.bits);
  code = b.select(b.compare(Predicate::eq, code, 0), code, withSign);
  replace(Predicate::sgt, narrow.magnitude() + 1);
  return b.resize(code, narrow.bits);
}

Value floatToInteger(TileBuilder &b, Value real, Type to, bool isSigned) {
  assert(bitsOf(real.getType()) > 8 && "an 8-bit float is decoded first");
  // The limits may be out of a narrow type's range.
  if (bitsOf(real.getType()) < 32)
    real = b.make<arith::ExtFOp>(b.getF32Type(), real);
  int bits = static_cast<int>(bitsOf(to));
  // SPIR-V converts no float to a boolean.
  Type whole = bits < 8 ? b.getI8Type() : to;
  Value result = isSigned ? Value(b.make<arith::FPToSIOp>(whole, real))
                          : b.make<arith::FPToUIOp>(whole, real);
  using enum arith::CmpFPredicate;
  auto replace = [&](arith::CmpFPredicate predicate, double bound,
                     int64_t number) {
    Value applies =
        b.make<arith::CmpFOp>(predicate, real, b.real(real.getType(), bound));
    result = b.select(applies, b.integer(whole, number), result);
  };
  if (isSigned) {
    double limit = std::ldexp(1.0, bits - 1);
    replace(OGE, limit, llvm::maxIntN(bits));
    replace(OLE, -limit, llvm::minIntN(bits));
    replace(UNO, 0, 0);
  } else {
    replace(OGE, std::ldexp(1.0, bits), -1);
    replace(ULE, 0, 0);
  }
  return b.resize(result, bits);
}

/// Where an integer has more digits than f32, its low bits become one sticky
/// bit. It then converts exactly, and stays on its side of every tie of bf16.
static Value fitToSingle(TileBuilder &b, Value integer, bool isSigned) {
  // Above 2^24, dropping 14 bits leaves bf16's 8 and two more, and what is
  // below 2^38 then fits.
  constexpr unsigned kDigits = 24, kDropped = 14;
  Value fitted = integer;
  for (unsigned digits = kDigits; digits < bitsOf(integer.getType());
       digits += kDropped) {
    int64_t limit = int64_t{1} << digits,
            lowBits = (int64_t{1} << (digits - kDigits + kDropped)) - 1;
    Value carry =
        b.with<arith::AddIOp>(b.with<arith::AndIOp>(integer, lowBits), lowBits);
    Value sticky =
        b.with<arith::AndIOp>(b.make<arith::OrIOp>(integer, carry), ~lowBits);
    // Moved up by the limit, the signed integers within it start at zero.
    Value isLong =
        isSigned ? b.compare(Predicate::ugt,
                             b.with<arith::AddIOp>(integer, limit), 2 * limit)
                 : b.compare(Predicate::ugt, integer, limit);
    fitted = b.select(isLong, sticky, fitted);
  }
  return fitted;
}

Value integerToWideFloat(TileBuilder &b, Value integer, Type to,
                         bool isSigned) {
  unsigned bits = bitsOf(integer.getType());
  // Of the narrow types, only bf16 reaches the integers that f32 must round.
  // Going through f64 would be shorter, but some GPUs lack it.
  if (to.isBF16())
    integer = fitToSingle(b, integer, isSigned);
  // SPIR-V converts no boolean to a float.
  if (bits < 8)
    integer = isSigned ? b.resize(integer, 8) : zeroExtend(b, integer, 8);
  Type wide = to.isF64() ? Type(b.getF64Type()) : b.getF32Type();
  if (isSigned)
    return b.make<arith::SIToFPOp>(wide, integer);
  return b.make<arith::UIToFPOp>(wide, integer);
}

} // namespace anytile::scalar
