// Rewrites that keep a kernel's meaning. Each reports its own errors.
// Passes.td declares a pass around each of the main ones.

#pragma once

#include "Dialect/Tile/Tile.h"

#include "mlir/Pass/Pass.h"

namespace anytile {

/// Turns branches between blocks, as an early `return` makes, into `scf` ops.
LogicalResult structureControlFlow(ModuleOp module);

/// Structures control flow, inlines calls and drops unused private functions.
/// With `keepNoinline`, a `noinline` function of scalars stays a function.
LogicalResult inlineCalls(ModuleOp module, bool keepNoinline);

/// Replaces block pointers, and descriptors too if asked, by pointers and
/// masks. A descriptor argument becomes its base, shape, strides and
/// NaN-padding flag.
LogicalResult expandHandles(ModuleOp module, bool descriptors);
/// On a module: the host passes a second flag with each descriptor, which asks
/// that f32 be rounded to tf32.
constexpr StringLiteral kHasRoundingFlag = "tile.has_rounding_flag";

/// Replaces a scaled dot by decoding, scaling and a plain dot.
void expandScaledDot(tt::DotScaledOp op);

/// Folds, computes each value at the smallest shape that holds it, and hoists.
void simplify(ModuleOp module);

/// Turns an `if` in a combiner into selects, where both arms are safe to run.
void straightenCombiners(ModuleOp module);

void removeDeadOps(ModuleOp module);

/// Also removes the values that loops carry, and that no effect needs.
void removeDeadCycles(ModuleOp module);

/// Shares equal ops and drops dead ones, and does nothing else.
void removeRedundancy(ModuleOp module);

/// Where control flow moves a tile only by a scalar, carries that scalar.
void carryScalars(ModuleOp module);

/// Replaces a reshape or a slice of evenly spaced indices by arithmetic.
void rebuildIndices(ModuleOp module);

/// Turns each load and store that is contiguous along an axis into a `tile` op.
void lowerAccesses(ModuleOp module);

/// Asserts that no access leaves its array, no divisor is zero and no slice is
/// clamped. For each pointer argument, the kernel gains two last ones: the
/// first byte of its array, and its size. With `isStrict`, it also asserts
/// that promises are kept and that no unwritten memory is used.
void insertChecks(tt::FuncOp kernel, bool isStrict);

/// Gives a dot one element type throughout, of at least 32 bits.
void widenDot(tt::DotOp op);

#define GEN_PASS_DECL
#include "Transforms/Passes.h.inc"

/// Adds the passes that bring a module to `Stage::Expanded`.
void addExpand(OpPassManager &passes);
/// Adds those that then put addresses in the form that the analysis reads best.
void addNormalizeAddresses(OpPassManager &passes);
/// Adds both.
void addPrepare(OpPassManager &passes);

void registerCommonPasses();

} // namespace anytile
