// What each value is computed from, and which values differ between members.

#pragma once

#include "Transforms/MergePoints.h"

namespace anytile::merge {

inline bool isControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op);
}

/// The id that `value` is, at any width. Otherwise null.
inline tt::ProgramIdOp programIdIn(Value value) {
  auto wide = value.getDefiningOp<arith::ExtSIOp>();
  return (wide ? wide.getIn() : value).getDefiningOp<tt::ProgramIdOp>();
}

/// The bounds and the step of a `for`, or the condition of a `while` or `if`.
SmallVector<Value> controlsOf(Operation *op);

/// The values from outside `op` that its regions use.
SmallVector<Value> capturedBy(Operation *op);

/// Those and its operands.
SmallVector<Value> inputsOf(Operation *op);

/// The sources of a merge point and the controls of its op, or else the inputs
/// of the op that computes `value`.
SmallVector<Value> dependenciesOf(Value value);

/// The values of `block` that depend on one of `seeds`, other than through one
/// of `equal`.
DenseSet<Value> findVarying(Block &block, ArrayRef<Value> seeds,
                            ArrayRef<Value> equal = {});

} // namespace anytile::merge
