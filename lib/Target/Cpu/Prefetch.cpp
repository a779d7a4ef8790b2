// A dot in a loop fetches the next round's tiles while it multiplies.
//
// The next tile is guessed to be as far from this one as this one is from the
// last. A wrong guess only wastes the fetch.

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

constexpr int64_t kLineBytes = 64;
/// More would push the tiles in use out of the second-level cache.
constexpr int64_t kMaxFetchedBytes = int64_t{128} << 10;

void Emitter::prefetch(Code address, bool isNear) {
  b.CreateIntrinsic(
      llvm::Intrinsic::prefetch, address->getType(),
      {address, b.getInt32(0), b.getInt32(isNear ? 3 : 2), b.getInt32(1)});
}

/// The matrix load, in the block of `dot`, that an operand is a form of.
static tile::LoadOp sourceOf(Value operand, tt::DotOp dot) {
  Operation *op = operand.getDefiningOp();
  while (op && op->getNumOperands() == 1 &&
         (isLanewise(op) || isa<tt::TransOp>(op)))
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
                     *line = b.variable(b.getInt64Ty());
    Code first = evaluate(load.getPtr(), {Codes(2, b.index(0))}),
         next = b.CreateSub(b.CreateShl(first, 1), b.CreateFreeze(b.get(last)));
    b.CreateStore(first, last);
    b.CreateStore(b.index(0), line);
    int64_t linesInRow = llvm::divideCeil(rowBytes, kLineBytes);
    fetches.push_back({b.pointer(next), scalars.at(load.getStrides()[0]), line,
                       linesInRow, rows * linesInRow});
  }
  return fetches;
}

void Emitter::fetchShare(ArrayRef<Fetch> fetches, int64_t shares) {
  for (const Fetch &fetch : fetches) {
    Code from = b.get(fetch.line),
         to = b.min(b.CreateAdd(from, b.getInt64(llvm::divideCeil(fetch.lines,
                                                                  shares))),
                    b.index(fetch.lines));
    b.loop(from, to, 1, [&](Code line) {
      Code inRow = b.index(fetch.linesInRow),
           row = b.step(fetch.base, b.CreateUDiv(line, inRow), fetch.pitch);
      prefetch(b.step(row, b.CreateURem(line, inRow), b.index(kLineBytes)),
               /*isNear=*/false);
    });
    b.CreateStore(to, fetch.line);
  }
}

} // namespace anytile::cpu
