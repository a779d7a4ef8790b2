// Loads, stores and atomics of single elements, and the checks on every access.

#include "Emulator/Xe/WorkGroup.h"

#include <cstring>

namespace anytile::emulator {

static bool isShared(Value pointer) {
  constexpr unsigned kLocal = 3;
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
         kLocal;
}

char *WorkGroup::reach(Operation *op, Value pointer, uint64_t address,
                       unsigned bytes, unsigned item, Use use) {
  // An atomic on a narrow element swaps the whole word around it.
  unsigned slack =
      use == Use::Atomic && isa<LLVM::AtomicCmpXchgOp>(op) && bytes == 4 ? 3
                                                                         : 0;
  auto holds = [&](const Extent &extent) {
    return address + slack >= extent.begin && address < extent.end &&
           extent.end - address >= bytes - slack;
  };
  if (isShared(pointer) ? !holds({0, sharedMemory.size()})
                        : llvm::none_of(launch.memory, holds))
    fail(op, "an access falls outside the memory that the kernel was given");
  if (address % bytes != 0)
    fail(op, "an access is not aligned to its " + Twine(bytes) + " bytes");
  if (!error.empty())
    return nullptr;
  char *place = isShared(pointer) ? &sharedMemory[address]
                                  : reinterpret_cast<char *>(address);
  // Two items may write one address, since a store lets any one of its lanes
  // win.
  Users &seen = users[reinterpret_cast<uint64_t>(place)];
  int16_t other = use == Use::Read ? seen.writer : seen.reader,
          &own = use == Use::Read ? seen.reader : seen.writer;
  if (other != Users::kNone && std::cmp_not_equal(other, item))
    fail(op, "two work-items race: one writes what the other reads, with no "
             "barrier between");
  own = own == Users::kNone || std::cmp_equal(own, item)
            ? static_cast<int16_t>(item)
            : Users::kSeveral;
  return place;
}

static uint64_t combine(LLVM::AtomicBinOp kind, Type type, uint64_t old,
                        uint64_t value) {
  using namespace reference;
  using enum LLVM::AtomicBinOp;
  switch (kind) {
  case _and:
    return old & value;
  case _or:
    return old | value;
  case _xor:
    return old ^ value;
  case add:
    return old + value;
  case fadd:
    return fromReal(toReal(old, type) + toReal(value, type), type);
  case max:
  case min:
    return (toSigned(old, type) < toSigned(value, type)) == (kind == max)
               ? value
               : old;
  case umax:
  case umin:
    return (old < value) == (kind == umax) ? value : old;
  default:
    return value;
  }
}

void WorkGroup::runAccess(Operation *op, Items items) {
  bool isLoad = isa<LLVM::LoadOp>(op), isStore = isa<LLVM::StoreOp>(op);
  Value pointer = op->getOperand(isStore),
        value = isLoad ? op->getResult(0)
                       : op->getOperand(isStore ? 0 : op->getNumOperands() - 1);
  unsigned bytes = bytesOf(value.getType()), messages = 0, subGroup = ~0U;
  Use use = isLoad ? Use::Read : Use::Write;
  uint64_t *addresses = of(pointer), *values = of(value),
           *results = isStore ? nullptr : of(op->getResult(0));
  for (unsigned item : items) {
    char *place = reach(op, pointer, addresses[item], bytes, item,
                        isLoad || isStore ? use : Use::Atomic);
    if (!place)
      return;
    uint64_t old = 0, next = values[item];
    std::memcpy(&old, place, bytes);
    if (auto update = dyn_cast<LLVM::AtomicRMWOp>(op))
      next = combine(update.getBinOp(), value.getType(), old, next);
    if (!isLoad &&
        (!isa<LLVM::AtomicCmpXchgOp>(op) || of(op->getOperand(1))[item] == old))
      std::memcpy(place, &next, bytes);
    if (results)
      results[item] = old;
    messages +=
        std::exchange(subGroup, item / program.lanes) != item / program.lanes;
  }
  if (isShared(pointer))
    return count("shared_messages", messages);
  count(isLoad ? "lane_loads" : "lane_stores", messages);
  count(isLoad ? "bytes_read" : "bytes_written", bytes * items.size());
}

} // namespace anytile::emulator
