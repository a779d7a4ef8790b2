// Conversions that upstream's passes do not lower, or lower with another
// meaning, in scalar arithmetic that they do.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::upstream {

inline bool isFloat8(Type type) {
  return isa<FloatType>(type) && bitsOf(type) == 8;
}

/// Between any two float types, rounding once. An 8-bit result saturates.
Value convertFloat(TileBuilder &b, Value value, Type to,
                   bool towardZero = false);
/// Saturates, and takes NaN to zero.
Value floatToInteger(TileBuilder &b, Value value, Type to, bool isSigned);
Value integerToFloat(TileBuilder &b, Value value, Type to, bool isSigned);

} // namespace anytile::upstream
