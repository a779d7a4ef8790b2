// One rule for each kind of op.
//
// A rule asks for its operands in whatever layout suits it, and defines its
// results in whatever layout comes out. Where that is the layout of the axis
// classes, as it nearly always is, nothing moves. Padding holds junk, and a
// rule neutralises it only where it could be observed.

#pragma once

#include "Transforms/Flattener.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/Legalize/Pieces.h"

namespace anytile::legalize {

class Legalizer : public Flattener {
public:
  Legalizer(ModuleOp module, const Options &options)
      : Flattener(module), options(options), classes(module, options.policy),
        report{classes.describe()} {}

  const Report &getReport() const { return report; }

private:
  // Legalize.cpp
  SmallVector<Type> partTypes(Type type, Value value) override;
  SmallVector<Value> partsOf(Value value, bool atBoundary) override;
  void bind(Value value, ValueRange parts, bool atBoundary) override;
  FailureOr<bool> rewrite(Operation *op) override;
  void applyRule(Operation *op);
  Pieces get(Value value);
  Pieces get(Value value, const Layout &layout) {
    return p.conform(get(value), layout);
  }
  SmallVector<Pieces> getAll(ValueRange values, const Layout &layout);
  void define(Value value, const Pieces &pieces);
  /// Defines values from the results of one op for each cell.
  void defineAll(ValueRange values, const Layout &layout,
                 function_ref<SmallVector<Value>(const Cell &)> make);

  // LaneRules.cpp
  /// A copy of `op` for each cell, on the given operands.
  void copyPerCell(Operation *op, const Layout &layout,
                   ArrayRef<Pieces> operands);
  void legalizeLanewise(Operation *op);
  void legalizeConstant(arith::ConstantOp op);
  void legalizeMap(tt::MapOp op);
  void legalizeLoad(tt::LoadOp op);
  template <typename Op>
  void legalizeMaskedWrite(Op op);
  void legalizeSwap(tt::AtomicCasOp op);
  void legalizePrint(tt::PrintOp op);
  void legalizeAssert(tt::AssertOp op);
  void legalizeWhole(Operation *op);

  // ShapeRules.cpp
  void legalizeAxisMove(Operation *op, ArrayRef<int> places);
  bool regroup(tt::ReshapeOp op);
  void legalizeReshape(tt::ReshapeOp op);
  void legalizeJoin(tt::JoinOp op);
  void legalizeSplit(tt::SplitOp op);
  void legalizeGather(tt::GatherOp op);
  IndexMap mapOf(const Window &window, unsigned axis, bool inverse);
  void legalizeSlice(tile::SliceOp op);
  void legalizeInsert(tile::InsertOp op);

  // CombineRules.cpp
  void legalizeReduce(tt::ReduceOp op);
  void legalizeScan(tt::ScanOp op);
  void legalizeDot(tt::DotOp op);
  void legalizeOuterProduct(tt::DotOp op);
  void legalizeHistogram(tt::HistogramOp op);
  void legalizeSort(tile::SortOp op);

  Options options;
  AxisClasses classes;
  Report report;
  PieceBuilder p{b};
  /// The pieces of each tile that is not one whole piece.
  DenseMap<Value, Pieces> table;
};

/// Whether a constant has lanes that differ, which Triton cannot lower.
bool isVaryingConstant(Operation *op);

// Workarounds.cpp

/// Whether `op` is a reduce or a scan with control flow in its combiner.
bool isBranchingCombiner(Operation *op);
void avoidTritonFaults(ModuleOp module);

// Hints.cpp

/// Removes the `tt.contiguity` hint and its kin from an op, and returns them.
SmallVector<NamedAttribute> takeHints(Operation *op);
/// Gives the op that makes one cell of a tile as much of them as holds there.
void restoreHints(Operation *op, ArrayRef<NamedAttribute> hints,
                  const Cell &cell);

} // namespace anytile::legalize
