// A deferred dot: each round of its loop records the operands, and a chunk of
// rounds is multiplied at once.
//
// A tile that is read where it lies costs only its address. Any other is
// copied. The chunk is multiplied by functions that need nothing but the arena,
// so idle threads can take parts of it.

#include "Target/Cpu/Dot/DotEmitter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace anytile::cpu {

/// Fewer products than this are over before another thread could start.
constexpr int64_t kLeastSharedProducts = 1 << 16;

llvm::Value *DotEmitter::recordOf(const OperandSources &operand,
                                  llvm::Value *round) {
  return b.step(inScratch(operand.records), round,
                b.index(operand.recordBytes));
}

void DotEmitter::record(const OperandSources &operand, llvm::Value *round) {
  llvm::Value *cells = recordOf(operand, round);
  for (const auto &source : operand.sources) {
    Value value = source.value;
    if (!isTile(value)) {
      llvm::Value *bits = b.CreateBitCast(e.scalars.at(value),
                                          b.getIntNTy(bitsOf(value.getType())));
      b.CreateStore(b.CreateZExt(bits, b.getInt64Ty()),
                    cell(cells, source.cell));
      continue;
    }
    Buffer buffer = e.bufferOf(value);
    bool isWatched = &operand == &layout.right && layout.slots > 0;
    auto noteRange = [&] {
      auto load = value.getDefiningOp<tile::LoadOp>();
      b.CreateStore(
          b.min(get(cell(Kept::Begin)), e.scalars.at(load.getBegin())),
          cell(Kept::Begin));
      b.CreateStore(b.max(get(cell(Kept::End)), e.scalars.at(load.getEnd())),
                    cell(Kept::End));
    };
    auto inPlace = [&] {
      if (isWatched)
        noteRange();
      return SmallVector<llvm::Value *>{buffer.base};
    };
    auto inArena = [&] {
      if (isWatched)
        b.CreateStore(b.index(0), cell(Progress::IsInPlace));
      Buffer copy = e.ownBuffer(value);
      if (source.copies) {
        copy.base = b.step(inScratch(*source.copies), round,
                           b.index(bytesOfTile(value)));
        e.copy(e.ownBuffer(value), copy, shapeOf(value));
      }
      return SmallVector<llvm::Value *>{copy.base};
    };
    llvm::Value *isInPlace =
        e.plan.borrowed.contains(value)
            ? b.CreateICmpNE(buffer.base, e.ownBuffer(value).base)
            : b.getFalse();
    b.CreateStore(b.choose(isInPlace, inPlace, inArena)[0],
                  cell(cells, source.cell));
    for (unsigned axis : llvm::seq(innerAxis(shapeOf(value))))
      b.CreateStore(buffer.strides[axis], cell(cells, source.cell + 1 + axis));
  }
}

Buffer DotEmitter::recordedBuffer(const OperandSources &operand, Value tile,
                                  llvm::Value *round) {
  const auto *source = llvm::find_if(
      operand.sources, [&](const auto &other) { return other.value == tile; });
  llvm::Value *cells = cell(recordOf(operand, round), source->cell);
  Buffer buffer = e.ownBuffer(tile);
  buffer.base = b.CreateLoad(b.getPtrTy(), cells);
  if (e.plan.borrowed.contains(tile))
    for (unsigned axis : llvm::seq(innerAxis(shapeOf(tile))))
      buffer.strides[axis] = get(cell(cells, 1 + axis));
  return buffer;
}

void DotEmitter::replay(const OperandSources &operand, llvm::Value *round,
                        function_ref<void()> visit) {
  if (!plan.isDeferred())
    return visit();
  SmallVector<std::pair<Value, llvm::Value *>> hidden;
  for (const auto &source : operand.sources) {
    Value value = source.value;
    if (isTile(value)) {
      e.replayed.try_emplace(value, recordedBuffer(operand, value, round));
      continue;
    }
    llvm::Value *bits =
        b.CreateTrunc(get(cell(recordOf(operand, round), source.cell)),
                      b.getIntNTy(bitsOf(value.getType())));
    hidden.emplace_back(
        value, std::exchange(e.scalars[value],
                             b.CreateBitCast(bits, b.typeOf(value.getType()))));
  }
  visit();
  e.replayed.clear();
  for (auto [value, scalar] : hidden)
    e.scalars[value] = scalar;
}

llvm::Function *DotEmitter::outline(ArrayRef<llvm::Type *> others,
                                    function_ref<void(llvm::Function *)> fill) {
  SmallVector<llvm::Type *> parameters = {b.getPtrTy()};
  llvm::append_range(parameters, others);
  llvm::IRBuilderBase::InsertPointGuard guard(b);
  llvm::Function *function =
      b.startFunction(b.getVoidTy(), parameters, /*symbol=*/"");
  llvm::SaveAndRestore<llvm::Value *> arena(e.arena, function->getArg(0));
  llvm::SaveAndRestore<llvm::Value *> count(rounds,
                                            get(cell(Progress::Rounds)));
  llvm::SaveAndRestore<llvm::Value *> chunk(
      slot, b.CreateLoad(b.getPtrTy(), cell(Progress::Slot)));
  fill(function);
  b.CreateRetVoid();
  return function;
}

void DotEmitter::share(llvm::Value *parts,
                       function_ref<void(llvm::Value *, llvm::Value *)> visit) {
  llvm::Function *function =
      outline({b.getInt64Ty(), b.getInt64Ty()}, [&](llvm::Function *outlined) {
        visit(outlined->getArg(1), outlined->getArg(2));
      });
  auto withHelp = [&] {
    llvm::Value *offer = b.CreateLoad(
        b.getPtrTy(),
        b.CreatePtrAdd(e.program, b.index(offsetof(ProgramState, share))));
    llvm::Type *pointer = b.getPtrTy();
    b.CreateCall(
        llvm::FunctionType::get(
            b.getVoidTy(), {pointer, pointer, pointer, b.getInt64Ty()}, false),
        offer, {e.program, function, e.arena, parts});
  };
  llvm::Value *products = b.CreateMul(rounds, b.index(rows * columns * depth));
  b.branch(b.CreateICmpSGE(products, b.index(kLeastSharedProducts)), withHelp,
           [&] { b.CreateCall(function, {e.arena, b.index(0), parts}); });
}

Fetch DotEmitter::chunkFetch(Value matrix, bool isAlongDepth, int64_t count) {
  int64_t height = shapeOf(matrix)[0], bytes = bytesOfTile(matrix) / height;
  return {.rows = isAlongDepth ? count : plan.rounds * height,
          .linesInRow = llvm::divideCeilSigned(
              isAlongDepth ? plan.rounds * bytes : bytes, kLineBytes)};
}

void DotEmitter::multiplyChunk() {
  if (plan.takesInnerProducts) {
    packLeft(packedLeftAt(inScratch(layout.packedLeft)), b.index(0),
             b.index(rows));
    return share(b.index(plan.panels),
                 [&](llvm::Value *first, llvm::Value *end) {
                   multiplyPanels(first, end);
                 });
  }
  provideChunk();
  share(countLiveBlocks(), [&](llvm::Value *first, llvm::Value *end) {
    if (Value matrix = layout.right.matrix) {
      Fetch &next = fetches.emplace_back(
          chunkFetch(matrix, layout.right.isTurned, shapeOf(matrix)[0]));
      next.base = b.CreateLoad(b.getPtrTy(), cell(Progress::NextBase));
      next.pitch = get(cell(Progress::NextPitch));
    }
    multiplyBlocks(first, end, get(cell(slot, Slot::Exponent)));
  });
}

void DotEmitter::callMultiplyChunk() {
  if (!e.chunkFunctions.contains(op))
    e.chunkFunctions[op] = outline(b.getPtrTy(), [&](llvm::Function *function) {
      llvm::SaveAndRestore<llvm::Value *> state(e.program, function->getArg(1));
      multiplyChunk();
      b.CreateStore(b.index(0), cell(Progress::Rounds));
      b.CreateStore(b.index(1), cell(Progress::IsInPlace));
      b.CreateStore(b.CreateAdd(get(cell(Progress::Chunk)), b.index(1)),
                    cell(Progress::Chunk));
    });
  b.CreateCall(e.chunkFunctions.at(op), {e.arena, e.program});
}

void DotEmitter::startLoop() {
  b.CreateStore(b.index(0), cell(Progress::Rounds));
  b.CreateStore(b.index(0), cell(Progress::Chunk));
  b.CreateStore(b.index(1), cell(Progress::IsInPlace));
}

void DotEmitter::finishLoop() {
  b.branch(b.CreateIsNotNull(get(cell(Progress::Rounds))),
           [&] { callMultiplyChunk(); });
}

} // namespace anytile::cpu
