// Turns the address analysis's formulas into IR.

#pragma once

#include "Analysis/Expr.h"
#include "Dialect/Tile/TileBuilder.h"

namespace anytile {

/// Emits each formula once, as an i64, at one place in the kernel.
class ExprEmitter {
public:
  explicit ExprEmitter(TileBuilder &b) : b(b) {}

  Value operator()(Expr expr);
  Value truth(Expr expr) { return b.resize((*this)(expr), 1); }

private:
  Value widen(Value value);
  template <typename Op>
  Value extreme(Value tile);
  Value emit(Expr expr);

  TileBuilder &b;
  DenseMap<const ExprNode *, Value> emitted;
};

} // namespace anytile
