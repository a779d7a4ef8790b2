#include "Transforms/Legalize/Partition.h"

namespace anytile::legalize {

Partition splitAxis(int64_t extent, int64_t count, int64_t least) {
  assert(llvm::isPowerOf2_64(least) && "every piece is a power of two");
  Partition partition;
  for (int64_t start = 0; start < extent; start += partition.back().used) {
    uint64_t rest = extent - start;
    int64_t size = std::max<int64_t>(least, --count > 0 ? llvm::bit_floor(rest)
                                                        : llvm::bit_ceil(rest));
    partition.push_back({start, size, std::min(size, extent - start)});
  }
  return partition;
}

TilePartition tilePartitionFor(ArrayRef<int64_t> shape, int64_t count) {
  return llvm::map_to_vector<2>(
      shape, [&](int64_t extent) { return splitAxis(extent, count); });
}

int64_t extentOf(const Partition &partition) {
  assert(!partition.empty() && "an axis has a piece");
  return partition.back().start + partition.back().used;
}

int64_t sizeOf(const Partition &partition) {
  int64_t size = 0;
  for (const Piece &piece : partition)
    size += piece.size;
  return size;
}

SmallVector<Cell> cellsOf(const TilePartition &tilePartition) {
  SmallVector<Cell> cells(1);
  for (const Partition &partition : tilePartition)
    for (const Cell &outer : std::exchange(cells, {}))
      for (auto [index, piece] : llvm::enumerate(partition)) {
        Cell &cell = cells.emplace_back(outer);
        cell.index.push_back(static_cast<int64_t>(index));
        cell.pieces.push_back(piece);
        cell.shape.push_back(piece.size);
      }
  return cells;
}

} // namespace anytile::legalize
