// The pass that runs small programs together. See Passes.td.

#pragma once

#include "Transforms/Merge/Merge.h"

#include "mlir/Pass/Pass.h"

namespace anytile::merge {

#define GEN_PASS_DECL
#include "Transforms/Merge/Passes.h.inc"

void registerPasses();

} // namespace anytile::merge
