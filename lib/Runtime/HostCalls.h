// How ops that leave the kernel look to the host. The reference interpreter
// and the CPU back end must agree on these to the letter.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Runtime/Print.h"

namespace anytile {

/// One letter for the result and each operand, as in `HostFunction`.
std::string signatureOf(Operation *op);

/// The text between a printed element's index and its value.
std::string printLabel(tt::PrintOp op, unsigned operand);
PrintFormat printFormatOf(tt::PrintOp op, unsigned operand);

/// The start of the error that a failed assertion raises.
std::string assertionMessage(tt::AssertOp op);

/// Explains that `op` cannot run on the host. Always fails.
LogicalResult reportUnsupportedOnHost(Operation *op);

} // namespace anytile
