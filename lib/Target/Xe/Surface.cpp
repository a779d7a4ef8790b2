#include "Target/Xe/Surface.h"

namespace anytile::xe {

constexpr int64_t kBaseAlignment = 64, kLeastWidth = 64, kPitchAlignment = 16,
                  kWordBytes = 4, kMaxPitch = 1 << 24;

LinearLayout::Point Placement::place(uint32_t index) const {
  AxisBits rows(shape, rowAxis), columns(shape, columnAxis);
  uint32_t row = rows.coordinate(index);
  return {row / fold, row % fold * columns.extent + columns.coordinate(index),
          index & ~(rows.mask() | columns.mask())};
}

LinearLayout Placement::layout(const Distribution &tile,
                               Geometry geometry) const {
  uint32_t rows = shape[rowAxis], columns = shape[columnAxis];
  return tile.layout(
      geometry,
      {{"y", rows / fold}, {"x", columns * fold}, {"plane", tile.size}},
      [&](uint32_t index) { return place(index); });
}

static llvm::Expected<BlockAccess> planWithRows(const View &view, Placement at,
                                                const Distribution &tile,
                                                Geometry geometry,
                                                const BlockRequest &request) {
  unsigned y = at.rowAxis, x = at.columnAxis;
  int64_t bytes = request.elementBits / 8, rowBytes = view.shape[x] * bytes;
  const MaskForm &mask = view.mask;
  SurfaceOf<Expr> surface{view.guard & view.box};
  std::string broken;
  auto require = [&](Expr holds, const Twine &rule) {
    surface.guard = surface.guard & holds;
    if (holds.is(0) && broken.empty())
      broken = rule.str();
  };
  auto isMultiple = [](Expr value, int64_t of) { return equal(value % of, 0); };

  Expr pitch = view.strides[y], isWhole = equal(mask.upper[x], view.shape[x]);
  if (pitch.is(rowBytes) && rowBytes < kLeastWidth &&
      view.shape[y] * rowBytes >= kLeastWidth) {
    at.fold = kLeastWidth / rowBytes;
    require(isWhole & isMultiple(mask.lower[y], at.fold) &
                isMultiple(mask.upper[y], at.fold),
            "its pitch is under 64 bytes, and its mask keeps rows from being "
            "read as one");
  }
  surface.pitch = pitch * at.fold;
  require(atLeast(surface.pitch, kLeastWidth),
          "its pitch is under 64 bytes, the least width of a surface");
  require(less(surface.pitch, kMaxPitch + 1), "its pitch is over 2^24 bytes");
  require(isMultiple(surface.pitch, kPitchAlignment),
          "its pitch is not a multiple of 16 bytes");
  require(equal(mask.lower[x], 0),
          "its mask starts inside a row, where a surface has no edge");
  require(less(mask.lower[y], mask.upper[y]) & atLeast(mask.upper[x], 1),
          "its mask is empty");

  Expr first = view.origin + mask.lower[y] * pitch,
       used = mask.upper[x] * (bytes * at.fold);
  surface.skew = first % kBaseAlignment;
  require(atLeast(surface.skew, 0) & isMultiple(surface.skew, kWordBytes),
          "its rows do not start on a 4-byte boundary");
  require(isMultiple(used, kWordBytes),
          "its width is not a multiple of 4 bytes");
  // A surface that is too narrow grows where no message goes: to the right if
  // the mask cuts no column, else to the left.
  Expr growsLeft = less(surface.skew + used, kLeastWidth) & equal(isWhole, 0);
  surface.skew = surface.skew + growsLeft * kBaseAlignment;
  surface.base = first - surface.skew;
  surface.width = max(surface.skew + used, kLeastWidth);
  require(less(surface.width, surface.pitch + 1),
          "its pitch is less than its width");
  surface.firstRow = mask.lower[y] / at.fold;
  surface.height = mask.upper[y] / at.fold - surface.firstRow;

  surface.strides = view.strides;
  surface.lower = mask.lower;
  surface.upper = mask.upper;
  for (auto [axis, stride] : llvm::enumerate(view.strides))
    if (axis != x && axis != y && view.shape[axis] > 1)
      require(isMultiple(stride, kBaseAlignment),
              "its planes are not a multiple of 64 bytes apart");
  if (!broken.empty())
    return llvm::createStringError(broken);
  if (std::optional<BlockPlan> plan =
          planBlocks(at.layout(tile, geometry), request))
    return BlockAccess{at, *plan, surface};
  return llvm::createStringError(
      at.fold > 1
          ? "its pitch is under 64 bytes, the least width of a surface, and no "
            "block fits its rows when they are read as one"
          : "no legal block gives each lane the elements that its layout does");
}

static std::string obstacleOf(const View &view, Geometry geometry,
                              const BlockRequest &request) {
  if (!view.runAxis || view.box.is(0) || view.guard.is(0))
    return view.reason.empty() ? "its addresses are not one box" : view.reason;
  if (view.mask.holes)
    return "its mask is not one interval on each axis";
  if (geometry.lanes != kSubGroup)
    return "block messages need sub-groups of 16 lanes";
  if (request.elementBits < 8 || request.elementBits > 32)
    return "block messages move elements of 8, 16 or 32 bits";
  return {};
}

llvm::Expected<BlockAccess> planAccess(const View &view,
                                       const Distribution &tile,
                                       Geometry geometry,
                                       const BlockRequest &request) {
  std::string reason = obstacleOf(view, geometry, request);
  if (!reason.empty())
    return llvm::createStringError(reason);
  reason = "it is a single row";
  std::optional<BlockAccess> best;
  for (unsigned axis : llvm::seq(view.shape.size())) {
    if (axis == view.runAxis || view.shape[axis] == 1)
      continue;
    llvm::Expected<BlockAccess> access = planWithRows(
        view, {view.shape, axis, *view.runAxis}, tile, geometry, request);
    if (!access)
      reason = toString(access.takeError());
    else if (!best || access->plan.messages() <= best->plan.messages())
      best = *access;
  }
  if (!best)
    return llvm::createStringError(reason);
  return *best;
}

} // namespace anytile::xe
