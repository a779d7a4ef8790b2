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

/// A note for each call that leads to `describeLocation(location)`, innermost
/// first. Each starts a new line.
std::string describeCalls(Location location);

/// Whether the kernel learns from this op what other programs have done: it is
/// an atomic or a volatile load, and its result is used.
bool observesOthers(Operation *op);
/// Whether a loop may go round until another program does something.
bool isWaitingLoop(scf::WhileOp loop);
bool hasWaitingLoop(tt::FuncOp kernel);

/// Explains that `op` cannot run on the host. Always fails.
LogicalResult reportUnsupportedOnHost(Operation *op);

} // namespace anytile
