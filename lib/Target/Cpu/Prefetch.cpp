// A dot in a loop fetches the next round's tiles while it multiplies. A loop
// over a tile that is already in the cache fetches that of the next round or
// program.
//
// The next tile is guessed to be as far from this one as this one is from the
// last. A wrong guess only wastes the fetch.

#include "Target/Cpu/Emitter.h"

#include <numeric>

namespace anytile::cpu {

/// The lines that one place in a loop may fetch.
constexpr int64_t kMostInShare = 32;
constexpr int64_t kMaxListedRows = 256;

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

/// A burst of fetches would stall, so a later dot takes them where there is
/// one.
void Emitter::emitPrefetch(tile::PrefetchOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getPtr());
  unsigned axis = innerAxis(shape);
  int64_t bytes = shape[axis] * bytesOf(pointeeOf(elementOf(op.getPtr())));
  // A run that is not whole lines seldom starts one.
  int64_t lines = bytes / kLineBytes + (bytes % kLineBytes != 0 ? 2 : 0);
  Operation *dot = op->getParentOp()->getNextNode();
  while (dot && (!plan.dots.contains(dot) || rowsToFetch.contains(dot) ||
                 plan.dots.find(dot)->second.plan.isDeferred()))
    dot = dot->getNextNode();
  if (dot && shape.size() == 2 && shape[0] <= kMaxListedRows && axis == 1) {
    llvm::Value *list = b.stackRoom(shape[0] * kCellBytes);
    rowsToFetch[dot] = {list, b.index(kCellBytes), shape[0], lines,
                        /*isListed=*/true};
    return forEachLine(shape, axis, [&](const Lanes &line) {
      b.CreateStore(evaluate(op.getPtr(), line),
                    b.step(list, line.at[0], b.index(kCellBytes)));
    });
  }
  forEachLine(shape, axis, [&](const Lanes &line) {
    llvm::Value *first = b.pointer(evaluate(op.getPtr(), line));
    b.loop(b.index(0), b.index(lines), 1, [&](llvm::Value *number) {
      prefetch(b.step(first, number, b.index(kLineBytes)), /*isNear=*/false);
    });
  });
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
  if (rowsToFetch.contains(op))
    fetches.push_back(rowsToFetch.at(op));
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
    llvm::AllocaInst *last = b.variable(b.getInt64Ty());
    llvm::Value *first = evaluate(load.getPtr(),
                                  {SmallVector<llvm::Value *>(2, b.index(0))}),
                *next = b.CreateSub(b.CreateShl(first, 1),
                                    b.CreateFreeze(b.get(last)));
    b.CreateStore(first, last);
    fetches.push_back(
        {b.pointer(next), scalars.at(load.getStrides()[0]), rows,
         static_cast<int64_t>(llvm::divideCeil(rowBytes, kLineBytes))});
  }
  return fetches;
}

void Emitter::fetchShare(const Fetch &fetch, llvm::Value *share,
                         int64_t shares) {
  int64_t lines = fetch.rows * fetch.linesInRow,
          each = std::min(llvm::divideCeilSigned(lines, shares), kMostInShare);
  // The lines of a run are neighbours, so one address serves them all.
  int64_t run = std::gcd<int64_t, int64_t>(llvm::bit_floor<uint64_t>(each),
                                           fetch.linesInRow),
          runs = llvm::divideCeilSigned(each, run);
  llvm::Value *inRow = b.index(fetch.linesInRow / run);
  for (int64_t next : llvm::seq(runs)) {
    llvm::Value *number = b.min(b.step(b.index(next), share, b.index(runs)),
                                b.index(lines / run - 1));
    llvm::Value *row =
        b.step(fetch.base, b.CreateUDiv(number, inRow), fetch.pitch);
    if (fetch.isListed)
      row = b.CreateFreeze(b.CreateLoad(b.getPtrTy(), row));
    llvm::Value *first =
        b.step(row, b.CreateURem(number, inRow), b.index(run * kLineBytes));
    for (int64_t line : llvm::seq(run))
      prefetch(b.CreatePtrAdd(first, b.index(line * kLineBytes)),
               /*isNear=*/false);
  }
}

} // namespace anytile::cpu
