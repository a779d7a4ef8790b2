// Ops that move elements and always fill a buffer.

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

void Emitter::emitTranspose(tt::TransOp op) {
  Shape shape(shapeOf(op.getSrc()));
  unsigned along = innerAxis(shape),
           across = op.getOrder()[innerAxis(shapeOf(op.getType()))];
  Buffer from = bufferOf(op.getSrc()), to = ownBuffer(op);
  // The result's buffer, with its axes in the order of the source's.
  for (auto [axis, stride] :
       llvm::zip(op.getOrder(), SmallVector<llvm::Value *>(to.strides)))
    to.strides[axis] = stride;
  int64_t height = shape[across], length = shape[along];
  unsigned size = std::min<int64_t>(
      vectorWidth(), llvm::bit_floor<uint64_t>(std::min(height, length)));
  shape[across] = 1;
  forEachLine(shape, along, [&](const Lanes &line) {
    b.loop(b.index(0), b.index(height), size, [&](llvm::Value *top) {
      b.loop(b.index(0), b.index(length), size, [&](llvm::Value *left) {
        // The last square on an axis overlaps the one before it.
        Lanes corner = line.with(across, b.min(top, b.index(height - size)))
                           .with(along, b.min(left, b.index(length - size)))
                           .narrowed(size);
        auto moved = [&](unsigned axis, int64_t by) {
          return corner.with(axis, b.CreateAdd(corner.at[axis], b.index(by)));
        };
        SmallVector<llvm::Value *> rows;
        for (unsigned row : llvm::seq(size))
          rows.push_back(read(from, moved(across, row)));
        corner.axis = across;
        for (auto [column, values] : llvm::enumerate(b.transposeSquare(rows)))
          write(to, moved(along, static_cast<int64_t>(column)), values);
      });
    });
  });
}

void Emitter::emitJoin(tt::JoinOp op) {
  Buffer pairs = ownBuffer(op);
  forEachVector(shapeOf(op.getLhs()), vectorWidth(), [&](const Lanes &lanes) {
    SmallVector<llvm::Value *> halves = evaluateAll(op->getOperands(), lanes);
    store(addressOf(pairs, lanes.at), b.interleave(halves[0], halves[1]));
  });
}

void Emitter::emitInsert(tile::InsertOp op) {
  copy(op.getDest(), plan.offsets.at(op));
  forEachVector(shapeOf(op.getPart()), vectorWidth(), [&](const Lanes &lanes) {
    write(ownBuffer(op), through(Window(op), lanes),
          evaluate(op.getPart(), lanes));
  });
}

void Emitter::emitSort(tile::SortOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  copy(op.getSrc(), plan.offsets.at(op));
  b.call(kSortSymbol, b.getVoidTy(),
         {ownBuffer(op).base, b.index(countElements(shape.drop_back())),
          b.index(shape.back()), b.index(bytesOf(op.getType()))});
}

void Emitter::emitHistogram(tt::HistogramOp op) {
  define(op, vectorWidth(), [&](const Lanes &lanes) {
    return llvm::Constant::getNullValue(b.typeOf(op.getType(), lanes.width));
  });
  Buffer bins = ownBuffer(op);
  forEachVector(shapeOf(op.getSrc()), 1, [&](const Lanes &element) {
    Lanes bin{{b.CreateZExt(evaluate(op.getSrc(), element), b.getInt64Ty())}};
    llvm::Value *counts =
        b.CreateICmpULT(bin.at[0], b.index(shapeOf(op.getType())[0]));
    b.branch(op.getMask() ? b.CreateAnd(counts, evaluate(op.getMask(), element))
                          : counts,
             [&] {
               llvm::Value *count = read(bins, bin);
               write(bins, bin, b.CreateAdd(count, b.integer(count, 1)));
             });
  });
}

} // namespace anytile::cpu
