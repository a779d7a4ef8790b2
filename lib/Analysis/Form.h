// What is known about the elements of an integer or pointer tile, and of a
// mask.
//
// The pointers `p + (rows % M)[:, None] * K + arange(0, 32)[None, :]`, to
// floats, with `rows = m + arange(0, 64)`, have the form
//
//   offset   p
//   strides  0, 4
//   wrapped  axis 0: (m + i) % M * 4K
//   guard    m >= 0, M > 0, and no i32 above overflows
//
// A form holds modulo the width of its type, so sums and products need no
// guard. One is added only where a true value matters: a widening, a division
// or a comparison. Pointers are counted in bytes.

#pragma once

#include "Analysis/Expr.h"

namespace anytile {

/// `(start + step * i) / divisor % modulus * scale`, with `i` on one axis.
/// Under the form's guard, the dividend is never negative and the rest are
/// positive.
struct Wrapped {
  unsigned axis;
  Expr start;
  Expr step;
  Expr divisor;
  /// Null for a plain quotient.
  Expr modulus;
  Expr scale;

  bool divides() const { return !divisor.is(1); }
  /// The term is linear between the points where `dividend / period()` changes.
  Expr period() const { return divides() ? divisor : modulus; }
};

/// An element of a tile about which nothing is known, sign-extended, times
/// `scale`.
struct Indexed {
  Value source;
  /// A bit for each axis along which the term may change.
  uint32_t axes;
  Expr scale;
};

/// While `guard` holds, no element lies outside these.
struct Bounds {
  Expr lowest;
  Expr highest;
  Expr guard;
};

struct Form {
  Expr offset;
  SmallVector<Expr, 4> strides;
  SmallVector<Wrapped, 1> wrapped;
  SmallVector<Indexed, 1> indexed;
  Expr guard;

  /// The same value in every element.
  static Form uniform(Expr value, unsigned rank);

  bool isStrided() const { return wrapped.empty() && indexed.empty(); }
  /// A bit for each axis along which the value may change.
  uint32_t axes() const;
  uint32_t indexedAxes() const;
  bool isUniform() const { return axes() == 0 && indexed.empty(); }
  /// The depth of the deepest formula.
  unsigned depth() const;

  Form operator+(const Form &other) const;
  Form operator*(Expr factor) const;
  /// Moves axis `a` to `places[a]`, in a tile of rank `rank`. An axis whose
  /// place is negative must be one along which nothing changes.
  Form moved(ArrayRef<int> places, unsigned rank) const;

  Bounds bounds(ArrayRef<int64_t> shape) const;
  /// A form for the true, signed value of elements that are `bits` wide. It
  /// guards that the sum of the terms does not leave that width or, if
  /// `natural`, its upper half.
  Form exact(ArrayRef<int64_t> shape, unsigned bits,
             bool natural = false) const;
};

/// While `guard` holds, a mask is false outside `lower <= i < upper`. Without
/// `holes`, it is true everywhere inside. Bounds lie within the tile, and may
/// cross.
struct MaskForm {
  SmallVector<Expr, 4> lower;
  SmallVector<Expr, 4> upper;
  bool holes = false;
  Expr guard;

  static MaskForm whole(ExprPool &pool, ArrayRef<int64_t> shape,
                        bool holes = false);
  /// The elements in which a strided form that changes along at most one axis
  /// is negative. The form must be exact.
  static MaskForm negative(const Form &form, ArrayRef<int64_t> shape);

  MaskForm operator&(const MaskForm &other) const;
  unsigned depth() const;
};

} // namespace anytile
