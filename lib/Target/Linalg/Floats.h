// Conversions between the export's own scalar types. Where upstream's passes do
// not lower one, or lower it with another meaning, it is done on the bits.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::linalg_export {

inline bool isFloat8(Type type) {
  return isa<FloatType>(type) && bitsOf(type) == 8;
}

/// Between any two float types, rounding once. An 8-bit result saturates.
Value convertFloat(TileBuilder &b, Value value, Type to,
                   bool towardZero = false);
/// Saturates, and takes NaN to zero.
Value floatToInteger(TileBuilder &b, Value value, Type to, bool isSigned);
/// Rounds once.
Value integerToFloat(TileBuilder &b, Value value, Type to, bool isSigned);

} // namespace anytile::linalg_export
