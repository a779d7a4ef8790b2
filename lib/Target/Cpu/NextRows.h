// Fetches, a round early, the rows that a loop will gather.
//
// Paged attention looks up a page in each round, and loads its keys and values.
// Neither the processor nor a stride can guess the next page. So the round also
// does the next round's lookup, and prefetches those rows.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::cpu {

/// It may leave dead ops.
void prefetchNextRows(ModuleOp module);

} // namespace anytile::cpu
