// The step from the structured control flow of thread code to LLVM's blocks.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::simt {

/// Replaces every op of `scf` by branches, in linear time.
LogicalResult lowerToBranches(ModuleOp module);

} // namespace anytile::simt
