// The ops in a dot's right operand that would move data, but need not.
//
// A dot can read that operand along K, so it absorbs a transposition. It reads
// at multiples of a vector, so it can also absorb a reshape that interleaves or
// repeats elements, as the unpacking of 4-bit weights does.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile::cpu {

/// For a reshape that merges two neighbouring axes, of which the second is a
/// power of two: the first of them.
std::optional<unsigned> mergedAxis(tt::ReshapeOp op);

/// There are none if some matrix in the operand would then be read against the
/// grain.
SmallVector<Operation *> findAbsorbed(tt::DotOp dot);

} // namespace anytile::cpu
