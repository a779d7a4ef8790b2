// The `tt` dialect.

#pragma once

#include "Dialect/Triton/Types.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include "Dialect/Triton/Enums.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Triton/Ops.h.inc"

namespace anytile {

namespace tt {
/// Marks a `tt.assert` that the checked mode has added.
constexpr StringLiteral kIsCheck = "tile.check";
} // namespace tt

/// Whether each element of the result depends on that element of the operands
/// alone. Loads, atomics and ops with regions are not counted.
bool isElementwise(Operation *op);
bool isIntegerDivision(Operation *op);
/// Whether a copy of this op might give other bits: a product and a sum may
/// round once or twice, and a dot may sum in any order.
bool mayRoundDifferently(Operation *op);
/// "load", "store" or "atomic".
const char *nameOfAccess(Operation *op);

/// Ops that mean nothing on the host. Triton borrows two of them from the large
/// `gpu` and `llvm` dialects.
bool isBarrier(Operation *op);
bool isAssumption(Operation *op);

/// The value of a constant scalar, or of every element of a constant tile, or
/// null.
TypedAttr uniformConstant(Value value);
std::optional<int64_t> uniformInteger(Value value);

/// `file:line:column` in the user's own code: for an op that comes from
/// Triton's standard library, the place that called it.
std::string describeLocation(Location location);
/// The same without the column.
std::string describeLine(Location location);

/// MLIR drops the location of a constant that it shares. This gives it that of
/// a use, so that an error about it names a line.
void locateConstants(ModuleOp module);

/// The power of two, up to 16, that Triton knows to divide a kernel's argument.
int64_t divisorOf(Value argument);

/// The module's one public function. Reports an error if there is none or more.
tt::FuncOp findKernel(ModuleOp module);

} // namespace anytile
