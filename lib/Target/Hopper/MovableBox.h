// A box whose place and number of rows only the kernel knows, as where they
// come from a table of sequences.
//
// Its tensor map has as many rows as the box, and an outer axis that moves it
// in steps of 16 bytes. To copy the first 40 rows of a box of 128, the kernel
// starts at row 88 of the map, and moves the map back by 88 rows. TMA then
// reads those 40 rows, and gives zero for the rest, which lie past the map.
//
// The map's own base must stay in the array, since TMA may touch it. So one
// more axis goes far back, and the steps of 16 bytes count from there.

#pragma once

#include "Launch/TensorMap.h"

namespace anytile::hopper {

struct Placement {
  /// Outermost first.
  SmallVector<Value> coordinates;
  /// Whether they give the load's tile. They do not if its indices overflow, or
  /// if its mask cuts both ends of the rows.
  Value guard;
};

/// `map` is from `TensorMap::planMovable`.
Placement placeMovableBox(TileBuilder &b, const cuda::TensorMap &map,
                          const View &view, const Polynomials &polynomials);

} // namespace anytile::hopper
