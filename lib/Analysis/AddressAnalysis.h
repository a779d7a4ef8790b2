// Finds the form of every integer tile, pointer tile and mask in a function.
//
// It visits each op once, in program order, and changes nothing. A tile that
// no rule covers is one `Indexed` term: itself. So is a tile carried by a loop;
// `carryScalars` first rewrites those that only move by a scalar.

#pragma once

#include "Analysis/Form.h"
#include "Dialect/Tile/Tile.h"

namespace anytile {

class AddressAnalysis {
public:
  explicit AddressAnalysis(Operation *root, GridLimits grid = kAnyGrid);

  Form formOf(Value value);
  MaskForm maskFormOf(Value value);
  ExprPool &getPool() { return pool; }

private:
  // AddressAnalysis.cpp
  std::optional<Form> derive(Operation *op);
  std::optional<Form> deriveProduct(Value lhs, Value rhs);
  std::optional<Form> deriveDivision(Value dividend, const Form &by,
                                     bool remainder);
  std::optional<Form> deriveClamp(arith::SelectOp op);
  std::optional<Form> deriveSelect(arith::SelectOp op);
  std::optional<Form> deriveReshape(Value source, ArrayRef<int64_t> shape);
  std::optional<Form> deriveSlice(tile::SliceOp op);
  /// The form of `value` once it is sign-extended.
  Form widen(Value value);

  // MaskAnalysis.cpp
  std::optional<MaskForm> deriveMask(Operation *op);
  std::optional<MaskForm> deriveComparison(arith::CmpIOp op);

  /// The truth of a select's condition, if it is the same in every element.
  Expr uniformCondition(arith::SelectOp op);

  ExprPool pool;
  DenseMap<Value, Form> forms;
  DenseMap<Value, MaskForm> masks;
};

/// For each axis of the operand of an `expand_dims`, a `trans`, a `broadcast`,
/// or a `reshape` that only adds and drops axes of extent 1: its axis in the
/// result, or -1 if it is dropped. Nothing for any other op.
std::optional<SmallVector<int>> axisPlaces(Operation *op);

} // namespace anytile
