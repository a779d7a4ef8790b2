// Which ring each load goes through. Loads that never hold a slot at the same
// time share one, which leaves more shared memory for each.

#pragma once

#include "Dialect/Sm90/Sm90.h"

namespace anytile::hopper {

class RingPool {
public:
  /// What all the loads of a ring have in common.
  struct Format {
    Type tile;
    bool wideTail = false;
    bool gathered = false;
  };

  explicit RingPool(tt::FuncOp kernel) : kernel(kernel) {}

  /// Every load is announced before any is given its ring.
  void expect(tt::LoadOp load);
  sm90::RingOp ringFor(tt::LoadOp load, Format format);
  /// A ring that nothing else will use.
  sm90::RingOp declare(Location location, Format format, bool streams);

private:
  struct Entry {
    sm90::RingOp ring;
    Format format;
    /// How many loops that copy are round each of its loads.
    unsigned depth;
    SmallVector<Operation *> loads;
  };

  tt::FuncOp kernel;
  DenseSet<Operation *> loopsThatCopy;
  SmallVector<Entry, 0> entries;
};

} // namespace anytile::hopper
