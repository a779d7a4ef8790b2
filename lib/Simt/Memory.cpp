// Loads and stores that go element by element.

#include "Simt/Lowering.h"

namespace anytile::simt {

Value Lowering::readIf(Value condition, Value address, Value other,
                       bool isVolatile) {
  Type type = other.getType();
  auto read = [&] {
    return Values{b.read(b.global(address), type, isVolatile)};
  };
  return b.choose(condition, type, read, [&] { return Values{other}; })[0];
}

void Lowering::writeIf(Value condition, Value address, Value element) {
  b.when(condition, [&] { b.write(b.global(address), element); });
}

Values Lowering::guards(Value mask, const Distribution &layout, bool once) {
  Values all = mask ? get(mask, layout).registers : Values(layout.registers());
  Value isFirst = once ? isFirstCopy(layout) : Value();
  for (Value &guard : all)
    guard = b.both(guard, isFirst);
  return all;
}

Value Lowering::isLiveHere(ArrayRef<int64_t> shape, const Distribution &layout,
                           uint32_t reg) {
  Value isLive;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    AxisBits bits(shape, axis);
    int64_t room = extent - bits.coordinate(layout.indexOf(reg));
    if (bits.coordinate(layout.threadMask()) >= room)
      isLive =
          b.both(isLive,
                 b.compare(arith::CmpIPredicate::ult,
                           b.with<arith::AndIOp>(ownIndex(layout), bits.mask()),
                           room << bits.shift));
  }
  return isLive;
}

ThreadTile Lowering::loadElements(tt::LoadOp op, const Distribution &layout) {
  // Copies of a value that may change under us could differ, so one thread
  // reads it for all.
  bool once = op.getIsVolatile() && !inCombiner;
  Values addresses = get(op.getPtr(), layout).registers,
         on = guards(op.getMask(), layout, once);
  ThreadTile part =
      op.getOther()
          ? get(op.getOther(), layout)
          : ThreadTile{layout,
                       Values(on.size(), b.zero(storageOf(op.getType())))};
  order({/*reads=*/true});
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  for (uint32_t reg : layout.liveRegisters(shape))
    part.registers[reg] =
        readIf(b.both(on[reg], isLiveHere(shape, layout, reg)), addresses[reg],
               part.registers[reg], op.getIsVolatile());
  if (Value isFirst = once ? isFirstCopy(layout) : Value())
    part.registers = fetch(part, indices(layout), isFirst);
  return part;
}

void Lowering::storeElements(tt::StoreOp op, const ThreadTile &part) {
  Scope scope(*this);
  Values addresses = get(op.getPtr(), part.layout).registers,
         on = guards(op.getMask(), part.layout, /*once=*/true);
  ArrayRef<int64_t> shape = shapeOf(op.getPtr());
  for (uint32_t reg : part.layout.liveRegisters(shape))
    writeIf(b.both(on[reg], isLiveHere(shape, part.layout, reg)),
            addresses[reg], part.registers[reg]);
}

void Lowering::emitStore(tt::StoreOp op) {
  ThreadTile part = get(op.getValue(), layouts.ops.at(op));
  order({false, /*writes=*/true});
  storeElements(op, part);
}

} // namespace anytile::simt
