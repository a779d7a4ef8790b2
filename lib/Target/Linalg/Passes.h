// The export as a pass. See Passes.td.

#pragma once

#include "Target/Linalg/Linalg.h"

#include "mlir/Pass/Pass.h"

namespace anytile::linalg_export {

#define GEN_PASS_DECL
#include "Target/Linalg/Passes.h.inc"

void registerPasses();

} // namespace anytile::linalg_export
