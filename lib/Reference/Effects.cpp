// Ops that the world outside the kernel can see, and the checks on them.

#include "Reference/Program.h"
#include "Runtime/HostCalls.h"
#include "Runtime/Print.h"

#include <bit>
#include <cstring>

namespace anytile::reference {

static std::string describeElement(Value value, int64_t element) {
  return anytile::describeElement(coordinatesOf(element, shapeOf(value)));
}

LogicalResult Program::fail(Operation *op, const Twine &message) {
  error = (describeLocation(op->getLoc()) + ": error: " + message +
           describeCalls(op->getLoc()))
              .str();
  return failure();
}

LogicalResult Program::observe(Operation *op, Value value, int64_t element,
                               StringRef role) {
  Validity validity = (*this)[value][element].validity;
  if (validity == Validity::Defined)
    return success();
  StringRef what =
      validity == Validity::Poison
          ? "poison"
          : "the result of a division by zero or of an index out of range";
  return fail(op,
              what + " is used as " + role + describeElement(value, element));
}

FailureOr<int64_t> Program::observeScalar(Operation *op, Value value,
                                          StringRef role) {
  if (failed(observe(op, value, 0, role)))
    return failure();
  return toSigned((*this)[value].front().bits, value.getType());
}

static uint64_t applyAtomic(tt::AtomicKind kind, uint64_t old, uint64_t value,
                            Type type) {
  switch (kind) {
  case tt::AtomicKind::And:
    return old & value;
  case tt::AtomicKind::Or:
    return old | value;
  case tt::AtomicKind::Xor:
    return old ^ value;
  case tt::AtomicKind::Add:
    return old + value;
  case tt::AtomicKind::FAdd:
    return fromReal(toReal(old, type) + toReal(value, type), type);
  case tt::AtomicKind::Max:
    return std::max(toSigned(old, type), toSigned(value, type));
  case tt::AtomicKind::Min:
    return std::min(toSigned(old, type), toSigned(value, type));
  case tt::AtomicKind::UMax:
    return std::max(old, value);
  case tt::AtomicKind::UMin:
    return std::min(old, value);
  case tt::AtomicKind::Exchange:
    break;
  }
  return value;
}

bool Program::isInsideAnArray(const Element &pointer, uint64_t bytes) {
  auto holds = [&](Extent extent) { return extent.holds(pointer.bits, bytes); };
  if (llvm::any_of(launch.memory, holds))
    return true;
  if (!pointer.isForeign || !launch.findMemory)
    return false;
  if (llvm::any_of(liveArrays, holds))
    return true;
  auto find = [&] { liveArrays.push_back(launch.findMemory(pointer.bits)); };
  if (turn)
    turn->onThreadStack(find);
  else
    find();
  return holds(liveArrays.back());
}

FailureOr<Values> Program::runAccess(Operation *op, Value pointers,
                                     Value mask) {
  Type type = elementOf(pointeeOf(pointers.getType()));
  size_t size = bytesOf(type);
  auto load = dyn_cast<tt::LoadOp>(op);
  Elements result = load && load.getOther()
                        ? (*this)[load.getOther()]
                        : Elements((*this)[pointers].size());
  if (launch.trace)
    launch.trace->push_back(
        {describeLocation(op->getLoc()), nameOfAccess(op), id});
  for (auto [element, pointer] : llvm::enumerate((*this)[pointers])) {
    if (mask && failed(observe(op, mask, element, "a mask")))
      return failure();
    if (mask && !(*this)[mask][element].bits)
      continue;
    if (failed(observe(op, pointers, element, "an address")))
      return failure();
    uint64_t address = pointer.bits;
    if (!isInsideAnArray(pointer, size))
      return fail(op, Twine("this access is outside every argument") +
                          (pointer.isForeign ? " and every live array" : "") +
                          describeElement(pointers, element));
    if (launch.trace)
      launch.trace->back().addresses.push_back(address);

    auto *memory = std::bit_cast<char *>(address);
    uint64_t old = 0;
    std::memcpy(&old, memory, size);
    result[element] = {truncate(old, type), Validity::Defined,
                       isa<tt::PointerType>(type)};
    if (load)
      continue;
    for (Value operand : op->getOperands())
      if (failed(observe(op, operand, element, "a value to store")))
        return failure();
    uint64_t value = (*this)[op->getOperand(1)][element].bits;
    if (auto atomic = dyn_cast<tt::AtomicRmwOp>(op))
      value = applyAtomic(atomic.getAtomicRmwOp(), old, value, type);
    if (auto swap = dyn_cast<tt::AtomicCasOp>(op))
      value = old == value ? (*this)[swap.getVal()][element].bits : old;
    std::memcpy(memory, &value, size);
  }
  return Values{std::move(result)};
}

FailureOr<Values> Program::runPrint(tt::PrintOp op) {
  if (op.getArgs().empty())
    printElement(id.data(), printLabel(op, 0).c_str(), nullptr, 0, 0,
                 PrintFormat::None, 0, 0);
  for (auto [index, value] : llvm::enumerate(op.getArgs())) {
    Type type = elementOf(value);
    PrintFormat format = printFormatOf(op, index);
    for (auto [element, content] : llvm::enumerate((*this)[value])) {
      if (content.validity == Validity::Poison)
        return observe(op, value, element, "a value to print");
      uint64_t bits = content.bits;
      if (format == PrintFormat::Real)
        bits = std::bit_cast<uint64_t>(toReal(bits, type));
      else if (format == PrintFormat::Signed)
        bits = toSigned(bits, type);
      printElement(id.data(), printLabel(op, index).c_str(),
                   shapeOf(value).data(), rankOf(value), element, format,
                   bitsOf(type), bits);
    }
  }
  return Values();
}

FailureOr<Values> Program::runAssert(tt::AssertOp op) {
  for (auto [element, condition] :
       llvm::enumerate((*this)[op.getCondition()])) {
    if (failed(observe(op, op.getCondition(), element, "an assertion")))
      return failure();
    if (!condition.bits) {
      error = assertionMessage(op) +
              describeElement(op.getCondition(), element) +
              describeCalls(op.getLoc());
      return failure();
    }
  }
  return Values();
}

} // namespace anytile::reference
