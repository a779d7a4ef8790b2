// Tells Linux's `perf` which kernel the code at an address belongs to.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace anytile::cpu {

/// Under `ANYTILE_PERF_MAP=1`, adds a line to `/tmp/perf-PID.map` for an object
/// file whose program has been loaded at `address`.
void addToPerfMap(llvm::StringRef object, uint64_t address);

} // namespace anytile::cpu
