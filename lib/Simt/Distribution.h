// Which thread holds which elements of a tile.
//
// With each extent rounded up to a power of two, the row-major index of an
// element is a string of bits. Each bit of a thread's number supplies one of
// them or, where threads hold copies, none. The rest count that thread's
// registers. This is a linear layout with the order of its registers left out,
// so that changing only that order is no conversion at all, and neither is a
// reshape.
//
// In a 16 x 24 tile, the index is `row * 32 + column`. Let the five bits of a
// lane supply the index's bits 2, 4, 32, 64 and 128. Bits 1, 8, 16 and 256 are
// left, so each thread has 16 registers. The four in which bits 8 and 16 are
// both set lie past column 24: they are dead, and no code is made for them.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Layout/Encoding.h"

namespace anytile::simt {

/// The threads that run one program: `warps` warps of `lanes` threads.
struct Geometry {
  unsigned lanes;
  unsigned warps;

  unsigned laneBits() const { return llvm::Log2_32(lanes); }
  unsigned threadBits() const { return llvm::Log2_32(lanes * warps); }
};

/// Sends each bit of an index to a bit of another, or to zero.
using IndexMap = std::function<uint32_t(uint32_t)>;

struct Distribution {
  /// Elements in the tile, dead ones included.
  uint32_t size = 1;
  /// For each bit of a thread's number, lanes first: its bit of the index.
  SmallVector<uint32_t, 10> threads;

  /// Every thread holds every element.
  static Distribution copies(uint32_t size, Geometry geometry) {
    return {size, SmallVector<uint32_t, 10>(geometry.threadBits(), 0)};
  }
  /// Nothing if a basis is more than one bit, or two are the same.
  static std::optional<Distribution> of(const LinearLayout &layout);

  uint32_t threadMask() const;
  uint32_t registerMask() const { return (size - 1) & ~threadMask(); }
  uint32_t registers() const { return 1U << llvm::popcount(registerMask()); }
  /// The bits of the index that a register supplies, and the reverse.
  uint32_t indexOf(uint32_t reg) const;
  uint32_t registerOf(uint32_t index) const;

  /// The registers that are live in a tile of this shape.
  SmallVector<uint32_t> liveRegisters(ArrayRef<int64_t> shape) const;

  Distribution mapped(uint32_t newSize, const IndexMap &map) const;
  /// Onto the outputs that `place` gives coordinates for.
  LinearLayout layout(Geometry geometry, const LinearLayout::Outputs &outputs,
                      function_ref<LinearLayout::Point(uint32_t)> place) const;

  bool operator==(const Distribution &) const = default;
  bool operator<(const Distribution &other) const {
    return std::tie(size, threads) < std::tie(other.size, other.threads);
  }
};

/// The elements of a tile once each extent is rounded up to a power of two.
uint32_t sizeOf(ArrayRef<int64_t> shape);
inline uint32_t sizeOf(Value value) { return sizeOf(shapeOf(value)); }

/// The bits of an index that hold the coordinate on one axis.
struct AxisBits {
  unsigned shift;
  uint32_t extent;

  AxisBits(ArrayRef<int64_t> shape, unsigned axis)
      : shift(llvm::Log2_32(sizeOf(shape.drop_front(axis + 1)))),
        extent(llvm::PowerOf2Ceil(shape[axis])) {}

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

/// The bits of an index along one axis, lowest first.
SmallVector<uint32_t> bitsAlong(ArrayRef<int64_t> shape, unsigned axis);
/// Whether an index lies within `shape`, before its extents are rounded up.
bool isLive(ArrayRef<int64_t> shape, uint32_t index);

/// For an op whose result only shows its first operand in another arrangement,
/// such as a broadcast or a reshape: from an index in the one to that in the
/// other. Null for any other op.
IndexMap viewOf(Operation *op);

} // namespace anytile::simt
