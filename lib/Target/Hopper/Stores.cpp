// Accesses to global memory from registers.

#include "Target/Hopper/Lowering.h"

namespace anytile::hopper {

using Predicate = arith::CmpIPredicate;

Value Lowering::toWord(Value element) {
  Value bits = b.toBits(element);
  return b.extend(bits, std::max(bitsOf(bits.getType()), 16U));
}

Value Lowering::readIf(Value condition, Value address, Value other, bool) {
  Type type = other.getType();
  Value otherWord = toWord(other);
  Value word = emit(Instruction::LoadGlobal, bytesOf(type),
                    {address, otherWord}, otherWord.getType(), condition)[0];
  return b.fromBits(b.resize(word, 8 * bytesOf(type)), type);
}

bool Lowering::emitLoadInPairs(tt::LoadOp op) {
  if (!isTile(op) || (layoutOf(op).registerMask() & 1) == 0)
    return false;
  ThreadTile part = get(op.getPtr(), layoutOf(op));
  Value first = part.registers[0];
  int64_t bytes = bytesOf(op.getType());
  Value zero = b.zero(b.getIntegerType(16 * bytes));
  order({/*reads=*/true});
  for (uint32_t reg : part.layout.liveRegisters(shapeOf(op.getType()))) {
    if (reg % 2 != 0)
      continue;
    Value address =
        b.fold<arith::AddIOp>(first, part.layout.indexOf(reg) * bytes);
    llvm::copy(b.unpack(readIf({}, address, zero, false), elementOf(op)),
               &part.registers[reg]);
  }
  define(op, part);
  return true;
}

Lowering::Pending Lowering::accessesOf(Operation *op) {
  return isa<sm90::StoreBoxOp>(op) ? Pending{false, /*writes=*/true}
                                   : simt::Lowering::accessesOf(op);
}

void Lowering::writeIf(Value condition, Value address, Value element) {
  emit(Instruction::StoreGlobal, bytesOf(element.getType()),
       {address, toWord(element)}, {}, condition);
}

/// Of two lanes, the lower ends with the first halves of both, and the upper
/// with the second halves.
Values Lowering::exchange(ArrayRef<Value> words, int64_t laneBit) {
  Value isUpper = b.hasBits(lane, laneBit, laneBit);
  size_t half = words.size() / 2;
  Values result(words.size());
  for (size_t place = 0; place < half; ++place) {
    Value first = words[place], second = words[half + place];
    Value received = shuffleWordXor(b.select(isUpper, first, second), laneBit);
    result[place] = b.select(isUpper, received, first);
    result[half + place] = b.select(isUpper, second, received);
  }
  return result;
}

Values Lowering::gatherChunk(const ThreadTile &part, uint32_t index) {
  auto pair = [&](uint32_t column) {
    return b.pack({part.at(index + column), part.at(index + column + 1)});
  };
  Values words = exchange({pair(0), pair(8)}, 1);
  llvm::append_range(words, exchange({pair(16), pair(24)}, 1));
  return exchange(words, 2);
}

void Lowering::emitStoreInChunks(tt::StoreOp op) {
  Scope scope(*this);
  Value tile = op.getValue();
  ThreadTile part = getMatrix(tile);
  Distribution chunks = part.layout;
  chunks.threads[0] = 8;
  chunks.threads[1] = 16;
  ThreadTile addresses = get(op.getPtr(), chunks),
             isOn{chunks, guards(op.getMask(), chunks, /*once=*/false)};
  order({false, /*writes=*/true});
  for (int64_t row : ownRows())
    for (int64_t column = 0; column < shapeOf(tile)[1]; column += 32) {
      uint32_t index = indexOf(tile, row, column);
      Values inputs = {addresses.at(index)};
      llvm::append_range(inputs, gatherChunk(part, index));
      emit(Instruction::StoreGlobal, kChunkBytes, inputs, {}, isOn.at(index));
    }
}

/// Four lanes share a row, and each has two of every eight columns. At 16 bits
/// that is 4 bytes, so they first swap until each has eight columns in a run.
void Lowering::storeWideRow(sm90::StoreBoxOp op, const ThreadTile &part,
                            int64_t row, Value start, Value isOn) {
  Value tile = op.getValue(), quad = b.with<arith::AndIOp>(lane, 3);
  int64_t columns = shapeOf(tile)[1], bytes = bytesOf(tile.getType());
  auto pair = [&](int64_t column) {
    uint32_t index = indexOf(tile, row, column);
    return b.pack({part.at(index), part.at(index + 1)});
  };
  auto store = [&](int64_t column, Value own, const Values &words) {
    Value isInside =
        b.both(b.make<arith::CmpIOp>(
                   Predicate::sge, own,
                   b.fold<arith::SubIOp>(scalar(op.getColumnLower()), column)),
               b.make<arith::CmpIOp>(
                   Predicate::slt, own,
                   b.fold<arith::SubIOp>(scalar(op.getColumnUpper()), column)));
    Value address = b.make<arith::AddIOp>(
        start, b.extend(b.with<arith::MulIOp>(own, bytes), 64));
    Values inputs = {b.fold<arith::AddIOp>(address, column * bytes)};
    llvm::append_range(inputs, words);
    emit(Instruction::StoreGlobal, words.size() * bytesOf(words[0].getType()),
         inputs, {}, b.both(isOn, isInside));
  };
  int64_t column = 0;
  for (; bytes == 2 && column + 32 <= columns; column += 32) {
    store(column, b.with<arith::MulIOp>(quad, 8),
          gatherChunk(part, indexOf(tile, row, column)));
  }
  if (bytes == 2 && column + 16 <= columns) {
    Value own = b.make<arith::OrIOp>(
        b.with<arith::MulIOp>(b.with<arith::AndIOp>(quad, 1), 8),
        b.with<arith::MulIOp>(b.with<arith::AndIOp>(quad, 2), 2));
    store(column, own, exchange({pair(column), pair(column + 8)}, 1));
    column += 16;
  }
  for (; column < columns; column += 8)
    store(column, b.with<arith::MulIOp>(quad, 2), {pair(column)});
}

void Lowering::emitStoreBox(sm90::StoreBoxOp op) {
  Value tile = op.getValue(), origin = scalar(op.getOrigin()),
        pitch = scalar(op.getPitch()), lower = scalar(op.getColumnLower()),
        upper = scalar(op.getColumnUpper());
  int64_t bytes = bytesOf(tile.getType());
  ThreadTile part = getMatrix(tile);
  order({false, /*writes=*/true});
  auto [firstRow, firstColumn] = ownCorner();
  auto isWithin = [&](Value place, Value from, Value to) {
    return b.both(b.make<arith::CmpIOp>(Predicate::sge, place, from),
                  b.make<arith::CmpIOp>(Predicate::slt, place, to));
  };
  auto forEachRow = [&](function_ref<void(int64_t, Value, Value)> visit) {
    for (int64_t row : ownRows()) {
      Value place = b.fold<arith::AddIOp>(firstRow, row);
      visit(
          row,
          b.make<arith::AddIOp>(
              origin, b.make<arith::MulIOp>(b.extend(place, 64), pitch)),
          isWithin(place, scalar(op.getRowLower()), scalar(op.getRowUpper())));
    }
    return Values();
  };
  auto storeWide = [&](int64_t row, Value start, Value isOn) {
    storeWideRow(op, part, row, start, isOn);
  };
  auto storeElements = [&](int64_t row, Value start, Value isOn) {
    Value own = b.make<arith::AddIOp>(
        start, b.extend(b.with<arith::MulIOp>(firstColumn, bytes), 64));
    for (int64_t first = 0; first < shapeOf(tile)[1]; first += 8)
      for (int64_t column : {first, first + 1})
        writeIf(
            b.both(isOn, isWithin(b.fold<arith::AddIOp>(firstColumn, column),
                                  lower, upper)),
            b.fold<arith::AddIOp>(own, column * bytes),
            part.at(indexOf(tile, row, column)));
  };
  int64_t widest = bytes == 2 ? 16 : 8;
  Value isAligned = b.both(
      b.hasBits(b.make<arith::OrIOp>(origin, pitch), widest - 1, 0),
      b.hasBits(b.make<arith::OrIOp>(lower, upper), widest / bytes - 1, 0));
  b.choose(
      isAligned, {}, [&] { return forEachRow(storeWide); },
      [&] { return forEachRow(storeElements); });
}

} // namespace anytile::hopper
