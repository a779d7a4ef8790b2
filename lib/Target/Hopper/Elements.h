// One element of a tile or of a load, computed from scalars alone.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::hopper {

/// Whether a tile is made of ranges, scalars and elementwise ops, so that any
/// thread can compute any of its elements.
bool isComputedFromScalars(Value tile);

/// The first element of such a tile.
Value emitFirstElement(TileBuilder &b, Value tile);

/// Fills an empty region with the load of one element of a matrix, whose
/// operands are computed from scalars. The region takes the element's row and
/// column, swapped if `transposes`, and then the scalars, which are returned.
SmallVector<Value> buildElementLoad(tt::LoadOp load, bool transposes,
                                    Region &region);

} // namespace anytile::hopper
