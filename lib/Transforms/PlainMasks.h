// One spelling for the many ways in which people write a mask, so that the
// analyses need to know only comparisons and their conjunctions.
//
//   where(d < 80, 1, 0) != 0     is  d < 80
//   ~((d >= 80) | (row >= M))    is  (d < 80) & (row < M)

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile {

/// The plainer spelling of an op's result, or null.
Value simplifyMask(TileBuilder &b, Operation *op);

} // namespace anytile
