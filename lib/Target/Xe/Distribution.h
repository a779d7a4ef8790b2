// Which work-item holds which elements of a tile.
//
// Extents are powers of two, so the row-major index of an element is a string
// of bits. Each bit of a work-item's number supplies one of them or, where
// items hold copies, none. The rest count that item's registers. This is a
// linear layout with the order of its registers left out, so that changing only
// that order is no conversion at all, and neither is a reshape.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Layout/Encoding.h"

namespace anytile::xe {

/// A work-group: `warps` sub-groups of `lanes` work-items.
struct Geometry {
  unsigned lanes;
  unsigned warps;

  unsigned laneBits() const { return llvm::Log2_32(lanes); }
  unsigned itemBits() const { return llvm::Log2_32(lanes * warps); }
};

/// Sends each bit of an index to a bit of another, or to zero.
using IndexMap = std::function<uint32_t(uint32_t)>;

struct Distribution {
  /// Elements in the tile.
  uint32_t size = 1;
  /// For each bit of a work-item's number, lanes first: its bit of the index.
  SmallVector<uint32_t, 10> items;

  /// Every work-item holds every element.
  static Distribution copies(uint32_t size, Geometry geometry) {
    return {size, SmallVector<uint32_t, 10>(geometry.itemBits(), 0)};
  }
  /// Nothing if a basis is more than one bit, or two are the same.
  static std::optional<Distribution> of(const LinearLayout &layout);

  uint32_t itemMask() const;
  uint32_t registerMask() const { return (size - 1) & ~itemMask(); }
  uint32_t registers() const { return 1U << llvm::popcount(registerMask()); }
  /// The bits of the index that a register supplies, and the reverse.
  uint32_t indexOf(uint32_t reg) const;
  uint32_t registerOf(uint32_t index) const;

  Distribution mapped(uint32_t newSize, const IndexMap &map) const;
  /// Onto the outputs that `place` gives coordinates for.
  LinearLayout layout(Geometry geometry, const LinearLayout::Outputs &outputs,
                      function_ref<LinearLayout::Point(uint32_t)> place) const;

  bool operator==(const Distribution &) const = default;
  bool operator<(const Distribution &other) const {
    return std::tie(size, items) < std::tie(other.size, other.items);
  }
};

/// The bits of an index that hold the coordinate on one axis.
struct AxisBits {
  unsigned shift;
  uint32_t extent;

  AxisBits(ArrayRef<int64_t> shape, unsigned axis)
      : shift(llvm::Log2_64(countLanes(shape.drop_front(axis + 1)))),
        extent(shape[axis]) {}

  uint32_t mask() const { return (extent - 1) << shift; }
  uint32_t coordinate(uint32_t index) const {
    return (index & mask()) >> shift;
  }
  /// The index in a tile that has `newExtent` on this axis, where it is at
  /// `at`.
  uint32_t replace(uint32_t index, uint32_t newExtent, uint32_t at = 0) const {
    return (((index >> shift) / extent * newExtent + at) << shift) |
           (index & ((1U << shift) - 1));
  }
};

inline uint32_t sizeOf(Value value) { return countLanes(shapeOf(value)); }

/// For an op whose result only shows its first operand in another arrangement,
/// such as a broadcast or a reshape: from an index in the one to that in the
/// other. Null for any other op.
IndexMap viewOf(Operation *op);

} // namespace anytile::xe
