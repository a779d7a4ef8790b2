// Builds a `func.func` beside a `tt.func`, op by op.

#pragma once

#include "Target/Linalg/Builder.h"
#include "Target/Linalg/CopyPlan.h"

#include "mlir/IR/IRMapping.h"

namespace anytile::linalg_export {

/// Pointers become i64, in a scalar or a tensor.
Type exportedType(Type type);

/// A memref of rank 0.
Value memoryAtAddress(Builder &b, Value address, Type elementType);

class Exporter {
public:
  explicit Exporter(tt::FuncOp source);
  LogicalResult run();

private:
  // Exporter.cpp
  Value operator[](Value value) const { return values.lookup(value); }
  Values valuesOf(ValueRange range) const;
  /// Gives the operands of the block's terminator.
  Values emitBlock(Block &block, ValueRange arguments);
  Values emitOp(Operation *op);
  Values emitFor(scf::ForOp op);
  Values emitWhile(scf::WhileOp op);
  /// Reports an error, and gives stand-ins for the op's results.
  Values refuse(Operation *op, const Twine &reason);

  // Scalars.cpp
  Values emitElementwise(Operation *op);
  /// One element of an elementwise op, from one element of each operand.
  Value compute(Operation *op, Values in);
  Value computeReal(Operation *op, Values in);
  Value callExternal(tt::ExternOp op, ValueRange in);

  // Shapes.cpp
  /// One element of a source value. Index arithmetic is computed again, so that
  /// tensors of pointers and masks are left unused.
  Value elementAt(Value value, const Values &at);
  Value recompute(Value value, const Values &at, int &budget);
  std::optional<Values> rearrange(Operation *op);
  Box boxOf(const Window &window);
  Value reverse(Value tensor, ArrayRef<int64_t> steps);

  // Combine.cpp
  Values emitReduce(tt::ReduceOp op);
  Values emitScan(Operation *op, unsigned axis, bool reverse);
  Values emitMap(tt::MapOp op);
  Value emitDot(tt::DotOp op);
  Value emitHistogram(tt::HistogramOp op);
  Value emitSort(tile::SortOp op);

  // Memory.cpp
  /// What one copy moves: a part of the tile, and the memory that holds it.
  using Move = function_ref<void(const Box &part, Value memory)>;
  Value emitLoad(tt::LoadOp op);
  void emitStore(tt::StoreOp op);
  /// Fills what the copies of `plan` leave out.
  void fillRest(const CopyPlan &plan, Value scalar, Value buffer);
  void forEachCopy(const CopyPlan &plan, Value pointers, Move move);
  void cutAxes(const CopyPlan &plan, Values &first, Values &sizes,
               function_ref<void()> body);
  /// The memory from element `at` of `pointers`, with these sizes and strides.
  Value memoryAt(Value pointers, const Values &at, Extents sizes,
                 Extents strides);
  /// The same, for that one element.
  Value memoryOfElement(Value pointers, const Values &at);
  /// Makes a result element by element. Masked elements take `other`, or zero.
  Value gather(Operation *op, Value mask, Value other,
               function_ref<Value(const Values &)> element);

  // Effects.cpp
  Values emitAtomic(tt::AtomicRmwOp op);
  Value emitSwap(tt::AtomicCasOp op);
  void emitAssert(tt::AssertOp op);
  void emitPrint(tt::PrintOp op);
  void print(StringRef format, ValueRange arguments);

  tt::FuncOp source;
  Builder b;
  /// See Roots.h.
  DenseMap<Value, Value> roots;
  DenseMap<Operation *, CopyPlan> plans;
  IRMapping values;
  /// The memref that stands for each pointer argument.
  IRMapping memories;
  /// The three sizes of the grid, then the three program ids.
  Values grid;
  bool hasFailed = false;
};

} // namespace anytile::linalg_export
