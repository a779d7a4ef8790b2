// Hopper's side of the thread-level lowering. It decides nothing.

#pragma once

#include "Simt/Lowering.h"
#include "Target/Hopper/Layouts.h"
#include "Target/Hopper/Queries.h"
#include "Target/Hopper/Schedule.h"

namespace anytile::hopper {

using simt::Distribution;
using simt::ThreadTile;
using simt::Values;
using sm90::Instruction;

/// Named barriers. Each warpgroup has one of the last two kinds.
constexpr int64_t kBlockBarrier = 0, kConsumerBarrier = 1, kTurnBarriers = 2,
                  kGroupBarriers = 8;

class Lowering : simt::Lowering {
public:
  Lowering(simt::ThreadBuilder &b, const Schedule &schedule,
           const Fragments &fragments, const simt::Layouts &layouts)
      : simt::Lowering(b, "Hopper", fragments.geometry(), layouts), b(b),
        schedule(schedule), fragments(fragments) {
    pairsHalves = true;
  }

  /// Emits the function where the builder stands.
  LogicalResult run(tt::FuncOp kernel);

private:
  // Lowering.cpp
  Type storageOf(Type type) override;
  Value programId(unsigned axis) override {
    return read(Instruction::BlockId, axis);
  }
  Value programCount(unsigned axis) override {
    return read(Instruction::GridSize, axis);
  }
  Value emitScalar(Operation *op, ArrayRef<Value> operands) override;
  void emitBarrier() override;
  Value shuffleWord(Value word, Value lane) override;
  Value shuffleWordXor(Value word, uint32_t mask) override;
  Value sharedMemory(uint32_t bytes) override;
  bool emitTargetOp(Operation *op) override;

  /// One PTX instruction. A null predicate always holds.
  Values emit(Instruction kind, int64_t immediate, ValueRange inputs = {},
              TypeRange outputs = {}, Value predicate = {});
  /// One that gives an i32.
  Value read(Instruction kind, int64_t immediate, ValueRange inputs = {});
  void emitTurn(bool takes);
  void emitPartialSums(sm90::PartialSumsOp op);
  /// Rounds two f32 at a time to 16 bits. False if the op is not of that kind.
  bool emitNarrowing(arith::TruncFOp op);

  /// In a tile that has all the rows, this thread's first row and column.
  std::pair<Value, Value> ownCorner();
  /// The rows that a thread holds, counted from its first.
  SmallVector<int64_t> ownRows() const;
  /// The index of the element that lies so far from a thread's first.
  static uint32_t indexOf(Value tile, int64_t row, int64_t column) {
    return row * llvm::PowerOf2Ceil(shapeOf(tile)[1]) + column;
  }
  ThreadTile getMatrix(Value tile) {
    return get(tile, fragments.ofMatrix(shapeOf(tile)[1]));
  }

  // Rings.cpp
  /// Private words: the slot that this thread last took, and its phase.
  struct Cursor {
    Value slot;
    Value phase;
  };
  void setUpRings(tt::FuncOp kernel, ValueRange maps);
  void zeroTails(sm90::RingOp ring);
  Cursor current(sm90::RingOp ring);
  Cursor advance(sm90::RingOp ring);
  Value slotAddress(sm90::RingOp ring, Value slot);
  Value fullBarrier(sm90::RingOp ring, Value slot);
  Value emptyBarrier(sm90::RingOp ring, Value slot);
  void awaitFull(sm90::RingOp ring, Cursor cursor);
  void copyByTma(sm90::CopyBoxOp op, Value base, Value barrier);
  void copyByElements(sm90::CopyBoxOp op, Value base, Value barrier);
  /// Waits until the next slot is free.
  Cursor acquire(sm90::RingOp ring);
  void emitCopy(sm90::CopyBoxOp op);
  void emitCopyRows(sm90::CopyRowsOp op);
  void emitWait(sm90::WaitOp op);
  void emitRelease(sm90::ReleaseOp op);
  /// Visits each pair of neighbours that this thread has of a tile in a slot.
  void forEachPair(Value tile, const SharedTile &shared, Value base,
                   function_ref<void(uint32_t index, Value address)> visit);
  void emitRead(sm90::ReadOp op);
  void emitWrite(sm90::WriteOp op);

  // Products.cpp
  Values descriptorsOf(Value slot, Value base, bool sumsAlongRows,
                       int64_t first);
  Values leftOperandOf(sm90::MmaOp op, int64_t slab);
  void emitProduct(sm90::MmaOp op);
  /// Passes the registers of some tiles through an instruction.
  void emitPinned(Instruction kind, int64_t immediate, ValueRange tiles,
                  ValueRange results);

  // Stores.cpp
  Value readIf(Value condition, Value address, Value other,
               bool isVolatile) override;
  /// False if no thread holds a pair of neighbours.
  bool emitLoadInPairs(tt::LoadOp op);
  Pending accessesOf(Operation *op) override;
  void writeIf(Value condition, Value address, Value element) override;
  /// Neighbouring lanes swap halves of their words. See `storeWideRow`.
  /// PTX has no register of one byte.
  Value toWord(Value element);
  Values exchange(ArrayRef<Value> words, int64_t laneBit);
  void storeWideRow(sm90::StoreBoxOp op, const ThreadTile &part, int64_t row,
                    Value start, Value isOn);
  /// Gives each of four lanes eight of 32 columns.
  Values gatherChunk(const ThreadTile &part, uint32_t index);
  void emitStoreInChunks(tt::StoreOp op);
  void emitStoreBox(sm90::StoreBoxOp op);

  simt::ThreadBuilder &b;
  const Schedule &schedule;
  const Fragments &fragments;
  Operation *currentOp = nullptr;
  Value lane;
  /// The same in all lanes, in a way that ptxas can see.
  Value warp;
  Value warpgroup;
  Value sharedBase;
  /// The addresses of each ring's cursor.
  DenseMap<Operation *, Cursor> cursors;
};

} // namespace anytile::hopper
