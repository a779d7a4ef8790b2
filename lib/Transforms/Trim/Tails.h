// What the last lanes of each axis of a tile are known to hold.
//
// `load(p, d < 72, other=0)` is zero from lane 72 on, and so are its casts, its
// transposes and its square. Its exponential is 1 there. Its product with a
// loaded tile is unknown, since that may be infinite.

#pragma once

#include "Analysis/AddressAnalysis.h"

namespace anytile {

struct Tail {
  /// The first lane that is known. The axis's extent if none is.
  int64_t from;
  /// Null for zeros of either sign.
  TypedAttr value;
  /// Float arguments that must be moderate for this to hold.
  SmallVector<unsigned, 2> moderate;

  bool isZero() const;
};

class Tails {
public:
  Tails(ModuleOp module, AddressAnalysis &analysis, bool moderateFloats);

  Tail of(Value tile, unsigned axis) const;
  /// The first lane from which a mask, which may be null, is false.
  int64_t offFrom(Value mask, unsigned axis, int64_t extent) const;

private:
  std::optional<Tail> derive(Operation *op, unsigned axis);
  std::optional<Tail> deriveLanewise(Operation *op, unsigned axis);

  AddressAnalysis &analysis;
  bool moderateFloats;
  DenseMap<std::pair<Value, unsigned>, Tail> tails;
};

/// What a lanewise op makes of constants, or null.
TypedAttr foldLane(Operation *op, ArrayRef<TypedAttr> operands);

} // namespace anytile
