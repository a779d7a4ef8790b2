// The passes of the route through stock Triton. See Passes.td.

#pragma once

#include "Target/Triton/Cuda.h"
#include "Transforms/Trim/Passes.h"

#include "mlir/Pass/Pass.h"

namespace anytile::cuda {

#define GEN_PASS_DECL
#include "Target/Triton/Passes.h.inc"

/// The finding of a pass that has made the kernel worth handing to Triton in
/// the place of the original.
struct Changes {
  bool isChanged = false;
};

/// Adds the passes that the analysis needs, short of changing what Triton would
/// make of descriptors and `noinline` functions.
void addNormalize(OpPassManager &passes, bool carriesScalars);

void registerPasses();

} // namespace anytile::cuda
