// Whether an access moves aligned chunks of 16 bytes, wherever its rows lie.
//
// With halves, a chunk is 8 elements. In `base + row[:, None] * pitch + d`, the
// range `d` counts from a multiple of 8 through each chunk. The product is the
// same throughout a chunk and, if 8 divides the pitch, a multiple of 8. So the
// sum counts through each chunk too. That holds even if it overflows, and
// whatever `row` is, so it needs no guard. The host checks the pitch.

#pragma once

#include "Dialect/Tile/TileBuilder.h"
#include "Launch/HostProgram.h"
#include "Target/Hopper/Queries.h"

namespace anytile::hopper {

/// The axis of a matrix along which a load or a store moves chunks, if it has
/// one. Adds to `host` what the arguments must satisfy. Within a chunk, a
/// load's mask may end early, and a store's must not change.
std::optional<unsigned> chunkAxisOf(Operation *op, cuda::HostProgram &host);

/// For a load that has such an axis: at the first element of each chunk, how
/// many of its elements the mask keeps.
Value countKept(TileBuilder &b, tt::LoadOp load, unsigned axis);

/// When all the elements of a vector are equal, as those of `column // 128` are
/// in a tile of 128 columns. The whole vector counts as one chunk.
struct Uniformity {
  /// The arguments that must be multiples of its length.
  SmallVector<Value> multiples;
  /// The scalars that must not be negative.
  SmallVector<Value> naturals;

  static std::optional<Uniformity> of(Value vector);
};

} // namespace anytile::hopper
