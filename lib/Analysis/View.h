// How one load, store or atomic meets memory. Targets and `explain` read this
// and decide nothing more about the addresses.

#pragma once

#include "Analysis/AddressAnalysis.h"

namespace anytile {

enum class AccessKind : uint8_t {
  /// One strided box, possibly after unfolding `i / W` and `i % W`.
  Block,
  /// A few boxes, because an axis is taken modulo something.
  Wrapped,
  /// Strided runs, each with its own start.
  Rows,
  /// An address for each element.
  Gather,
};

StringRef nameOf(AccessKind kind);

/// The operands that every kind of access has. `mask` may be null.
struct Access {
  Value pointers;
  Value mask;
  /// False for scalars, atomics and volatile loads, which go element by
  /// element.
  bool isContiguous = false;

  static std::optional<Access> of(Operation *op);
};

struct View {
  Shape shape;
  Form address;
  MaskForm mask;
  AccessKind kind;
  /// The axis along which elements are neighbours in memory, if there is one.
  std::optional<unsigned> runAxis;
  /// When the two forms, and the runs, hold.
  Expr guard;
  /// When, given that, no term wraps inside the tile: the addresses are then
  /// one box, which starts at `origin` and has `strides` in bytes.
  Expr box;
  Expr origin;
  SmallVector<Expr, 4> strides;
  /// Given the guard, the first byte that may be touched and the one after the
  /// last.
  Expr begin;
  Expr end;
  /// The boxes or runs that the access takes, if each axis wraps once.
  int64_t transfers;
  /// Why the access is not one contiguous block; empty if it is.
  std::string reason;

  /// Takes an access to a tile.
  View(AddressAnalysis &analysis, const Access &access);
};

} // namespace anytile
