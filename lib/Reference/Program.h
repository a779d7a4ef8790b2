// The state of one running program.

#pragma once

#include "Dialect/Tile/Tile.h"
#include "Reference/Element.h"
#include "Runtime/Turns.h"

namespace anytile::reference {

/// A value's elements in row-major order. A scalar has one.
using Elements = SmallVector<Element, 1>;
using Values = SmallVector<Elements, 2>;
using ElementFunctions = DenseMap<Operation *, ElementFunction>;

/// The coordinates of a row-major position, and the reverse.
Shape coordinatesOf(int64_t element, ArrayRef<int64_t> shape);
int64_t positionOf(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> shape);

class Program {
public:
  /// `turn` is null unless the programs may wait for each other.
  Program(const ElementFunctions &functions, const Launch &launch, Grid id,
          Turn *turn = nullptr)
      : functions(functions), launch(launch), id(id), turn(turn) {}

  /// Runs a region to its end, and gives the operands of its last terminator.
  FailureOr<Values> runRegion(Region &region, Values arguments);
  const std::string &getError() const { return error; }

private:
  // Control.cpp
  LogicalResult execute(Operation *op);
  FailureOr<Values> evaluate(Operation *op);
  FailureOr<Values> runFor(scf::ForOp op);
  FailureOr<Values> runWhile(scf::WhileOp op);
  FailureOr<Values> runElementwise(Operation *op);

  // Shapes.cpp
  Elements makeConstant(arith::ConstantOp op);
  FailureOr<Values> rearrange(Operation *op);
  /// For each element of a window's part, its position in the whole.
  FailureOr<SmallVector<int64_t>> locate(Operation *op, const Window &window);
  FailureOr<Values> runGather(tt::GatherOp op);

  // Combine.cpp
  FailureOr<Values> runCombiner(Operation *op, unsigned axis, bool reverse);
  FailureOr<Values> runMap(tt::MapOp op);
  Elements runDot(tt::DotOp op);
  Elements runHistogram(tt::HistogramOp op);
  Elements runSort(tile::SortOp op);

  // Effects.cpp
  bool isInsideAnArray(const Element &pointer, uint64_t bytes);
  FailureOr<Values> runAccess(Operation *op, Value pointers, Value mask);
  FailureOr<Values> runPrint(tt::PrintOp op);
  FailureOr<Values> runAssert(tt::AssertOp op);
  LogicalResult fail(Operation *op, const Twine &message);
  /// Fails unless the element is defined. `role` says what it was to be used
  /// as.
  LogicalResult observe(Operation *op, Value value, int64_t element,
                        StringRef role);
  FailureOr<int64_t> observeScalar(Operation *op, Value value, StringRef role);

  const Elements &operator[](Value value) const { return values.at(value); }
  Values valuesOf(ValueRange range) const;

  const ElementFunctions &functions;
  const Launch &launch;
  Grid id;
  Turn *turn;
  /// The arrays that foreign pointers have led to.
  SmallVector<Extent> liveArrays;
  DenseMap<Value, Elements> values;
  std::string error;
};

} // namespace anytile::reference
