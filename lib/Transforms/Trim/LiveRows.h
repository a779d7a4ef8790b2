// Counts, ahead of the ops that need it, the rows that some masks let through.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace anytile {

/// A mask, and which of its axes holds the rows.
using RowMask = std::pair<Value, unsigned>;

class LiveRows {
public:
  /// All code goes before `place`. It may leave dead ops there.
  explicit LiveRows(Operation *place) : b(place), place(place) {}

  /// An i32: every mask is false from this row on. Null if the masks cannot be
  /// known so early.
  Value count(ArrayRef<RowMask> masks);

  /// What `count` had to read in order to tell.
  bool readsTile = false, readsScalar = false;

private:
  /// A tile of rank 1 that is true wherever a row may be, or null for all.
  Value rowsOf(Value mask, unsigned axis);
  /// The same value, computed before `place`, or null.
  Value early(Value value);
  bool canRepeat(Operation *op) const;

  TileBuilder b;
  Operation *place;
  IRMapping copies;
  /// The most ops that are looked at.
  int budget = 512;
};

} // namespace anytile
