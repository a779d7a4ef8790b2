#include "Target/Hopper/RingPool.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Queries.h"

namespace anytile::hopper {

void RingPool::expect(tt::LoadOp load) {
  loopsThatCopy.insert(loopAround(load));
}

sm90::RingOp RingPool::declare(Location location, Format format, bool streams) {
  TileBuilder b(location, kernel.getContext());
  b.setInsertionPointToStart(&kernel.front());
  return b.make<sm90::RingOp>(b.getType<sm90::RingType>(),
                              cast<RankedTensorType>(format.tile),
                              format.wideTail, streams, format.gathered);
}

/// A tile of whole strips and whole steps has no tail to widen.
static bool liesAlike(RingPool::Format x, RingPool::Format y) {
  ArrayRef<int64_t> shape = shapeOf(x.tile);
  SharedTile wide{shape[0], shape[1], bytesOf(x.tile), true};
  bool hasTail =
      wide.bodyColumns() != wide.columns || wide.storedRows() != wide.rows;
  return x.tile == y.tile && x.gathered == y.gathered &&
         (x.wideTail == y.wideTail || !hasTail);
}

/// Loops that follow one another share their rings, and so do the arms of a
/// branch. An outer loop may hold a slot while an inner one runs.
sm90::RingOp RingPool::ringFor(tt::LoadOp load, Format format) {
  scf::ForOp loop = loopAround(load);
  unsigned depth = 0;
  for (scf::ForOp outer = loop; outer; outer = loopAround(outer))
    depth += loopsThatCopy.contains(outer);
  auto isApart = [&](Operation *other) {
    return loop ? loopAround(other) != loop
                : insideMutuallyExclusiveRegions(load, other);
  };
  Entry *entry = llvm::find_if(entries, [&](const Entry &it) {
    return liesAlike(it.format, format) && it.depth == depth &&
           llvm::all_of(it.loads, isApart);
  });
  if (entry == entries.end())
    entry = &entries.emplace_back(
        Entry{declare(load.getLoc(), format, depth > 0), format, depth});
  entry->loads.push_back(load);
  if (format.wideTail)
    entry->ring.setWideTail(true);
  return entry->ring;
}

} // namespace anytile::hopper
