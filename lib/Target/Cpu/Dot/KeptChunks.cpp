// Keeps the packed chunks of a right operand for a thread's next programs.
//
// Programs that go down one column of a matmul's tiles all read the same
// weights. Chunk `i` of a loop is packed into slot `i`, beside the records that
// it came from. Equal records mean equal values, unless this thread has since
// written to that memory, or may have learnt that another did. Then it forgets
// every chunk, as it does between launches.

#include "Target/Cpu/Dot/DotEmitter.h"

namespace anytile::cpu {

/// After so many programs that could reuse nothing, later chunks share one
/// room, which stays in the cache.
constexpr int64_t kMaxMisses = 3;

llvm::Value *DotEmitter::slotAt(llvm::Value *number) {
  return b.step(e.inArena(layout.kept + kLineBytes), number,
                b.index(layout.slotBytes()));
}

void DotEmitter::forgetAllChunks() {
  b.loop(b.index(0), b.index(layout.slots), 1, [&](llvm::Value *number) {
    b.CreateStore(b.index(0), cell(slotAt(number), Slot::Rounds));
  });
  b.CreateStore(b.index(INT64_MAX), cell(Kept::Begin));
  b.CreateStore(b.index(INT64_MIN), cell(Kept::End));
}

void DotEmitter::startProgram() {
  llvm::Value *isKept = b.CreateLoad(
      b.getInt8Ty(),
      b.CreatePtrAdd(e.program, b.index(offsetof(ProgramState, isArenaKept))));
  b.branch(b.CreateIsNull(isKept), [&] {
    forgetAllChunks();
    b.CreateStore(b.index(0), cell(Kept::Misses));
  });
}

void DotEmitter::forgetChunks(llvm::Value *begin, llvm::Value *end) {
  b.branch(b.CreateAnd(b.CreateICmpSLT(begin, get(cell(Kept::End))),
                       b.CreateICmpSLT(get(cell(Kept::Begin)), end)),
           [&] { forgetAllChunks(); });
}

llvm::Value *DotEmitter::holdsThisChunk(llvm::Value *candidate) {
  auto compareCell = [&](llvm::Value *offset,
                         const SmallVector<llvm::Value *> &same) {
    llvm::Value *kept = b.CreatePtrAdd(candidate, b.index(kLineBytes));
    llvm::Value *isEqual = b.CreateICmpEQ(
        get(b.CreatePtrAdd(kept, offset)),
        get(b.CreatePtrAdd(recordOf(layout.right, b.index(0)), offset)));
    return SmallVector<llvm::Value *>{b.CreateAnd(same[0], isEqual)};
  };
  auto compareRecords = [&] {
    return b.loop(b.index(0),
                  b.CreateMul(rounds, b.index(layout.right.recordBytes)),
                  kCellBytes, {b.getTrue()}, compareCell);
  };
  return b.choose(b.CreateICmpEQ(get(cell(candidate, Slot::Rounds)), rounds),
                  compareRecords,
                  [&] { return SmallVector<llvm::Value *>{b.getFalse()}; })[0];
}

void DotEmitter::packChunk(llvm::Value *target) {
  b.CreateStore(rounds, cell(target, Slot::Rounds));
  b.CreateStore(b.index(SmallestFactor::kNoExponent),
                cell(target, Slot::Exponent));
  b.CreateMemCpy(b.CreatePtrAdd(target, b.index(kLineBytes)), llvm::Align(),
                 recordOf(layout.right, b.index(0)), llvm::Align(),
                 b.CreateMul(rounds, b.index(layout.right.recordBytes)));
  share(countRightParts(), [&](llvm::Value *first, llvm::Value *end) {
    if (llvm::Value *exponent = packRight(first, end))
      b.CreateAtomicRMW(llvm::AtomicRMWInst::Min, cell(slot, Slot::Exponent),
                        exponent, llvm::Align(kCellBytes),
                        llvm::AtomicOrdering::Monotonic);
  });
}

void DotEmitter::provideChunk() {
  llvm::Value *target = inScratch(layout.packedRight), *isFound = b.getFalse();
  llvm::Value *chunk = get(cell(Progress::Chunk));
  if (layout.slots > 0) {
    llvm::Value *misses = get(cell(Kept::Misses)),
                *isFirst = b.CreateIsNull(chunk);
    llvm::Value *keeps = b.CreateAnd(
        {b.CreateIsNotNull(get(cell(Progress::IsInPlace))),
         b.CreateICmpSLT(chunk, b.index(layout.slots)),
         b.CreateOr(isFirst, b.CreateICmpSLT(misses, b.index(kMaxMisses)))});
    target = b.CreateSelect(keeps, slotAt(chunk), target);
    isFound = b.CreateAnd(keeps, b.CreateFreeze(holdsThisChunk(target)));
    llvm::Value *counted =
        b.CreateSelect(isFound, b.index(0), b.CreateAdd(misses, b.index(1)));
    b.CreateStore(b.CreateSelect(isFirst, counted, misses), cell(Kept::Misses));
  }
  b.CreateStore(target, cell(Progress::Slot));
  b.branch(b.CreateNot(isFound), [&] { packChunk(target); });

  Value matrix = layout.right.matrix;
  if (!matrix)
    return;
  // The next chunk is guessed to follow this one: in the slots, or in memory.
  auto expect = [&](llvm::Value *base, llvm::Value *pitch) {
    b.CreateStore(base, cell(Progress::NextBase));
    b.CreateStore(pitch, cell(Progress::NextPitch));
  };
  int64_t height = shapeOf(matrix)[0];
  auto inSlots = [&] {
    llvm::Value *next =
        b.CreateURem(b.CreateAdd(chunk, b.index(1)), b.index(layout.slots));
    next = b.CreateSelect(b.CreateIsNull(get(cell(slotAt(next), Slot::Rounds))),
                          b.index(0), next);
    expect(
        b.CreatePtrAdd(slotAt(next), b.index(layout.slotHeaderBytes())),
        b.index(kLineBytes *
                chunkFetch(matrix, layout.right.isTurned, height).linesInRow));
  };
  auto inMemory = [&] {
    Buffer last =
        recordedBuffer(layout.right, matrix, b.CreateSub(rounds, b.index(1)));
    expect(
        layout.right.isTurned
            ? b.CreatePtrAdd(last.base, b.index(bytesOfTile(matrix) / height))
            : b.step(last.base, b.index(height), last.strides[0]),
        last.strides[0]);
  };
  b.branch(isFound, inSlots, inMemory);
}

} // namespace anytile::cpu
