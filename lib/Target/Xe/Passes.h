// The Xe target's own passes. See Passes.td.

#pragma once

#include "Target/Xe/Xe.h"

#include "mlir/Pass/Pass.h"

namespace anytile::xe {

#define GEN_PASS_DECL
#include "Target/Xe/Passes.h.inc"

struct Outcomes {
  SmallVector<Outcome> accesses;
};

/// The dialects of a work-item's code that Triton IR lacks.
void registerDialects(DialectRegistry &registry);

void registerPasses();

} // namespace anytile::xe
