// Turns a kernel of tiles into the code of one work-item, which holds its part
// of each tile as one scalar for each register.
//
// Control flow is the same for the whole work-group, except inside a combiner.
// A barrier separates any two accesses of which one writes, so that a load ends
// before the next store begins, whichever items make them.

#pragma once

#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Layouts.h"
#include "Target/Xe/Surface.h"

namespace anytile::xe {

/// One work-item's part of a tile. A scalar is a tile of one element.
struct Part {
  Distribution layout;
  Values registers;

  /// The element with this index, whatever the item's own bits of it are.
  Value at(uint32_t index) const { return registers[layout.registerOf(index)]; }
};

/// A `BlockAccess` whose formulas have become scalars of the kernel.
struct Blocks {
  Placement placement;
  BlockPlan plan;
  SurfaceOf<Value> surface;
  unsigned elementBytes;
};

class Lowering {
public:
  Lowering(ModuleOp target, Geometry geometry, const Layouts &layouts,
           const DenseMap<Operation *, Blocks> &blocks)
      : b(target), target(target), geometry(geometry), layouts(layouts),
        blocks(blocks) {
    b.setListener(&size);
  }

  LogicalResult run(tt::FuncOp kernel);

private:
  /// Accesses to global memory that no barrier has yet followed.
  struct Pending {
    bool reads = false;
    bool writes = false;

    void add(Pending other) {
      reads |= other.reads;
      writes |= other.writes;
    }
  };

  /// Counts the ops that are emitted, and the registers that are computed.
  struct Size : OpBuilder::Listener {
    int64_t count = 0;

    void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override {
      ++count;
    }
  };

  /// Lives while a region is emitted, which may or may not run.
  class Scope {
  public:
    explicit Scope(Lowering &owner)
        : owner(owner), known(owner.recent.size()), pending(owner.pending) {}
    Scope(const Scope &) = delete;
    ~Scope();

  private:
    Lowering &owner;
    size_t known;
    Pending pending;
  };

  // Control.cpp
  InFlightDiagnostic refuse(Operation *op);
  /// Whether the kernel has been refused, as it is once its code is too long.
  /// A loop that multiplies the code asks in each round.
  bool mustStop();
  void emitBody(Region &region);
  Values programIds();
  void emitOp(Operation *op);
  SmallVector<Type> typesOf(ValueRange targets);
  /// The registers of `sources`, as `targets` hold them, and the reverse.
  Values send(ValueRange sources, ValueRange targets);
  void receive(ValueRange targets, ValueRange registers);
  void emitRegion(Region &from, Region &to, ValueRange yielded);
  void emitControl(Operation *op);
  /// Applies a combiner, or the body of a map, to scalars.
  Values apply(Region &region, ArrayRef<Value> arguments);

  // Recipes.cpp
  /// Any value, in any distribution. A scalar is repeated.
  Part get(Value value, const Distribution &layout);
  Value scalar(Value value) { return held.at(value).registers[0]; }
  Part compute(Value value, const Distribution &layout);
  Part computeView(OpResult result, const IndexMap &view,
                   const Distribution &layout);
  void define(Value value, const Part &part);
  /// The bits of the index that this work-item supplies.
  Value ownIndex(const Distribution &layout);
  Values indices(const Distribution &layout);
  /// Whether this item is the first of those that hold the same elements. Null
  /// if all are.
  Value isFirstCopy(const Distribution &layout, unsigned fromBit = 0);

  // Exchange.cpp
  void barrier();
  void order(Pending next);
  Part convert(const Part &part, const Distribution &layout);
  Part convertInSubGroup(const Part &part, const Distribution &layout);
  Value shared(Value index, unsigned bytes, uint32_t count);
  /// The elements at any indices, through shared memory. Items take part only
  /// if `writes`, which may be null.
  Values fetch(const Part &part, const Values &wanted, Value writes = {});
  /// For each element, the one whose index differs from its own in one bit.
  Part partners(const Part &part, uint32_t bit);

  // Combine.cpp
  SmallVector<Part> getAll(ValueRange values, const Distribution &layout);
  void emitReduce(tt::ReduceOp op);
  void emitScan(tt::ScanOp op);
  void emitMap(tt::MapOp op);
  void emitGather(tt::GatherOp op);
  void emitHistogram(tt::HistogramOp op);

  // Dot.cpp
  void emitDot(tt::DotOp op);
  void emitDpas(tt::DotOp op, const Part &lhs, const Part &rhs, Part &sums);

  // Memory.cpp
  /// For each register, whether the access is made there. Null where it is.
  Values guards(Value mask, const Distribution &layout, bool once);
  Part loadLanes(tt::LoadOp op, const Distribution &layout);
  void emitLoad(tt::LoadOp op);
  void emitStore(tt::StoreOp op);
  void emitAtomic(Operation *op);
  void emitPrint(tt::PrintOp op);
  void emitAssert(tt::AssertOp op);

  // BlockIo.cpp
  /// The surface and the coordinates of one message.
  Values locate(const Blocks &access, const Distribution &layout,
                uint32_t message);
  Part loadBlocks(tt::LoadOp op, const Blocks &access,
                  const Distribution &layout);
  void storeBlocks(const Blocks &access, const Part &part);

  ItemBuilder b;
  ModuleOp target;
  Geometry geometry;
  const Layouts &layouts;
  const DenseMap<Operation *, Blocks> &blocks;

  /// The number of this work-item in its group.
  Value item;
  DenseMap<Value, Part> held;
  /// Recipes and conversions that are in scope, and the order they came in.
  using Memo = std::map<std::pair<const void *, Distribution>, Part>;
  Memo memo;
  SmallVector<Memo::iterator> recent;
  std::map<Distribution, Value> ownIndices;
  LLVM::GlobalOp sharedMemory;
  Pending pending;
  bool inCombiner = false;
  bool hasFailed = false;
  Size size;
};

/// What one use of shared memory takes at most: half of what a work-group may
/// have.
constexpr uint32_t kSharedBytes = 64 << 10;

} // namespace anytile::xe
