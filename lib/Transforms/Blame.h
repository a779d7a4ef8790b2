// Follows bad values to where they are used.
//
// Masked elements often hold junk, so a bad value is an error only in the
// elements where something comes to depend on it. Each value that may depend on
// one gets a *blame*: a tile of its shape that holds 0 where the value is
// sound, and elsewhere a number for the op at fault.
//
//   q = a // b           blame(q) = b == 0 ? 1 : 0
//   total += q           blame(total) = max(blame(total), blame(q))
//   store(p, total, m)   refuse if m && blame(total) == 1

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::checks {

/// One kind of op whose result may be bad.
struct Culprits {
  virtual ~Culprits() = default;

  /// Positive for such an op, and 0 for any other.
  virtual int numberOf(Operation *op) = 0;
  /// The blame of such an op's result, given what it inherits from its
  /// operands, which may be null. The builder stands before the op.
  virtual Value blame(TileBuilder &b, Operation *op, Value inherited) = 0;
  /// Refuses to use any element with a blame, under `mask`, which may be null.
  /// It comes from ops that have the numbers in `suspects`.
  virtual void checkUse(TileBuilder &b, Value blame, Value mask,
                        ArrayRef<int> suspects) = 0;
};

void trackBlame(tt::FuncOp kernel, Culprits &culprits);

} // namespace anytile::checks
