// What the last elements of each axis of a tile are known to hold.
//
// `load(p, d < 72, other=0)` is zero from element 72 on, and so are its casts,
// its transposes and its square. Its exponential is 1 there. Its product with a
// loaded tile is unknown, since that may be infinite. Its product with one
// number for each row is zero in a row where that is finite, and otherwise NaN.

#pragma once

#include "Analysis/AddressAnalysis.h"

namespace anytile {

struct Tail {
  /// The first element that is known. The axis's extent if none is.
  int64_t from;
  /// Null for zeros of either sign.
  TypedAttr value;
  /// Float arguments that must be below `kFloatBound` in size for this to hold.
  SmallVector<unsigned, 2> boundedArguments;

  /// Whether a row of zeros may be one of NaN instead.
  bool mayBeNan = false;

  bool isZeroOrNan() const;
  bool isZero() const { return isZeroOrNan() && !mayBeNan; }
  bool operator==(const Tail &) const = default;
};

class Tails {
public:
  Tails(ModuleOp module, AddressAnalysis &analysis, bool boundedFloats);

  Tail of(Value tile, unsigned axis) const;
  /// The first element from which a mask, which may be null, is false.
  int64_t offFrom(Value mask, unsigned axis, int64_t extent) const;
  /// For a tail that may be NaN, the uses that lead from the tile back to
  /// its zeros.
  SmallVector<OpOperand *> scalingOf(Value tile, unsigned axis) const;

private:
  /// Returns whether a loop passes on less than was assumed of it.
  bool visit(Operation *op);
  std::optional<Tail> deriveScaled(Operation *op, unsigned axis,
                                   ArrayRef<Tail> in) const;
  std::optional<Tail> derive(Operation *op, unsigned axis);
  std::optional<Tail> deriveElementwise(Operation *op, unsigned axis);

  AddressAnalysis &analysis;
  bool boundedFloats;
  DenseMap<std::pair<Value, unsigned>, Tail> tails;
  /// The axes of loops' arguments that do not keep the tail that they start
  /// with.
  DenseSet<std::pair<Value, unsigned>> unstable;
};

/// What an elementwise op makes of constants, or null.
TypedAttr foldElement(Operation *op, ArrayRef<TypedAttr> operands);

} // namespace anytile
