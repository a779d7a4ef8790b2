// One rule for each kind of op.
//
// A rule asks for its operands in whatever partition suits it, and defines its
// results in whatever partition comes out. Where that is the partition of the
// axis classes, as it nearly always is, nothing moves. Padding holds junk, and
// a rule neutralises it only where it could be observed.

#pragma once

#include "Transforms/Flattener.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/Legalize/Pieces.h"

namespace anytile::legalize {

class Legalizer : public Flattener {
public:
  Legalizer(ModuleOp module, const Options &options)
      : Flattener(module), options(options),
        classes(module, options.policy, options.device),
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
  Pieces get(Value value, const TilePartition &tilePartition) {
    return p.conform(get(value), tilePartition);
  }
  SmallVector<Pieces> getAll(ValueRange values,
                             const TilePartition &tilePartition);
  void define(Value value, const Pieces &pieces);
  /// Defines values from the results of one op for each cell.
  void defineAll(ValueRange values, const TilePartition &tilePartition,
                 function_ref<SmallVector<Value>(const Cell &)> make);

  // ElementRules.cpp
  /// A copy of `op` for each cell, on the given operands.
  void copyPerCell(Operation *op, const TilePartition &tilePartition,
                   ArrayRef<Pieces> operands);
  void legalizeElementwise(Operation *op);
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

  const Options &options;
  AxisClasses classes;
  Report report;
  PieceBuilder p{b};
  /// The pieces of each tile that is not one whole piece.
  DenseMap<Value, Pieces> table;
};

/// Whether a constant has elements that differ, which Triton cannot lower.
bool isVaryingConstant(Operation *op);

// Workarounds.cpp

/// Whether `op` is a reduce or a scan with control flow in its combiner.
bool isBranchingCombiner(Operation *op);
void avoidTritonFaults(ModuleOp module, const Device &device);

// AmdWorkarounds.cpp

void avoidAmdFaults(ModuleOp module);

// Hints.cpp

/// Removes the `tt.contiguity` hint and its kin from an op, and returns them.
SmallVector<NamedAttribute> takeHints(Operation *op);
/// Gives the op that makes one cell of a tile as much of them as holds there.
void restoreHints(Operation *op, ArrayRef<NamedAttribute> hints,
                  const Cell &cell);

} // namespace anytile::legalize
