// A dot in a loop fetches the next round's tiles while it multiplies. A loop
// over a tile that is already in the cache fetches that of the next round or
// program.
//
// The next tile is guessed to be as far from this one as this one is from the
// last. A wrong guess only wastes the fetch.

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

constexpr int64_t kLineBytes = 64, kMostUnrolled = 16, kMostInRound = 2;

void Emitter::prefetch(llvm::Value *address, bool isNear) {
  b.CreateIntrinsic(
      llvm::Intrinsic::prefetch, address->getType(),
      {address, b.getInt32(0), b.getInt32(isNear ? 3 : 2), b.getInt32(1)});
}

void Emitter::prefetchLanes(const Buffer &buffer, const Lanes &lanes,
                            bool isNear) {
  llvm::Value *first = addressOf(buffer, lanes.at);
  for (int64_t at = 0; at < lanes.width * bytesOf(buffer.elementType);
       at += kLineBytes)
    prefetch(b.CreatePtrAdd(first, b.index(at)), isNear);
}

SmallVector<Buffer, 2> Emitter::guessNextTiles(Operation *op) {
  SmallVector<Buffer, 2> tiles;
  for (auto [load, offset] : plan.fetchesAhead.lookup(op)) {
    Buffer &tile = tiles.emplace_back(bufferOf(load));
    llvm::Value *base = b.CreatePtrToInt(tile.base, b.getInt64Ty()),
                *last = b.CreateLoad(b.getInt64Ty(), inArena(offset));
    b.CreateStore(base, inArena(offset));
    tile.base = b.pointer(b.CreateSub(b.CreateShl(base, 1), last));
  }
  return tiles;
}

void Emitter::fetchAhead(const Lanes &lanes) {
  for (const Buffer &tile : nextTiles)
    prefetchLanes(tile, lanes, /*isNear=*/false);
}

/// The matrix load, in the block of `dot`, that an operand is a form of.
static tile::LoadOp sourceOf(Value operand, tt::DotOp dot) {
  Operation *op = operand.getDefiningOp();
  while (op && op->getNumOperands() == 1 &&
         (isElementwise(op) || isa<tt::TransOp>(op)))
    op = op->getOperand(0).getDefiningOp();
  auto load = dyn_cast_or_null<tile::LoadOp>(op);
  return load && load->getBlock() == dot->getBlock() && rankOf(load) == 2 &&
                 uniformInteger(load.getBox()) != 0
             ? load
             : nullptr;
}

SmallVector<Fetch> Emitter::planFetches(tt::DotOp op) {
  SmallVector<Fetch> fetches;
  if (!isa<scf::ForOp>(op->getParentOp()))
    return fetches;
  for (Value operand : {op.getA(), op.getB()}) {
    tile::LoadOp load = sourceOf(operand, op);
    if (!load)
      continue;
    int64_t rows = shapeOf(load.getType())[0],
            rowBytes = shapeOf(load.getType())[1] * bytesOf(load.getType());
    if (rows * rowBytes > kMaxFetchedBytes)
      continue;
    llvm::AllocaInst *last = b.variable(b.getInt64Ty()),
                     *row = b.variable(b.getInt64Ty());
    llvm::Value *first = evaluate(load.getPtr(),
                                  {SmallVector<llvm::Value *>(2, b.index(0))}),
                *next = b.CreateSub(b.CreateShl(first, 1),
                                    b.CreateFreeze(b.get(last)));
    b.CreateStore(first, last);
    b.CreateStore(b.index(0), row);
    fetches.push_back(
        {b.pointer(next), scalars.at(load.getStrides()[0]), row, rows,
         static_cast<int64_t>(llvm::divideCeil(rowBytes, kLineBytes))});
  }
  return fetches;
}

SmallVector<Fetch> Emitter::fetchShare(ArrayRef<Fetch> fetches, int64_t shares,
                                       int64_t rounds) {
  SmallVector<Fetch> spread;
  for (const Fetch &fetch : fetches) {
    int64_t rows = llvm::divideCeil(fetch.rows, shares);
    llvm::Value *from = b.get(fetch.row),
                *to = b.CreateAdd(from, b.getInt64(rows));
    b.CreateStore(to, fetch.row);
    // With AVX-512 a share is more lines than the core can wait for at once.
    // With narrower vectors, the work of spreading it costs more than it saves.
    if (b.machine.hasAvx512 &&
        rows * fetch.linesInRow <= kMostInRound * rounds) {
      llvm::Value *first = b.min(from, b.index(fetch.rows - rows));
      spread.push_back({b.step(fetch.base, first, fetch.pitch), fetch.pitch,
                        nullptr, rows, fetch.linesInRow});
      continue;
    }
    auto fetchRow = [&](llvm::Value *row) {
      llvm::Value *start = b.step(fetch.base, row, fetch.pitch);
      int64_t unrolled =
          fetch.linesInRow <= kMostUnrolled ? fetch.linesInRow : 1;
      b.loop(b.index(0), b.index(fetch.linesInRow), unrolled,
             [&](llvm::Value *first) {
               for (int64_t line : llvm::seq(unrolled))
                 prefetch(b.step(start, b.CreateAdd(first, b.index(line)),
                                 b.index(kLineBytes)),
                          /*isNear=*/false);
             });
    };
    b.loop(from, b.min(to, b.index(fetch.rows)), 1, fetchRow);
  }
  return spread;
}

void Emitter::fetchRound(const Fetch &share, llvm::Value *round,
                         int64_t rounds) {
  int64_t lines = share.rows * share.linesInRow,
          each = llvm::divideCeil(lines, rounds);
  llvm::Value *first = b.CreateMul(round, b.index(each)),
              *inRow = b.index(share.linesInRow);
  for (int64_t next : llvm::seq(each)) {
    llvm::Value *line =
        b.min(b.CreateAdd(first, b.index(next)), b.index(lines - 1));
    llvm::Value *start =
        b.step(share.base, b.CreateUDiv(line, inRow), share.pitch);
    prefetch(b.step(start, b.CreateURem(line, inRow), b.index(kLineBytes)),
             /*isNear=*/false);
  }
}

} // namespace anytile::cpu
