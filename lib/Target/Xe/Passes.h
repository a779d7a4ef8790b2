// The Xe target's own passes. See Passes.td.

#pragma once

#include "Target/Xe/Xe.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace anytile::xe {

#define GEN_PASS_DECL
#include "Target/Xe/Passes.h.inc"

struct Outcomes {
  SmallVector<Outcome> accesses;
  /// See `Output`.
  std::vector<std::string> assertions;
};

/// The passes from a legalised and prepared kernel to a work-item's code.
void addLowering(OpPassManager &passes, const Options &options);

/// The dialects of a work-item's code that Triton IR lacks.
void registerDialects(DialectRegistry &registry);

void registerPasses();

} // namespace anytile::xe
