// Where the generator is known to beat Triton's back end. The rules were
// measured: see docs/performance.md.

#pragma once

#include "Device/Device.h"
#include "Target/Hopper/Workload.h"

#include "llvm/Support/JSON.h"

namespace anytile::hopper {

/// Why Triton's back end may be as fast in any launch, or null.
const char *doubtOfGain(const Workload &work);

/// A `HostProgram`, which a launch must pass to be known to gain.
llvm::json::Object conditionsOfGain(tt::FuncOp kernel, const Device &device);

} // namespace anytile::hopper
