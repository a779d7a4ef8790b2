// Turns a kernel of tiles into the code of one thread, which holds its part of
// each tile as one scalar for each register. A target derives from `Lowering`.
//
// Control flow is the same for all threads that share a tile, except inside a
// combiner. A barrier separates any two accesses of which one writes, so that a
// load ends before the next store begins, whichever threads make them.
//
// Extents that are not powers of two are taken by control flow, elementwise
// ops, views, loads, stores and reductions within a warp.

#pragma once

#include "Simt/Layouts.h"
#include "Simt/ThreadBuilder.h"

namespace anytile::simt {

/// One thread's part of a tile. A scalar is a tile of one element. A dead
/// register may be null.
struct ThreadTile {
  Distribution layout;
  Values registers;

  /// The element with this index, whatever the thread's own bits of it are.
  Value at(uint32_t index) const { return registers[layout.registerOf(index)]; }
};

class Lowering {
public:
  /// `targetName` is for errors.
  Lowering(ThreadBuilder &b, StringRef targetName, Geometry geometry,
           const Layouts &layouts)
      : geometry(geometry), layouts(layouts), b(b), targetName(targetName) {
    b.setListener(&size);
  }
  Lowering(const Lowering &) = delete;
  virtual ~Lowering() { b.setListener(nullptr); }

protected:
  // What a target supplies.

  /// The type that holds one element of a value of this type.
  virtual Type storageOf(Type type) = 0;
  virtual Value programId(unsigned axis) = 0;
  virtual Value programCount(unsigned axis) = 0;
  /// An elementwise op on one element. Null if the target lacks it.
  virtual Value emitScalar(Operation *op, ArrayRef<Value> operands) = 0;
  /// Waits for all threads that share a tile, and orders their accesses.
  virtual void emitBarrier() = 0;
  /// The 32-bit word that another lane of this warp has.
  virtual Value shuffleWord(Value word, Value lane) = 0;
  /// The same, from the lane whose number differs from this one's by `mask`.
  virtual Value shuffleWordXor(Value word, uint32_t mask);
  /// A pointer to scratch memory of at least this size, which all threads see.
  virtual Value sharedMemory(uint32_t bytes) = 0;
  /// Emits an op that the target does in its own way: dots, atomics, block
  /// accesses and its own ops. False leaves the op to this class.
  virtual bool emitTargetOp(Operation *op) = 0;
  /// One element of global memory. A null condition always holds.
  virtual Value readIf(Value condition, Value address, Value other,
                       bool isVolatile);
  virtual void writeIf(Value condition, Value address, Value element);

  // What a target may call.

  /// Accesses to global memory that no barrier has yet followed.
  struct Pending {
    bool reads = false;
    bool writes = false;

    void add(Pending other) {
      reads |= other.reads;
      writes |= other.writes;
    }
  };

  /// What an op does to global memory, for a target with accesses of its own.
  virtual Pending accessesOf(Operation *op);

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
  /// Emits the kernel where the builder stands. `threadNumber` is an i32.
  LogicalResult emitKernel(tt::FuncOp kernel, Value threadNumber,
                           ValueRange arguments);
  InFlightDiagnostic refuse(Operation *op);
  /// Whether the kernel has been refused, as it is once its code is too long.
  /// A loop that multiplies the code asks in each round.
  bool mustStop();
  /// Adds to the code's length for a loop or a branch that carries registers.
  void countCarried(int64_t registers);
  Distribution layoutOf(Value value) const;
  /// The live registers of `sources`, as `targets` hold them.
  Values send(ValueRange sources, ValueRange targets);
  /// Gives `targets` their live registers, in order.
  void receive(ValueRange targets, ValueRange registers);
  void define(Value value, const ThreadTile &part);
  /// Applies a region, such as a combiner, to scalars that may differ between
  /// threads.
  Values apply(Region &region, ArrayRef<Value> arguments);

  // Recompute.cpp
  /// Any value, in any distribution. A scalar is repeated.
  ThreadTile get(Value value, const Distribution &layout);
  SmallVector<ThreadTile> getAll(ValueRange values, const Distribution &layout);
  Value scalar(Value value) { return held.at(value).registers[0]; }
  /// The bits of the index that this thread supplies.
  Value ownIndex(const Distribution &layout);
  Values indices(const Distribution &layout);
  /// Whether this thread is the first of those that hold the same elements.
  /// Null if all are.
  Value isFirstCopy(const Distribution &layout, unsigned fromBit = 0);

  // Exchange.cpp
  void barrier();
  /// The address of one of `count` elements in shared memory.
  Value shared(Value index, unsigned bytes, uint32_t count);
  /// Emits a barrier if `next` must wait for earlier accesses.
  void order(Pending next);
  /// The elements at any indices, through shared memory. Threads take part only
  /// if `writes`, which may be null.
  Values fetch(const ThreadTile &part, const Values &wanted, Value writes = {});

  // Memory.cpp
  /// For each register, whether the access is made there. Null where it is.
  Values guards(Value mask, const Distribution &layout, bool once);
  /// Whether this thread's element in a live register lies within an odd shape.
  /// Null if every thread's does.
  Value isLiveHere(ArrayRef<int64_t> shape, const Distribution &layout,
                   uint32_t reg);
  ThreadTile loadElements(tt::LoadOp op, const Distribution &layout);
  void storeElements(tt::StoreOp op, const ThreadTile &part);

  Geometry geometry;
  const Layouts &layouts;
  /// The number of this thread in its program.
  Value thread;
  bool inCombiner = false;
  /// Set by a target whose instructions take two floats of 16 bits in a word.
  bool pairsHalves = false;

private:
  /// Counts the ops that are emitted, and the registers that are computed.
  struct Size : OpBuilder::Listener {
    int64_t count = 0;

    void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override {
      ++count;
    }
  };

  // Control.cpp
  void emitBody(Region &region);
  void emitOp(Operation *op);
  bool isPaired(Value value);
  SmallVector<Type> typesOf(ValueRange targets);
  void emitRegion(Region &from, Region &to, ValueRange yielded);
  void emitControl(Operation *op);

  // Recompute.cpp
  ThreadTile compute(Value value, const Distribution &layout);
  ThreadTile computeView(OpResult result, const IndexMap &view,
                         const Distribution &layout);

  // Exchange.cpp
  /// Moves a value of any type between lanes, a word at a time.
  Value shuffle(Value value, function_ref<Value(Value)> moveWord);
  ThreadTile convert(const ThreadTile &part, const Distribution &layout);
  ThreadTile convertInWarp(const ThreadTile &part, const Distribution &layout);
  /// For each element, the one whose index differs from its own in one bit.
  ThreadTile partners(const ThreadTile &part, uint32_t bit);

  // Combine.cpp
  void emitReduce(tt::ReduceOp op);
  void emitScan(tt::ScanOp op);
  void emitMap(tt::MapOp op);
  void emitGather(tt::GatherOp op);
  void emitHistogram(tt::HistogramOp op);

  // Memory.cpp
  void emitStore(tt::StoreOp op);

  ThreadBuilder &b;
  StringRef targetName;
  DenseMap<Value, ThreadTile> held;
  /// The recomputed and the converted tiles that are in scope, and the order
  /// that they came in.
  using Memo = std::map<std::pair<const void *, Distribution>, ThreadTile>;
  Memo memo;
  SmallVector<Memo::iterator> recent;
  std::map<Distribution, Value> ownIndices;
  Pending pending;
  bool hasFailed = false;
  Size size;
};

/// What one use of shared memory takes at most: half of what an Xe work-group
/// may have.
constexpr uint32_t kSharedBytes = 64 << 10;

} // namespace anytile::simt
