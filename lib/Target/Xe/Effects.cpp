// Atomics, printing and assertions.

#include "Runtime/HostCalls.h"
#include "Target/Xe/Lowering.h"

#include "llvm/ADT/StringExtras.h"

namespace anytile::xe {

namespace {

/// One element's atomic op.
struct Atomic {
  ItemBuilder &b;
  LLVM::AtomicOrdering ordering;
  StringRef scope;
  /// Whether the device has an atomic that adds floats.
  bool addsFloats = true;

  Atomic(ItemBuilder &b, tt::Ordering sem, tt::Scope reach) : b(b) {
    using enum LLVM::AtomicOrdering;
    ordering = std::array{monotonic, acquire, release,
                          acq_rel}[static_cast<size_t>(sem) - 1];
    scope =
        std::array{"device", "workgroup", ""}[static_cast<size_t>(reach) - 1];
  }

  Value swap(Value address, Value expected, Value desired) const {
    // A swap that fails has still read the word.
    using enum LLVM::AtomicOrdering;
    bool acquires = ordering == acquire || ordering == acq_rel;
    auto op = b.make<LLVM::AtomicCmpXchgOp>(
        b.global(address), expected, desired, ordering,
        acquires ? acquire : monotonic, scope);
    return b.make<LLVM::ExtractValueOp>(op, 0);
  }

  /// Swaps a word for its update until that succeeds, and gives the old word.
  Value updateWord(Value address, Type type,
                   function_ref<Value(Value)> update) const {
    auto attempt = [&](OpBuilder &, Location, ValueRange guess) {
      Value seen = swap(address, guess[0], update(guess[0]));
      b.make<scf::ConditionOp>(
          b.make<arith::CmpIOp>(arith::CmpIPredicate::ne, seen, guess[0]),
          seen);
    };
    auto again = [&](OpBuilder &, Location, ValueRange seen) {
      b.make<scf::YieldOp>(seen);
    };
    return b.make<scf::WhileOp>(TypeRange(type), b.zero(type), attempt, again)
        .getResult(0);
  }

  /// Xe's atomics have 32 bits at the least, so this updates the word around
  /// the element.
  Value updateNarrow(Value address, unsigned bits,
                     function_ref<Value(Value)> update) const {
    Value aligned = b.with<arith::AndIOp>(address, -4),
          shift = b.with<arith::MulIOp>(
              b.with<arith::AndIOp>(b.resize(address, 32), 3), 8);
    auto elementIn = [&](Value word) {
      return b.resize(b.make<arith::ShRUIOp>(word, shift), bits);
    };
    return elementIn(
        updateWord(aligned, b.getI32Type(), [&](Value word) -> Value {
          Value old = elementIn(word),
                change = b.extend(b.make<arith::XOrIOp>(old, update(old)), 32);
          return b.make<arith::XOrIOp>(word,
                                       b.make<arith::ShLIOp>(change, shift));
        }));
  }

  Value combine(tt::AtomicKind kind, Type elementType, Value old,
                Value bits) const {
    using enum tt::AtomicKind;
    if (kind == Exchange)
      return bits;
    if (kind == FAdd) {
      auto real = [&](Value word) {
        return widenFloat(b, b.fromBits(word, b.storageOf(elementType)),
                          elementType);
      };
      return b.toBits(narrowFloat(
          b, b.make<arith::AddFOp>(real(old), real(bits)), elementType));
    }
    constexpr std::array kNames = {"andi",  "ori",   "xori",  "addi", "",
                                   "maxsi", "minsi", "maxui", "minui"};
    return b
        .create(b.getLoc(),
                b.getStringAttr(Twine("arith.") +
                                kNames[static_cast<size_t>(kind) - 1]),
                {old, bits}, old.getType())
        ->getResult(0);
  }

  Value run(tt::AtomicKind kind, Type elementType, Value address,
            Value value) const {
    using enum LLVM::AtomicBinOp;
    Value bits = b.toBits(value);
    auto update = [&](Value old) {
      return combine(kind, elementType, old, bits);
    };
    if (bitsOf(elementType) < 32)
      return updateNarrow(address, bitsOf(bits.getType()), update);
    if (kind == tt::AtomicKind::FAdd && !addsFloats)
      return updateWord(address, bits.getType(), update);
    LLVM::AtomicBinOp op =
        std::array{_and, _or, _xor, add, fadd, max, min, umax, umin, xchg}
            [static_cast<size_t>(kind) - 1];
    return b.toBits(b.make<LLVM::AtomicRMWOp>(
        op, b.global(address), op == fadd ? value : bits, ordering, scope));
  }

  Value run(Value address, Value expected, Value desired) const {
    if (bitsOf(desired.getType()) >= 32)
      return swap(address, expected, desired);
    return updateNarrow(address, bitsOf(desired.getType()), [&](Value old) {
      return b.select(
          b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, old, expected),
          desired, old);
    });
  }
};

} // namespace

void Lowering::emitAtomic(Operation *op) {
  const Distribution &layout = layouts.ops.at(op);
  auto update = dyn_cast<tt::AtomicRmwOp>(op);
  auto swap = dyn_cast<tt::AtomicCasOp>(op);
  Atomic atomic = update ? Atomic(b, update.getSem(), update.getScope())
                         : Atomic(b, swap.getSem(), swap.getScope());
  atomic.addsFloats = options.features.floatAtomics;
  Value result = op->getResult(0);
  Type type = b.storageOf(result.getType());
  SmallVector<ThreadTile> in = getAll(op->getOperands(), layout);
  Values on =
      guards(update ? update.getMask() : Value(), layout, /*once=*/true);
  order({false, /*writes=*/true});
  ThreadTile part{layout};
  for (auto [reg, guard] : llvm::enumerate(on)) {
    auto operand = [&](size_t which) { return in[which].registers[reg]; };
    auto run = [&] {
      Value old = update ? atomic.run(update.getAtomicRmwOp(),
                                      elementOf(result), operand(0), operand(1))
                         : atomic.run(operand(0), b.toBits(operand(1)),
                                      b.toBits(operand(2)));
      return Values{b.fromBits(old, type)};
    };
    part.registers.push_back(
        b.choose(guard, type, run, [&] { return Values{b.zero(type)}; })[0]);
  }
  if (result.use_empty())
    return;
  if (Value isFirst = isFirstCopy(layout))
    part.registers = fetch(part, indices(layout), isFirst);
  define(result, part);
}

/// Text that `printf` prints as it is.
static std::string literally(StringRef text) {
  std::string format;
  for (char c : text)
    format.append(c == '%' ? 2 : 1, c);
  return format;
}

void Lowering::emitPrint(tt::PrintOp op) {
  Values program = {programId(0), programId(1), programId(2)};
  std::string start = "pid (%d, %d, %d)";
  if (op.getArgs().empty())
    b.when(isFirstCopy(Distribution::copies(1, geometry)),
           [&] { b.print(start + literally(op.getPrefix()) + "\n", program); });
  for (auto [operand, value] : llvm::enumerate(op.getArgs())) {
    ThreadTile part = get(value, layoutOf(value));
    Type elementType = elementOf(value);
    PrintFormat kind = printFormatOf(op, operand);
    std::array<std::string, 5> conversions = {
        "", "%ld", "%lu", "%f",
        "0x%0" + std::to_string((bitsOf(elementType) + 3) / 4) + "lx"};
    std::string format =
        start + " idx (" +
        llvm::join(SmallVector<StringRef>(rankOf(value), "%d"), ", ") + ")" +
        literally(printLabel(op, operand)) +
        conversions[static_cast<size_t>(kind)] + "\n";
    Values own = indices(part.layout);
    b.when(isFirstCopy(part.layout), [&] {
      for (auto [index, element] : llvm::zip(own, part.registers)) {
        Values arguments = program;
        for (unsigned axis : llvm::seq(rankOf(value))) {
          AxisBits bits(shapeOf(value), axis);
          arguments.push_back(b.with<arith::ShRUIOp>(
              b.with<arith::AndIOp>(index, bits.mask()), bits.shift));
        }
        if (kind == PrintFormat::Real)
          arguments.push_back(widenFloat(b, element, elementType));
        else
          arguments.push_back(kind == PrintFormat::Signed
                                  ? b.resize(element, 64)
                                  : b.extend(b.toBits(element), 64));
        b.print(format, arguments);
      }
    });
  }
}

/// The first work-item to fail writes the assertion's number, counted from one,
/// and then its program.
void Lowering::recordFailure(tt::AssertOp op) {
  assertions.push_back(assertionMessage(op) + describeCalls(op.getLoc()));
  Value earlier =
      Atomic(b, tt::Ordering::Relaxed, tt::Scope::Gpu)
          .swap(failureRecord, b.i32(0), b.i32(std::ssize(assertions)));
  b.when(b.compare(arith::CmpIPredicate::eq, earlier, 0), [&] {
    for (unsigned axis : llvm::seq(3U))
      b.write(b.global(b.with<arith::AddIOp>(failureRecord,
                                             (axis + 1) * sizeof(int32_t))),
              programId(axis));
  });
}

void Lowering::emitAssert(tt::AssertOp op) {
  const Distribution &layout = layouts.ops.at(op);
  Value holds;
  for (Value element : get(op.getCondition(), layout).registers)
    holds = b.both(holds, element);
  Value fails = b.both(b.with<arith::XOrIOp>(holds, 1),
                       inCombiner ? Value() : isFirstCopy(layout));
  if (!failureRecord)
    return b.when(fails, [&] {
      b.print(literally(assertionMessage(op)) + "\n", {})
          ->setDiscardableAttr(kFails, b.getUnitAttr());
    });
  b.when(fails, [&] { recordFailure(op); });
  // What follows may be an access that the assertion guards. In a combiner,
  // not every work-item need be here.
  if (!inCombiner)
    b.call(kLeaveIfAny, {}, fails, /*isConvergent=*/true);
}

} // namespace anytile::xe
