// Tiles of which a kernel replaces one part at a time.
//
//   for i in range(1, 600):
//     if keep[i]:
//       x[i] += x[i - 1]
//
// Each round makes a new `x`, and should cost one row. For that, every version
// of `x` must have the same buffer, so each must be dead once the next is made.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile::cpu {

/// The tiles that an insert updates, and those that become one of them by
/// passing through loops and branches.
DenseSet<Value> findUpdatedTiles(tt::FuncOp kernel);

/// The small parts that are read from `updated` tiles. If they were recomputed,
/// they would keep the old version of their tile alive.
SmallVector<Value> findPartsToCopy(const DenseSet<Value> &updated);

} // namespace anytile::cpu
