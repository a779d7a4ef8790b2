// What a short search shows of a tile's elements, where that saves instructions
// in a conversion to bf16.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile::cpu {

/// No integer is further from zero than two to this power. Unpacked weights are
/// wide integers with few digits.
unsigned countDigits(Value integers, bool isSigned);

/// Whether an op gives only its operands' NaNs, or the processor's own.
bool passesNansOn(Operation *op);

/// Whether any NaN among these floats would fit a bf16.
bool hasShortNans(Value floats);

} // namespace anytile::cpu
