// How a tile lies in shared memory, where TMA writes it and `wgmma` reads it.
//
// A tile is cut into strips of 128 bytes a row. Each strip holds all the rows,
// and is one box for TMA. A narrower last strip, the tail, has a tensor map of
// its own. So 128 x 80 halves are
//
//   columns  0 to 63   at      0, with a pitch of 128 bytes
//   columns 64 to 79   at 16,384, with a pitch of 32
//
// Within a strip, bits 7 and up of an offset are folded into bits 4 and up, as
// far as the pitch reaches. That is the swizzle.
//
// Where a product sums along the columns, each step of 32 bytes has a
// descriptor of its own, so pitches may differ. Where it sums along the rows,
// one descriptor spans all strips, so the tail is wide: it keeps the pitch of
// 128. Such a tile also has room for a whole number of steps.

#pragma once

#include <cstdint>
#include <vector>

namespace anytile::hopper {

struct SharedTile {
  int64_t rows;
  int64_t columns;
  int64_t elementBytes;
  bool isSummedAlongRows;

  /// The box of one tensor map.
  struct Box {
    int64_t columns;
    int64_t pitch;
  };

  /// The two words of a matrix descriptor, for a tile at address 0.
  struct Descriptor {
    uint32_t low;
    uint32_t high;
  };

  int64_t stripColumns() const;
  int64_t storedRows() const;
  /// The columns that whole strips hold.
  int64_t bodyColumns() const { return columns - columns % stripColumns(); }
  /// That of the whole strips, if there are any, then that of the tail.
  std::vector<Box> boxes() const;

  /// The bytes from one row to the next, in the strip that has this column.
  int64_t pitchAt(int64_t column) const;
  /// Where an element would be without the swizzle.
  int64_t offsetOf(int64_t row, int64_t column) const;
  Descriptor descriptorAt(int64_t row, int64_t column) const;

  int64_t copiedBytes() const { return rows * columns * elementBytes; }
  int64_t slotBytes() const;
  /// Whether a product's last step may read half a step past the tile, which
  /// must then be zero.
  bool needsZeros() const {
    return storedRows() > rows || columns * elementBytes % 32 != 0;
  }
};

} // namespace anytile::hopper
