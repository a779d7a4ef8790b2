// How an axis of any extent becomes pieces that a GPU compiler accepts.
//
//   96 = 64 + 32         split exactly
//   72 = 64 + 16         split, and half of the second piece is padding
//   100 = 128            plain padding is the case of one piece
//
// A tile has one piece for each combination of its axes' pieces: a `Cell`.

#pragma once

#include "Dialect/Triton/Types.h"

namespace anytile::legalize {

/// One power-of-two stretch of an axis.
struct Piece {
  int64_t start;
  int64_t size;
  int64_t used; ///< Elements from here up to `size` are padding.

  bool isPadded() const { return used < size; }
  bool operator==(const Piece &) const = default;
};

using Partition = SmallVector<Piece, 2>;
/// A partition for each axis of a tile.
using TilePartition = SmallVector<Partition, 2>;

/// At most `count` pieces, largest first, none smaller than `least`.
Partition splitAxis(int64_t extent, int64_t count, int64_t least = 1);
inline Partition padAxis(int64_t extent, int64_t least = 1) {
  return splitAxis(extent, 1, least);
}
/// Each axis in at most `count` pieces.
TilePartition tilePartitionFor(ArrayRef<int64_t> shape, int64_t count = 1);
/// A count of pieces that leaves no padding.
constexpr int64_t kExactly = 64;

int64_t extentOf(const Partition &partition);
/// The elements of all pieces, padding included.
int64_t sizeOf(const Partition &partition);
/// One piece with no padding.
inline bool isWhole(const Partition &partition) {
  return partition.size() == 1 && !partition[0].isPadded();
}
inline bool isWhole(const TilePartition &tilePartition) {
  return llvm::all_of(tilePartition, [](const Partition &partition) {
    return isWhole(partition);
  });
}

struct Cell {
  /// Which piece of each axis.
  Shape index;
  SmallVector<Piece, 4> pieces;
  Shape shape;
};

/// In row-major order. A scalar, whose partition is empty, has one.
SmallVector<Cell> cellsOf(const TilePartition &tilePartition);

} // namespace anytile::legalize
