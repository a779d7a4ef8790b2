// The places where structured control flow merges values.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

/// Each of `targets` takes its value from one of `sources`. The first source is
/// the earliest in program order.
struct MergePoint {
  SmallVector<OpOperand *, 2> sources;
  SmallVector<Value, 2> targets;
};

/// The merge points of a `for`, a `while` or an `if`. Other ops have none.
SmallVector<MergePoint> mergePointsOf(Operation *op);

/// The op that has `value` as a result or as an argument of a region.
Operation *ownerOf(Value value);

/// The values that a merge point may take. Any other value has none.
SmallVector<Value> sourcesOf(Value value);

} // namespace anytile
