// The `tile` dialect.

#pragma once

#include "Dialect/Triton/Triton.h"

#include "Dialect/Tile/Dialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Tile/Ops.h.inc"

namespace anytile {

/// On a loop whose rounds are different programs, so that no access in one need
/// wait for those of another.
constexpr StringLiteral kIndependentRounds = "tile.independent_rounds";

/// The offsets at which a slice fits its axis, both ends included.
struct OffsetRange {
  int64_t lowest;
  int64_t highest;

  OffsetRange(int64_t extent, int64_t size, int64_t step)
      : lowest(std::max<int64_t>(0, -step * (size - 1))),
        highest(extent - 1 - std::max<int64_t>(0, step * (size - 1))) {}

  int64_t clamp(int64_t offset) const {
    return std::clamp(offset, lowest, highest);
  }
};

/// What `tile.slice` and `tile.insert` have in common.
struct Window {
  Value whole;
  Value part;
  ValueRange offsets;
  ArrayRef<int64_t> steps;

  explicit Window(tile::SliceOp op)
      : whole(op.getSrc()), part(op.getResult()), offsets(op.getOffsets()),
        steps(op.getSteps()) {}
  explicit Window(tile::InsertOp op)
      : whole(op.getDest()), part(op.getPart()), offsets(op.getOffsets()),
        steps(op.getSteps()) {}

  OffsetRange range(unsigned axis) const {
    return {shapeOf(whole)[axis], shapeOf(part)[axis], steps[axis]};
  }
  /// The clamped offset, if it is known at compile time.
  std::optional<int64_t> constantOffset(unsigned axis) const;
  /// Whether the window takes the whole axis, in order.
  bool spans(unsigned axis) const {
    return shapeOf(whole)[axis] == shapeOf(part)[axis] && steps[axis] == 1;
  }
};

} // namespace anytile
