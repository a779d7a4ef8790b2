#include "Dialect/Tile/Tile.h"

#include "Dialect/Tile/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Tile/Ops.cpp.inc"

namespace anytile {

void tile::TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Tile/Ops.cpp.inc"
      >();
}

std::optional<int64_t> Window::constantOffset(unsigned axis) const {
  OffsetRange fits = range(axis);
  if (fits.lowest == fits.highest)
    return fits.lowest;
  if (std::optional<int64_t> offset = uniformInteger(offsets[axis]))
    return fits.clamp(*offset);
  return std::nullopt;
}

static LogicalResult verifyWindow(Operation *op, const Window &window) {
  size_t rank = rankOf(window.whole);
  if (rankOf(window.part) != rank || window.offsets.size() != rank ||
      window.steps.size() != rank)
    return op->emitOpError("needs one offset, size and step for each axis");
  for (unsigned axis = 0; axis < rank; ++axis) {
    int64_t step = window.steps[axis], size = shapeOf(window.part)[axis];
    int64_t extent = shapeOf(window.whole)[axis];
    bool sane = step != 0 && step >= -kMaxElements && step <= kMaxElements &&
                size > 0 && size <= kMaxElements && extent > 0;
    if (!sane || window.range(axis).lowest > window.range(axis).highest)
      return emitError(op->getLoc())
             << "a slice of " << size << " with step " << step
             << " does not fit an axis of " << extent;
  }
  return success();
}

LogicalResult tile::SliceOp::verify() {
  return verifyWindow(*this, Window(*this));
}

LogicalResult tile::InsertOp::verify() {
  return verifyWindow(*this, Window(*this));
}

} // namespace anytile
