// Accesses that go lane by lane, and printing.

#include "Runtime/HostCalls.h"
#include "Target/Xe/Lowering.h"

#include "llvm/ADT/StringExtras.h"

namespace anytile::xe {

Values Lowering::guards(Value mask, const Distribution &layout, bool once) {
  Values all = mask ? get(mask, layout).registers : Values(layout.registers());
  Value isFirst = once ? isFirstCopy(layout) : Value();
  for (Value &guard : all)
    guard = b.both(guard, isFirst);
  return all;
}

Part Lowering::loadLanes(tt::LoadOp op, const Distribution &layout) {
  Type type = b.storageOf(op.getType());
  // Copies of a value that may change under us could differ, so one item reads
  // it for all.
  bool once = op.getIsVolatile() && !inCombiner;
  Values addresses = get(op.getPtr(), layout).registers,
         on = guards(op.getMask(), layout, once);
  Part part = op.getOther() ? get(op.getOther(), layout)
                            : Part{layout, Values(on.size(), b.zero(type))};
  order({/*reads=*/true});
  for (auto [reg, lane] : llvm::enumerate(part.registers))
    lane = b.choose(
        on[reg], type,
        [&] {
          return Values{
              b.read(b.global(addresses[reg]), type, op.getIsVolatile())};
        },
        [&] { return Values{lane}; })[0];
  if (Value isFirst = once ? isFirstCopy(layout) : Value())
    part.registers = fetch(part, indices(layout), isFirst);
  return part;
}

void Lowering::emitLoad(tt::LoadOp op) {
  const Distribution &layout = layouts.ops.at(op);
  auto found = blocks.find(op);
  define(op, found == blocks.end() ? loadLanes(op, layout)
                                   : loadBlocks(op, found->second, layout));
}

void Lowering::emitStore(tt::StoreOp op) {
  const Distribution &layout = layouts.ops.at(op);
  Part part = get(op.getValue(), layout);
  order({false, /*writes=*/true});
  auto byLanes = [&] {
    Scope scope(*this);
    Values addresses = get(op.getPtr(), layout).registers;
    for (auto [reg, guard] :
         llvm::enumerate(guards(op.getMask(), layout, /*once=*/true)))
      b.when(guard,
             [&] { b.write(b.global(addresses[reg]), part.registers[reg]); });
    return Values();
  };
  auto found = blocks.find(op);
  auto byBlocks = [&] {
    storeBlocks(found->second, part);
    return Values();
  };
  b.choose(found == blocks.end()
               ? b.boolean({}, false)
               : b.resize(scalar(found->second.surface.guard), 1),
           {}, byBlocks, byLanes);
}

namespace {

/// One lane's atomic op.
struct Atomic {
  ItemBuilder &b;
  LLVM::AtomicOrdering ordering;
  StringRef scope;

  Atomic(ItemBuilder &b, tt::Ordering sem, tt::Scope reach) : b(b) {
    using enum LLVM::AtomicOrdering;
    ordering = std::array{monotonic, acquire, release,
                          acq_rel}[static_cast<size_t>(sem) - 1];
    scope =
        std::array{"device", "workgroup", ""}[static_cast<size_t>(reach) - 1];
  }

  Value swap(Value address, Value expected, Value desired) const {
    auto op = b.make<LLVM::AtomicCmpXchgOp>(
        b.global(address), expected, desired, ordering,
        LLVM::AtomicOrdering::monotonic, scope);
    return b.make<LLVM::ExtractValueOp>(op, 0);
  }

  /// Xe's atomics have 32 bits at the least, so this swaps the word around the
  /// lane until it succeeds.
  Value updateNarrow(Value address, unsigned bits,
                     function_ref<Value(Value)> update) const {
    Value aligned = b.with<arith::AndIOp>(address, -4),
          shift = b.with<arith::MulIOp>(
              b.with<arith::AndIOp>(b.resize(address, 32), 3), 8);
    auto laneOf = [&](Value word) {
      return b.resize(b.make<arith::ShRUIOp>(word, shift), bits);
    };
    auto attempt = [&](OpBuilder &, Location, ValueRange guess) {
      Value old = laneOf(guess[0]),
            change = b.extend(b.make<arith::XOrIOp>(old, update(old)), 32);
      Value seen = swap(aligned, guess[0],
                        b.make<arith::XOrIOp>(
                            guess[0], b.make<arith::ShLIOp>(change, shift)));
      b.make<scf::ConditionOp>(
          b.make<arith::CmpIOp>(arith::CmpIPredicate::ne, seen, guess[0]),
          seen);
    };
    auto again = [&](OpBuilder &, Location, ValueRange seen) {
      b.make<scf::YieldOp>(seen);
    };
    return laneOf(b.make<scf::WhileOp>(TypeRange(b.getI32Type()), b.i32(0),
                                       attempt, again)
                      .getResult(0));
  }

  Value combine(tt::AtomicKind kind, Type lane, Value old, Value bits) const {
    using enum tt::AtomicKind;
    if (kind == Exchange)
      return bits;
    if (kind == FAdd) {
      auto real = [&](Value it) {
        return widenFloat(b, b.fromBits(it, b.storageOf(lane)), lane);
      };
      return b.toBits(
          narrowFloat(b, b.make<arith::AddFOp>(real(old), real(bits)), lane));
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

  Value run(tt::AtomicKind kind, Type lane, Value address, Value value) const {
    using enum LLVM::AtomicBinOp;
    Value bits = b.toBits(value);
    if (bitsOf(lane) < 32)
      return updateNarrow(address, bitsOf(bits.getType()), [&](Value old) {
        return combine(kind, lane, old, bits);
      });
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
  Value result = op->getResult(0);
  Type type = b.storageOf(result.getType());
  SmallVector<Part> in = getAll(op->getOperands(), layout);
  Values on =
      guards(update ? update.getMask() : Value(), layout, /*once=*/true);
  order({false, /*writes=*/true});
  Part part{layout};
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
  Values program = programIds();
  std::string start = "pid (%d, %d, %d)";
  if (op.getArgs().empty())
    b.when(isFirstCopy(Distribution::copies(1, geometry)),
           [&] { b.print(start + literally(op.getPrefix()) + "\n", program); });
  for (auto [operand, value] : llvm::enumerate(op.getArgs())) {
    Part part = held.at(value);
    Type lane = elementOf(value);
    PrintFormat kind = printFormatOf(op, operand);
    std::array<std::string, 5> conversions = {
        "", "%ld", "%lu", "%f",
        "0x%0" + std::to_string((bitsOf(lane) + 3) / 4) + "lx"};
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
          arguments.push_back(widenFloat(b, element, lane));
        else
          arguments.push_back(kind == PrintFormat::Signed
                                  ? b.resize(element, 64)
                                  : b.extend(b.toBits(element), 64));
        b.print(format, arguments);
      }
    });
  }
}

void Lowering::emitAssert(tt::AssertOp op) {
  const Distribution &layout = layouts.ops.at(op);
  Value holds;
  for (Value lane : get(op.getCondition(), layout).registers)
    holds = b.both(holds, lane);
  b.when(b.both(b.with<arith::XOrIOp>(holds, 1),
                inCombiner ? Value() : isFirstCopy(layout)),
         [&] {
           b.print(literally(assertionMessage(op)) + "\n", {})
               ->setDiscardableAttr(kFails, b.getUnitAttr());
         });
}

} // namespace anytile::xe
