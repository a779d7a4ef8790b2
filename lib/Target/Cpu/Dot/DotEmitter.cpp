#include "Target/Cpu/Dot/DotEmitter.h"

namespace anytile::cpu {

DotEmitter::DotEmitter(Emitter &emitter, tt::DotOp op)
    : e(emitter), b(emitter.b), op(op),
      layout(emitter.plan.dots.find(op)->second), plan(layout.plan),
      kernel(*plan.kernel), rows(shapeOf(op.getA()).take_back(2)[0]),
      columns(shapeOf(op.getType()).back()), depth(shapeOf(op.getA()).back()),
      batch{SmallVector<llvm::Value *>(rankOf(op), b.index(0)), rankOf(op) - 1},
      rounds(b.index(1)) {}

Lanes DotEmitter::across(llvm::Value *row, llvm::Value *column) const {
  return batch.with(batch.axis - 1, row).with(batch.axis, column);
}

Lanes DotEmitter::down(llvm::Value *row, llvm::Value *column) const {
  return {across(row, column).at, batch.axis - 1};
}

llvm::Value *DotEmitter::padded(llvm::Value *values, int64_t width,
                                llvm::Value *fill) {
  int64_t count = widthOf(values);
  if (count == width)
    return values;
  if (!fill)
    fill = llvm::Constant::getNullValue(values->getType()->getScalarType());
  return b.shuffle(values, fill, width,
                   [&](int64_t lane) { return std::min(lane, count); });
}

void DotEmitter::forEachPiece(
    int64_t extent, int64_t size, llvm::Value *first, llvm::Value *end,
    function_ref<void(llvm::Value *, int64_t)> visit) {
  llvm::Value *whole = b.index(extent / size);
  llvm::Value *hasRest = b.CreateICmpSGT(end, whole);
  if (extent >= size)
    b.loop(first, b.CreateSelect(hasRest, whole, end), 1,
           [&](llvm::Value *piece) {
             visit(b.CreateMul(piece, b.index(size)), size);
           });
  if (int64_t rest = extent % size)
    b.branch(hasRest, [&] { visit(b.index(extent - rest), rest); });
}

void DotEmitter::forEachPiece(
    int64_t extent, int64_t size,
    function_ref<void(llvm::Value *, int64_t)> visit) {
  forEachPiece(extent, size, b.index(0),
               b.index(llvm::divideCeilSigned(extent, size)), visit);
}

llvm::Value *DotEmitter::emptySum() {
  llvm::Type *type = b.typeOf(op.getType(), plan.lanes);
  return type->isFPOrFPVectorTy() ? llvm::ConstantFP::getNegativeZero(type)
                                  : llvm::Constant::getNullValue(type);
}

llvm::Value *DotEmitter::addSums(llvm::Value *x, llvm::Value *y) {
  return x->getType()->isFPOrFPVectorTy() ? b.CreateFAdd(x, y)
                                          : b.CreateAdd(x, y);
}

void DotEmitter::emit() {
  if (plan.isDeferred()) {
    llvm::Value *round = get(cell(Progress::Rounds)),
                *next = b.CreateAdd(round, b.index(1));
    record(layout.left, round);
    record(layout.right, round);
    b.CreateStore(next, cell(Progress::Rounds));
    b.branch(b.CreateICmpEQ(next, b.index(plan.rounds)),
             [&] { callMultiplyChunk(); });
    return;
  }
  Shape batches(shapeOf(op.getType()));
  batches[batch.axis - 1] = 1;
  fetches = e.planFetches(op);
  slot = inScratch(layout.packedRight);
  e.forEachLine(batches, batch.axis, [&](const Lanes &line) {
    batch = line;
    if (plan.takesInnerProducts) {
      packLeft(packedLeftAt(inScratch(layout.packedLeft)), b.index(0),
               b.index(rows));
      return multiplyPanels(b.index(0), b.index(plan.panels));
    }
    llvm::Value *exponent =
        plan.packsRight ? packRight(b.index(0), countRightParts()) : nullptr;
    llvm::Value *blocks = countLiveBlocks();
    multiplyBlocks(b.index(0), blocks, exponent);
    passOnAddend(blocks);
  });
}

} // namespace anytile::cpu
