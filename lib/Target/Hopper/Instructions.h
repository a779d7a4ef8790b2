// Spells the ops of thread code that LLVM does not know: ours as inline PTX,
// and mathematics as the intrinsics and the functions of libdevice that stock
// Triton uses for it.

#pragma once

#include "Target/Hopper/Hopper.h"

namespace anytile::hopper {

/// Leaves only ops of `llvm`, `arith` and `scf`.
LogicalResult spellInstructions(ModuleOp module, const PtxOptions &options);

/// Does that for one op of `math`, `tt` or `ub`, or a float division.
LogicalResult spellMathematics(Operation *op);

} // namespace anytile::hopper
