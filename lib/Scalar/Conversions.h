// Conversions of scalars that targets lack, or do with another meaning, in the
// ops of `arith` that they all have.
//
// A target may have no type for bf16 or the 8-bit floats, so those come and go
// as the integers that hold their bits.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::scalar {

/// The f32 that equals the bf16 or the 8-bit float with these bits.
Value decodeFloat(TileBuilder &b, Value bits, Type from);

/// The bits of an f32 or an f64 in a narrower float type, rounded once. A tie
/// goes to even. The 8-bit types saturate, as on a GPU.
Value encodeFloat(TileBuilder &b, Value real, Type to, bool towardZero = false);

/// Rounds an f16, a bf16, an f32 or an f64 toward zero. It saturates, and takes
/// NaN to zero, as a GPU does.
Value floatToInteger(TileBuilder &b, Value real, Type to, bool isSigned);

/// An integer as an f32 or an f64, on its way to the float type `to`: rounding
/// the result to `to` gives what rounding the integer itself would.
Value integerToWideFloat(TileBuilder &b, Value integer, Type to, bool isSigned);

/// Negates the float of this type that has these bits, or else takes its
/// absolute value. Returns the bits.
Value changeSign(TileBuilder &b, Value bits, Type type, bool negates);

} // namespace anytile::scalar
