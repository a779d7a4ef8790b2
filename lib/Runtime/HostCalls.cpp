#include "Runtime/HostCalls.h"

namespace anytile {

std::string signatureOf(Operation *op) {
  std::string signature;
  for (Value value : llvm::concat<Value>(op->getResults(), op->getOperands())) {
    Type type = elementOf(value);
    if (type.isF32() || type.isF64())
      signature += type.isF32() ? 'f' : 'd';
    else if (type.isInteger(32) || type.isInteger(64))
      signature += type.isInteger(32) ? 'i' : 'l';
    else
      signature += '?';
  }
  return signature;
}

std::string printLabel(tt::PrintOp op, unsigned operand) {
  std::string label = op.getPrefix().str();
  return op.getArgs().size() > 1
             ? label + "(operand " + std::to_string(operand) + ") "
             : label;
}

PrintFormat printFormatOf(tt::PrintOp op, unsigned operand) {
  Type type = elementOf(op.getArgs()[operand]);
  if (op.getHex() || isa<tt::PointerType>(type))
    return PrintFormat::Hex;
  if (isa<FloatType>(type))
    return PrintFormat::Real;
  return op.getIsSigned()[operand] ? PrintFormat::Signed
                                   : PrintFormat::Unsigned;
}

std::string assertionMessage(tt::AssertOp op) {
  return describeLocation(op.getLoc()) +
         ": error: " + (op->hasAttr(tt::kIsCheck) ? "" : "assertion failed: ") +
         op.getMessage().str();
}

std::string describeCalls(Location location) {
  std::string notes;
  bool isInnermost = true;
  for (SmallVector<Location> pending = {location}; !pending.empty();) {
    Location next = pending.pop_back_val();
    if (auto call = dyn_cast<CallSiteLoc>(next)) {
      pending.append({call.getCaller(), call.getCallee()});
    } else if (auto named = dyn_cast<NameLoc>(next)) {
      pending.push_back(named.getChildLoc());
    } else if (auto place = dyn_cast<FileLineColLoc>(next)) {
      if (!place.getFilename().strref().contains("/triton/language/") &&
          !std::exchange(isInnermost, false))
        notes += "\n" + describeLocation(place) + ": note: called from here";
    }
  }
  return notes;
}

bool observesOthers(Operation *op) {
  auto load = dyn_cast<tt::LoadOp>(op);
  return (load ? load.getIsVolatile()
               : isa<tt::AtomicRmwOp, tt::AtomicCasOp>(op)) &&
         !op->use_empty();
}

bool isWaitingLoop(scf::WhileOp loop) {
  // With nothing carried, only memory can end the loop.
  auto visit = [&](Operation *op) {
    bool waits =
        observesOthers(op) || (isa<tt::LoadOp>(op) && loop.getInits().empty());
    return waits ? WalkResult::interrupt() : WalkResult::advance();
  };
  return loop->walk(visit).wasInterrupted();
}

bool hasWaitingLoop(tt::FuncOp kernel) {
  auto visit = [](scf::WhileOp loop) {
    return isWaitingLoop(loop) ? WalkResult::interrupt()
                               : WalkResult::advance();
  };
  return kernel.walk(visit).wasInterrupted();
}

LogicalResult reportUnsupportedOnHost(Operation *op) {
  InFlightDiagnostic error = emitError(op->getLoc());
  if (isa<tt::InlineAsmOp>(op))
    return error << "inline assembly runs only on an NVIDIA GPU";
  if (auto call = dyn_cast<tt::ExternOp>(op))
    return error << "the CPU has no function " << call.getSymbolAttr()
                 << " for these types";
  return error << op->getName() << " is not supported on the CPU";
}

} // namespace anytile
