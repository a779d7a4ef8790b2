// Rings, in the code of one thread.
//
// Each slot has two mbarriers. "Full" completes a phase when a copy's bytes
// have landed, and "empty" when every consumer warp has released the slot. A
// wait names the parity of the phase that it needs, so each thread keeps its
// slot and a bit that flips each time round the ring.

#include "Target/Hopper/Lowering.h"

namespace anytile::hopper {

using Predicate = arith::CmpIPredicate;

constexpr int64_t kMbarrierBytes = 8;

Value Lowering::slotAddress(sm90::RingOp ring, Value slot) {
  return b.createOrFold<arith::AddIOp>(
      b.fold<arith::AddIOp>(sharedBase, ring.getOffset()),
      b.fold<arith::MulIOp>(slot, sharedTileOf(ring).slotBytes()));
}

Value Lowering::fullBarrier(sm90::RingOp ring, Value slot) {
  return b.fold<arith::AddIOp>(
      b.createOrFold<arith::AddIOp>(
          sharedBase, b.fold<arith::MulIOp>(slot, 2 * kMbarrierBytes)),
      ring.getBarriers());
}

Value Lowering::emptyBarrier(sm90::RingOp ring, Value slot) {
  return b.with<arith::AddIOp>(fullBarrier(ring, slot), kMbarrierBytes);
}

/// No copy ever writes what lies past a tile, so once is enough.
void Lowering::zeroTails(sm90::RingOp ring) {
  SharedTile tile = sharedTileOf(ring);
  int64_t start =
      tile.storedRows() > tile.rows ? 0 : tile.offsetOf(0, tile.bodyColumns());
  int64_t bytes = tile.slotBytes() - start;
  Value own = b.with<arith::MulIOp>(thread, kChunkBytes), zero = b.i32(0);
  for (int64_t slot : llvm::seq(ring.getSlots()))
    for (int64_t done = 0; done < bytes;
         done += schedule.threads() * kChunkBytes) {
      Value address =
          b.make<arith::AddIOp>(slotAddress(ring, b.i32(slot)), own);
      emit(Instruction::StoreShared, kChunkBytes,
           {b.with<arith::AddIOp>(address, start + done), zero, zero, zero,
            zero},
           {}, b.compare(Predicate::ult, own, bytes - done));
    }
  emit(Instruction::FenceProxy, 0);
}

void Lowering::setUpRings(tt::FuncOp kernel, ValueRange maps) {
  auto rings = kernel.getOps<sm90::RingOp>();
  auto privateWord = [&](int64_t value) {
    Value pointer =
        b.make<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(b.getContext()),
                               b.getI32Type(), b.i32(1), 4);
    b.write(pointer, b.i32(value));
    return pointer;
  };
  // A cursor starts one step before the first slot.
  for (sm90::RingOp ring : rings)
    cursors[ring] = {privateWord(ring.getSlots() - 1), privateWord(1)};
  b.when(b.compare(Predicate::eq, thread, 0), [&] {
    for (sm90::RingOp ring : rings)
      for (int64_t slot : llvm::seq(ring.getSlots())) {
        emit(Instruction::MbarrierInit, ring.getGathered() ? kGroupThreads : 1,
             fullBarrier(ring, b.i32(slot)));
        emit(Instruction::MbarrierInit, kGroupWarps * schedule.warpgroups,
             emptyBarrier(ring, b.i32(slot)));
      }
  });
  b.when(b.compare(Predicate::eq, warp, 1), [&] {
    for (Value map : maps)
      emit(Instruction::PrefetchMap, 0, map);
  });
  for (sm90::RingOp ring : rings)
    if (sharedTileOf(ring).needsZeros())
      zeroTails(ring);
  emit(Instruction::FenceMbarrierInit, 0);
  emit(Instruction::BarrierSync, schedule.threads(), b.i32(kBlockBarrier));
}

Lowering::Cursor Lowering::current(sm90::RingOp ring) {
  Cursor words = cursors.at(ring);
  return {ring.getSlots() == 1 ? b.i32(0) : b.read(words.slot, b.getI32Type()),
          b.read(words.phase, b.getI32Type())};
}

Lowering::Cursor Lowering::advance(sm90::RingOp ring) {
  Cursor cursor = current(ring);
  if (ring.getSlots() == 1) {
    cursor.phase = b.with<arith::XOrIOp>(cursor.phase, 1);
  } else {
    Value wraps = b.compare(Predicate::eq, cursor.slot, ring.getSlots() - 1);
    cursor.slot =
        b.select(wraps, b.i32(0), b.with<arith::AddIOp>(cursor.slot, 1));
    cursor.phase = b.make<arith::XOrIOp>(cursor.phase, b.extend(wraps, 32));
  }
  b.write(cursors.at(ring).slot, cursor.slot);
  b.write(cursors.at(ring).phase, cursor.phase);
  return cursor;
}

void Lowering::awaitFull(sm90::RingOp ring, Cursor cursor) {
  emit(Instruction::MbarrierWait, 0,
       {fullBarrier(ring, cursor.slot), cursor.phase});
}

/// Takes an offset in a strip, or in a slot whose strips have this pitch.
static Value swizzle(simt::ThreadBuilder &b, Value offset, Value pitch) {
  Value folded =
      b.make<arith::AndIOp>(b.with<arith::ShRUIOp>(offset, 3),
                            b.fold<arith::SubIOp>(pitch, kChunkBytes));
  return b.make<arith::XOrIOp>(offset, folded);
}

/// This is slow, and small: it is only for what TMA seldom cannot do.
void Lowering::copyByElements(sm90::CopyBoxOp op, Value base, Value barrier) {
  SharedTile tile = sharedTileOf(op.getRing());
  auto loop = b.make<scf::ForOp>(b.i32(0), b.i32(tile.rows * tile.columns),
                                 b.i32(kWarpSize));
  b.setInsertionPointToStart(loop.getBody());
  Value index = b.make<arith::AddIOp>(loop.getInductionVar(), lane);
  Value row = b.with<arith::DivUIOp>(index, tile.columns),
        column = b.with<arith::RemUIOp>(index, tile.columns);
  Values arguments = {row, column};
  for (Value captured : op.getCaptures())
    arguments.push_back(scalar(captured));
  Value element = apply(op.getElement(), arguments)[0];

  Value pitch =
      b.select(b.compare(Predicate::ult, column, tile.bodyColumns()),
               b.i32(tile.pitchAt(0)), b.i32(tile.pitchAt(tile.columns - 1)));
  Value strip = b.with<arith::DivUIOp>(column, tile.stripColumns()),
        inStrip = b.with<arith::RemUIOp>(column, tile.stripColumns());
  Value offset =
      b.make<arith::AddIOp>(b.make<arith::MulIOp>(row, pitch),
                            b.with<arith::MulIOp>(inStrip, tile.elementBytes));
  Value start = b.make<arith::AddIOp>(
      base,
      b.with<arith::MulIOp>(strip, tile.offsetOf(0, tile.stripColumns())));
  emit(Instruction::StoreShared, tile.elementBytes,
       {b.make<arith::AddIOp>(start, swizzle(b, offset, pitch)),
        toWord(element)});

  b.setInsertionPointAfter(loop);
  emit(Instruction::FenceProxy, 0);
  emit(Instruction::WarpSync, 0);
  emit(Instruction::MbarrierArrive, 0, barrier, {},
       b.compare(Predicate::eq, lane, 0));
}

void Lowering::copyByTma(sm90::CopyBoxOp op, Value base, Value barrier) {
  SharedTile tile = sharedTileOf(op.getRing());
  b.when(emit(Instruction::Elect, 0, {}, b.getI1Type())[0], [&] {
    emit(Instruction::MbarrierExpect, tile.copiedBytes(), barrier);
    for (int64_t column = 0; column < tile.columns;
         column += tile.stripColumns()) {
      Value map = column < tile.bodyColumns() ? op.getMaps().front()
                                              : op.getMaps().back();
      Values inputs = {
          b.fold<arith::AddIOp>(base, tile.offsetOf(0, column)), barrier,
          scalar(map),
          b.fold<arith::AddIOp>(scalar(op.getCoordinates().back()), column)};
      for (Value coordinate : llvm::reverse(op.getCoordinates().drop_back()))
        inputs.push_back(scalar(coordinate));
      emit(Instruction::CopyTensor, 0, inputs);
    }
  });
}

Lowering::Cursor Lowering::acquire(sm90::RingOp ring) {
  Cursor cursor = advance(ring);
  // A new barrier counts as having ended the phase before its first.
  emit(Instruction::MbarrierWait, 0,
       {emptyBarrier(ring, cursor.slot),
        b.with<arith::XOrIOp>(cursor.phase, 1)});
  return cursor;
}

void Lowering::emitCopyRows(sm90::CopyRowsOp op) {
  sm90::RingOp ring = sm90::ringOf(op.getRing());
  SharedTile tile = sharedTileOf(ring);
  const Distribution &layout = layouts.ops.at(op);
  ThreadTile sources = get(op.getPointers(), layout),
             kept = get(op.getKept(), layout);
  int64_t width = llvm::PowerOf2Ceil(tile.columns);
  Value ownRow = b.with<arith::DivUIOp>(ownIndex(layout), width),
        ownColumn = b.with<arith::RemUIOp>(ownIndex(layout), width);
  uint32_t spareThreads = 0;
  for (unsigned bit : llvm::seq(llvm::Log2_32(kGroupThreads)))
    spareThreads |= static_cast<uint32_t>(layout.threads[bit] == 0) << bit;
  Cursor cursor = acquire(ring);
  Value base = slotAddress(ring, cursor.slot);
  for (uint32_t reg : layout.liveRegisters(shapeOf(op.getKept()))) {
    int64_t row = layout.indexOf(reg) / width,
            column = layout.indexOf(reg) % width;
    if (column % tile.stripColumns() != 0)
      continue;
    // A thread's rows are a multiple of 8 apart, and so have the same swizzle.
    int64_t pitch = tile.pitchAt(column);
    Value offset = b.make<arith::AddIOp>(
        b.with<arith::MulIOp>(ownRow, pitch),
        b.with<arith::MulIOp>(ownColumn, tile.elementBytes));
    Value target = b.fold<arith::AddIOp>(
        b.make<arith::AddIOp>(base, swizzle(b, offset, b.i32(pitch))),
        tile.offsetOf(row, column));
    Value isOn = b.both(b.hasBits(thread, spareThreads, 0),
                        isLiveHere(shapeOf(op.getKept()), layout, reg));
    emit(Instruction::CopyChunk, 0,
         {target, sources.registers[reg],
          b.fold<arith::MulIOp>(kept.registers[reg], tile.elementBytes)},
         {}, isOn);
  }
  emit(Instruction::ArriveAfterChunks, 0, fullBarrier(ring, cursor.slot));
}

void Lowering::emitCopy(sm90::CopyBoxOp op) {
  sm90::RingOp ring = sm90::ringOf(op.getRing());
  Cursor cursor = acquire(ring);
  Value barrier = fullBarrier(ring, cursor.slot),
        base = slotAddress(ring, cursor.slot);
  auto byTma = [&] {
    copyByTma(op, base, barrier);
    return Values();
  };
  auto byElements = [&] {
    copyByElements(op, base, barrier);
    return Values();
  };
  b.choose(op.getGuard() ? scalar(op.getGuard()) : Value(), {}, byTma,
           byElements);
}

void Lowering::emitWait(sm90::WaitOp op) {
  sm90::RingOp ring = sm90::ringOf(op.getRing());
  Cursor cursor = advance(ring);
  awaitFull(ring, cursor);
  // Chunks are written as by ordinary stores, and `wgmma` reads as TMA does.
  if (ring.getGathered())
    emit(Instruction::FenceProxy, 0);
  receive(op->getResults(), slotAddress(ring, cursor.slot));
}

void Lowering::emitRelease(sm90::ReleaseOp op) {
  sm90::RingOp ring = sm90::ringOf(op.getRing());
  Value slot = current(ring).slot;
  if (op.getPrevious())
    slot = b.with<arith::SubIOp>(b.select(b.compare(Predicate::eq, slot, 0),
                                          b.i32(ring.getSlots()), slot),
                                 1);
  emit(Instruction::MbarrierArrive, 0, emptyBarrier(ring, slot), {},
       b.compare(Predicate::eq, lane, 0));
}

void Lowering::forEachPair(Value tile, const SharedTile &shared, Value base,
                           function_ref<void(uint32_t, Value)> visit) {
  auto [firstRow, firstColumn] = ownCorner();
  for (int64_t column = 0; column < shared.columns; column += 8) {
    // Rows that are a multiple of 8 apart have the same swizzle.
    int64_t pitch = shared.pitchAt(column),
            inStrip = column % shared.stripColumns();
    Value offset = b.make<arith::AddIOp>(
        b.with<arith::MulIOp>(firstRow, pitch),
        b.with<arith::MulIOp>(b.fold<arith::AddIOp>(firstColumn, inStrip),
                              shared.elementBytes));
    Value address =
        b.make<arith::AddIOp>(base, swizzle(b, offset, b.i32(pitch)));
    for (int64_t row : ownRows())
      visit(indexOf(tile, row, column),
            b.fold<arith::AddIOp>(address,
                                  shared.offsetOf(row, column - inStrip)));
  }
}

void Lowering::emitRead(sm90::ReadOp op) {
  SharedTile shared = sharedTileOf(op.getSlot());
  Distribution layout = layoutOf(op);
  ThreadTile part{layout, Values(layout.registers())};
  Type pair = b.getIntegerType(2 * bitsOf(op.getType()));
  forEachPair(
      op, shared, scalar(op.getSlot()), [&](uint32_t index, Value address) {
        Value word =
            emit(Instruction::LoadShared, bytesOf(pair), address, pair)[0];
        llvm::copy(b.unpack(word, elementOf(op)),
                   &part.registers[layout.registerOf(index)]);
      });
  // One lane releases the slot for all, and TMA then overwrites it.
  emit(Instruction::FenceProxy, 0);
  emit(Instruction::WarpSync, 0);
  define(op, part);
}

void Lowering::emitWrite(sm90::WriteOp op) {
  sm90::RingOp ring = sm90::ringOf(op.getRing());
  ThreadTile part = getMatrix(op.getValue());
  Value base = slotAddress(ring, b.i32(0)),
        barrier = b.with<arith::AddIOp>(warpgroup, kGroupBarriers);
  // A warpgroup's products read only its own rows.
  emit(Instruction::BarrierSync, kGroupThreads, barrier);
  forEachPair(op.getValue(), sharedTileOf(ring), base,
              [&](uint32_t index, Value address) {
                Value word = b.pack({part.at(index), part.at(index + 1)});
                emit(Instruction::StoreShared, bytesOf(word.getType()),
                     {address, word});
              });
  emit(Instruction::FenceProxy, 0);
  emit(Instruction::BarrierSync, kGroupThreads, barrier);
  receive(op->getResults(), base);
}

} // namespace anytile::hopper
