#include "Target/Hopper/Layouts.h"

#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

namespace anytile::hopper {

using simt::Distribution;

simt::Geometry Fragments::geometry() const {
  return {kWarpSize,
          static_cast<unsigned>(kGroupWarps * llvm::PowerOf2Ceil(warpgroups))};
}

int64_t Fragments::slabs() const { return rows / kMmaRows / warpgroups; }

Distribution Fragments::ofMatrix(int64_t columns) const {
  auto row = static_cast<uint32_t>(llvm::PowerOf2Ceil(columns));
  Distribution layout{simt::sizeOf({rows, columns}),
                      {2, 4, row, 2 * row, 4 * row, 16 * row, 32 * row}};
  if (columns < 8)
    layout.threads[0] = layout.threads[1] = 0;
  for (int64_t group = 1; group < warpgroups; group *= 2)
    layout.threads.push_back(group * slabs() * kMmaRows * row);
  return layout;
}

Distribution Fragments::ofChunks(const SharedTile &tile) const {
  Shape shape = {tile.rows, tile.columns};
  auto row = static_cast<uint32_t>(llvm::PowerOf2Ceil(shape[1]));
  Distribution layout = Distribution::copies(simt::sizeOf(shape), geometry());
  uint32_t bit = kChunkBytes / tile.elementBytes;
  for (uint32_t &supplied : MutableArrayRef(layout.threads)
                                .take_front(llvm::Log2_32(kGroupThreads))) {
    if (bit == std::min<int64_t>(row, tile.stripColumns()))
      bit = row;
    supplied = bit < layout.size ? bit : 0;
    bit *= 2;
  }
  return layout;
}

LogicalResult Fragments::anchor(Operation *op,
                                std::optional<Distribution> &layout) {
  if (isa<sm90::MmaOp, sm90::ReadOp, sm90::MmaWaitOp, sm90::EndBlockOp,
          sm90::PartialSumsOp>(op) &&
      op->getNumResults() > 0)
    layout = ofMatrix(shapeOf(op->getResult(0))[1]);
  if (auto copy = dyn_cast<sm90::CopyRowsOp>(op))
    layout = ofChunks(sharedTileOf(copy.getRing()));
  if (isa<sm90::StoreBoxOp>(op) || op->hasAttr(kInChunks))
    layout = ofMatrix(shapeOf(op->getOperand(0))[1]);
  return success();
}

std::optional<Distribution> Fragments::forOperand(OpOperand &use,
                                                  const Distribution &own) {
  if (isa<sm90::CopyRowsOp>(use.getOwner()))
    return own;
  if (!isa<sm90::MmaOp, sm90::StoreBoxOp, sm90::PartialSumsOp>(
          use.getOwner()) ||
      !isTile(use.get()))
    return std::nullopt;
  return ofMatrix(shapeOf(use.get())[1]);
}

/// A vector as long as the rows is taken to lie along them, and any other along
/// the columns.
Distribution Fragments::plain(Value value) {
  ArrayRef<int64_t> shape = shapeOf(value);
  if (!shape.empty() && shape[0] == rows)
    return ofMatrix(shape.size() == 2 ? shape[1] : 1);
  Distribution layout = Distribution::copies(simt::sizeOf(shape), geometry());
  if (!shape.empty() && shape.back() >= 8) {
    layout.threads[0] = 2;
    layout.threads[1] = 4;
  }
  return layout;
}

} // namespace anytile::hopper
