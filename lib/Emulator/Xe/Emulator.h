// Runs the work-item code of the Xe target on the CPU.
//
// Block messages, DPAS, shuffles and barriers follow the Khronos extensions,
// and share nothing with the planner. Whatever those leave undefined is an
// error here. So is a race: the items of a group run in lockstep, which would
// hide a missing barrier, so every access is checked against the others since
// the last.

#pragma once

#include "Runtime/Launch.h"
#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace anytile {

/// The module must outlive the result. `wideTranspose` admits the transposing
/// load of 32 rows, with rows `i` and `i + 16` in lane `i`. Returns null after
/// reporting an op that is not work-item code.
std::unique_ptr<Executable> makeEmulator(mlir::ModuleOp module,
                                         bool wideTranspose);

} // namespace anytile
