// The surface through which block messages reach a tile, and the rules that it
// must keep. Breaking one is undefined behaviour that no tool reports, so each
// is proved or goes into the guard.
//
// The surface is the part of the tile that its mask leaves on, since a message
// reads zero outside it and writes nothing there. Its base is rounded down to
// 64 bytes, and the remainder is added to its width and to each x.

#pragma once

#include "Analysis/View.h"
#include "Target/Xe/BlockPlan.h"
#include "Target/Xe/Layouts.h"

namespace anytile::xe {

/// `Number` is a formula until it has been emitted. All but `height` and
/// `firstRow` count bytes.
template <typename Number>
struct SurfaceOf {
  Number guard, base, width, height, pitch;
  /// From the base to the tile's first column.
  Number skew;
  /// The row of the tile that is the surface's first.
  Number firstRow;
  /// For the axes other than the rows and the columns.
  SmallVector<Number, 4> strides, lower, upper;

  template <typename Convert>
  auto map(Convert &convert) const {
    auto each = [&](ArrayRef<Number> all) {
      return llvm::map_to_vector<4>(all, std::ref(convert));
    };
    return SurfaceOf<decltype(convert(guard))>{
        convert(guard), convert(base), convert(width),    convert(height),
        convert(pitch), convert(skew), convert(firstRow), each(strides),
        each(lower),    each(upper)};
  }
};

/// How a tile's axes lie on a surface.
struct Placement {
  Shape shape;
  unsigned rowAxis;
  unsigned columnAxis;
  /// This many narrow rows of the tile, end to end, are one row of the surface.
  uint32_t fold = 1;

  /// The row and column of an element, and then its plane.
  LinearLayout::Point place(uint32_t index) const;
  LinearLayout layout(const Distribution &tile, Geometry geometry) const;
};

struct BlockAccess {
  Placement placement;
  BlockPlan plan;
  SurfaceOf<Expr> surface;
};

/// The error says which rule cannot hold.
llvm::Expected<BlockAccess> planAccess(const View &view,
                                       const Distribution &tile,
                                       Geometry geometry,
                                       const BlockRequest &request);

} // namespace anytile::xe
