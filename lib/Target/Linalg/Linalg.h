// The export to upstream MLIR: `linalg` on tensors for compute, and `memref`
// copies for memory. docs/linalg.md describes the output.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::linalg_export {

/// The dialects that the output may use.
void registerDialects(DialectRegistry &registry);

/// Replaces every function of a module that is prepared for the analysis.
/// Those dialects must be loaded.
LogicalResult exportModule(ModuleOp module);

} // namespace anytile::linalg_export
