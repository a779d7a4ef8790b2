// The skeleton of a pass that replaces one value by several.
//
// It visits ops in program order and rebuilds loops, branches, calls and
// function signatures to carry the parts. A subclass rewrites the other ops.
// Control flow must be structured.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile {

class Flattener {
public:
  explicit Flattener(ModuleOp module)
      : b(module.getLoc(), module.getContext()), module(module) {}
  virtual ~Flattener() = default;

  LogicalResult run();

protected:
  /// The types of the parts of a value that control flow defines. At the
  /// boundary of a function `value` is null, and the type alone must decide.
  virtual SmallVector<Type> partTypes(Type type, Value value) = 0;
  virtual SmallVector<Value> partsOf(Value value, bool atBoundary) = 0;
  /// Records the parts of a value that control flow or a function defines.
  virtual void bind(Value value, ValueRange parts, bool atBoundary) = 0;
  /// Called with the builder just before `op`. True if `op` was replaced.
  virtual FailureOr<bool> rewrite(Operation *op) = 0;

  TileBuilder b;

private:
  LogicalResult visit(Operation *op);
  LogicalResult visitRegion(Region &region, bool atBoundary);
  LogicalResult visitFunction(tt::FuncOp function);
  SmallVector<Type> flattenTypes(ValueRange values, bool atBoundary);
  void bindAll(ValueRange values, ValueRange parts, bool atBoundary);

  ModuleOp module;
  SmallVector<Operation *> replaced;
  /// Blocks whose first arguments, this many, have been replaced.
  SmallVector<std::pair<Block *, unsigned>> staleArguments;
};

} // namespace anytile
