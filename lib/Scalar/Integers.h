// Integer division and shifts on scalars, with a result for every operand.
//
// The ops of `arith` may trap or give poison, and kernels compute freely on
// elements that a mask will drop. These builders add the guards, and leave out
// those that a constant operand makes needless.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::scalar {

/// Rounds toward zero, and wraps for the least integer over -1. A divisor of
/// zero counts as one.
Value divide(TileBuilder &b, Value x, Value y, bool isSigned);
/// What `divide` leaves, with the sign of `x`.
Value remainder(TileBuilder &b, Value x, Value y, bool isSigned);

/// `count` is unsigned. The width or more shifts every bit out.
Value shiftLeft(TileBuilder &b, Value x, Value count);
Value shiftRight(TileBuilder &b, Value x, Value count, bool isSigned);

/// Whichever of those four `op` is, applied to `x` and `y`. Null for any other
/// op.
Value divideOrShift(TileBuilder &b, Operation *op, Value x, Value y);

} // namespace anytile::scalar
