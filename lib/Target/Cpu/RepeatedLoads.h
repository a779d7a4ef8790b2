// Loads once what a tile of pointers names several times in a row.
//
// Packed weights are read as `load(p + k // 2)`, and the scales of their groups
// as `load(s + k // 64)`. Such a load would go element by element. It becomes a
// shorter, contiguous load, whose elements are then repeated.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::cpu {

/// Returns whether it changed anything.
bool shortenRepeatedLoads(ModuleOp module);

} // namespace anytile::cpu
