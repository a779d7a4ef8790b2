// Runs the thread code of the Hopper target on the CPU.
//
// The 32 lanes of a warp run in lockstep. Warps take turns at barriers and
// waits, and copies land between turns, in an order that a seed decides.
// Descriptors, swizzles and fragments follow the PTX manual, and share nothing
// with the generator. Whatever the manual leaves undefined is an error here,
// with a source line. Races are found by vector clocks, so they are reported
// even where the order of this run gives the right values.

#pragma once

#include "Runtime/Launch.h"
#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace anytile::emulator {

/// The module must outlive the result. The argument for a tensor map is the
/// address of a `hopper::TensorMap`. Returns null after reporting an op that is
/// not thread code.
std::unique_ptr<Executable> makeHopperEmulator(mlir::ModuleOp threadCode,
                                               uint64_t seed);

} // namespace anytile::emulator
