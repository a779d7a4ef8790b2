// The region of a reduce, a scan or a map works on single elements, and every
// target relies on its having no tile.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

/// Removes the tiles that such a region does not need. PyTorch's combiners, for
/// one, build a tile only to ask for its type.
void dropTilesFromScalarRegions(ModuleOp module);

/// Reports the first tile in such a region.
LogicalResult checkScalarRegions(ModuleOp module);

} // namespace anytile
