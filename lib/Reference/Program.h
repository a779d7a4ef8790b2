// The state of one running program.

#pragma once

#include "Dialect/Tile/Tile.h"
#include "Reference/Lane.h"
#include "Runtime/Launch.h"

namespace anytile::reference {

/// A value's lanes in row-major order. A scalar has one.
using Lanes = SmallVector<Lane, 1>;
using Values = SmallVector<Lanes, 2>;
using LaneFunctions = DenseMap<Operation *, LaneFunction>;

/// The coordinates of a row-major position, and the reverse.
Shape coordinatesOf(int64_t lane, ArrayRef<int64_t> shape);
int64_t positionOf(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> shape);

class Program {
public:
  Program(const LaneFunctions &functions, const Launch &launch, Grid id)
      : functions(functions), launch(launch), id(id) {}

  /// Runs a region to its end, and gives the operands of its last terminator.
  FailureOr<Values> runRegion(Region &region, Values arguments);
  const std::string &getError() const { return error; }

private:
  // Control.cpp
  LogicalResult execute(Operation *op);
  FailureOr<Values> evaluate(Operation *op);
  FailureOr<Values> runFor(scf::ForOp op);
  FailureOr<Values> runWhile(scf::WhileOp op);
  FailureOr<Values> runLanewise(Operation *op);

  // Shapes.cpp
  Lanes makeConstant(arith::ConstantOp op);
  FailureOr<Values> rearrange(Operation *op);
  /// For each lane of a window's part, its position in the whole.
  FailureOr<SmallVector<int64_t>> locate(Operation *op, const Window &window);
  FailureOr<Values> runGather(tt::GatherOp op);

  // Combine.cpp
  FailureOr<Values> runCombiner(Operation *op, unsigned axis, bool reverse);
  FailureOr<Values> runMap(tt::MapOp op);
  Lanes runDot(tt::DotOp op);
  Lanes runHistogram(tt::HistogramOp op);
  Lanes runSort(tile::SortOp op);

  // Effects.cpp
  FailureOr<Values> runAccess(Operation *op, Value pointers, Value mask);
  FailureOr<Values> runPrint(tt::PrintOp op);
  FailureOr<Values> runAssert(tt::AssertOp op);
  LogicalResult fail(Operation *op, const Twine &message);
  /// Fails unless the lane is defined. `role` says what it was to be used as.
  LogicalResult observe(Operation *op, Value value, int64_t lane,
                        StringRef role);
  FailureOr<int64_t> observeScalar(Operation *op, Value value, StringRef role);

  const Lanes &operator[](Value value) const { return values.at(value); }
  Values valuesOf(ValueRange range) const;

  const LaneFunctions &functions;
  const Launch &launch;
  Grid id;
  DenseMap<Value, Lanes> values;
  std::string error;
};

} // namespace anytile::reference
