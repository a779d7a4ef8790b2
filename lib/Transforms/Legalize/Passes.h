// The legaliser as a pass. See Passes.td.

#pragma once

#include "Transforms/Legalize/Legalize.h"

#include "mlir/Pass/Pass.h"

namespace anytile::legalize {

#define GEN_PASS_DECL
#include "Transforms/Legalize/Passes.h.inc"

/// The words for each policy on a command line.
llvm::cl::ValuesClass policyValues();

void registerPasses();

} // namespace anytile::legalize
