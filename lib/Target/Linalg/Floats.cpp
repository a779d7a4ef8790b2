#include "Target/Linalg/Floats.h"

#include "Scalar/Conversions.h"

namespace anytile::linalg_export {

Value convertFloat(TileBuilder &b, Value value, Type to, bool towardZero) {
  Type from = value.getType();
  if (from == to)
    return value;
  if (isFloat8(from)) {
    Value bits = b.make<arith::BitcastOp>(b.getI8Type(), value);
    return convertFloat(b, scalar::decodeFloat(b, bits, from), to, towardZero);
  }
  if (bitsOf(from) < bitsOf(to))
    return b.make<arith::ExtFOp>(to, value);
  if (bitsOf(from) == 16)
    value = b.make<arith::ExtFOp>(b.getF32Type(), value);
  // LLVM may reach bf16 through f32, which would round an f64 twice.
  if (towardZero || isFloat8(to) || (from.isF64() && to.isBF16()))
    return b.make<arith::BitcastOp>(
        to, scalar::encodeFloat(b, value, to, towardZero));
  return b.make<arith::TruncFOp>(to, value);
}

Value floatToInteger(TileBuilder &b, Value value, Type to, bool isSigned) {
  if (isFloat8(value.getType()))
    value = convertFloat(b, value, b.getF32Type());
  return scalar::floatToInteger(b, value, to, isSigned);
}

Value integerToFloat(TileBuilder &b, Value value, Type to, bool isSigned) {
  if (isFloat8(to) || (to.isBF16() && bitsOf(value.getType()) > 16))
    return convertFloat(b, scalar::integerToWideFloat(b, value, to, isSigned),
                        to);
  if (isSigned)
    return b.make<arith::SIToFPOp>(to, value);
  return b.make<arith::UIToFPOp>(to, value);
}

} // namespace anytile::linalg_export
