// How a load or a store is cut into strided copies.
//
// Each axis is taken whole, cut where it wraps, or stepped through one index at
// a time. There is a copy for each combination of parts. So
// `p + rows[:, None] * n + (s + j) % n`, with `rows` loaded, steps through axis
// 0 and cuts axis 1, and takes two copies for each row that wraps once.

#pragma once

#include "Analysis/View.h"

namespace anytile::linalg_export {

/// Falls wherever `(start + step * i) / period` changes.
struct WrapPoint {
  Value start;
  Value step;
  Value period;
};

/// Values are i64 scalars of the source kernel.
struct AxisPlan {
  /// The unmasked elements: `0 <= lower <= upper <= extent`.
  Value lower;
  Value upper;
  /// In elements, between neighbouring elements of one part.
  Value stride;
  bool isStepped = false;
  SmallVector<WrapPoint, 1> wrapPoints;
  /// If not 0, `i / fold` and `i % fold` are two axes of the copy, with
  /// `foldStride` and `stride`. Such an axis is unmasked and has no wrap
  /// points.
  int64_t fold = 0;
  Value foldStride;
};

struct CopyPlan {
  /// An i1. When it is false, the access goes by element.
  Value guard;
  SmallVector<AxisPlan, 4> axes;
  /// Parts of the mask that change only along stepped axes. A copy is made if
  /// all are true in its first element.
  SmallVector<Value> tests;
};

/// Plans every access that can be made of copies. The values that a plan names
/// are inserted before its access.
DenseMap<Operation *, CopyPlan> planCopies(tt::FuncOp function);

} // namespace anytile::linalg_export
