// Turns a kernel into one LLVM function, following a `Plan`.
//
// Every tile op becomes rolled loops over vectors of the machine's width, with
// a last vector of exactly the elements that remain. So code size does not
// depend on the size of a tile, and no padding exists.

#pragma once

#include "Target/Cpu/Elementwise.h"
#include "Target/Cpu/Outliner.h"
#include "Target/Cpu/Plan.h"

#include <map>

namespace anytile::cpu {

/// The elements of a tile that the lanes of one vector hold: `width` of them,
/// from `at`, `step` apart along `axis`. With a width of 1, it is one element
/// in a scalar.
struct Lanes {
  SmallVector<llvm::Value *> at;
  unsigned axis = 0;
  unsigned width = 1;
  int64_t step = 1;
  /// If not null, which lanes exist. The first always does.
  llvm::Value *active = nullptr;

  /// The same lanes, with another coordinate on one axis.
  Lanes with(unsigned changed, llvm::Value *coordinate) const {
    Lanes moved = *this;
    moved.at[changed] = coordinate;
    return moved;
  }
  Lanes narrowed(unsigned count) const { return {at, axis, count, step}; }
};

/// A tile in memory. Strides are in bytes.
struct Buffer {
  llvm::Value *base;
  SmallVector<llvm::Value *> strides;
  Type elementType;
};

/// The operands of a `tile.load` or a `tile.store`, with its scalars emitted.
struct ContiguousAccess {
  Value pointers;
  /// Null if the bounds say all that the mask does.
  Value holes;
  llvm::Value *guard, *begin, *end;
  SmallVector<llvm::Value *> lower, upper, wrapPoints;
  /// The elements that are moved at a time.
  unsigned width;
};

/// A matrix that is being brought into the cache, a few lines at a time.
struct Fetch {
  llvm::Value *base, *pitch;
  int64_t rows, linesInRow;
  /// Whether `base` and `pitch` lead to the address of each row, not the row.
  bool isListed = false;
};

class Emitter {
public:
  Emitter(CodeBuilder &b, tt::FuncOp kernel, bool contract, bool isStrict)
      : b(b), kernel(kernel), plan(kernel, b.machine), outliner(b),
        contract(contract), isStrict(isStrict) {}

  LogicalResult run();

private:
  friend class DotEmitter;
  using Visitor = function_ref<void(const Lanes &)>;

  // Control.cpp
  void emitBody(Region &region);
  void emitOp(Operation *op);
  /// Drops the packed chunks that this op may make stale. See KeptChunks.cpp.
  void forgetStaleChunks(Operation *op);
  void emitFor(scf::ForOp op);
  void emitWhile(scf::WhileOp op);
  void emitIf(scf::IfOp op);
  /// Passes a value into the merge point whose target is `target`, and takes it
  /// out.
  void send(Value source, Value target);
  void receive(ValueRange targets, ValueRange storage);
  /// Applies a region to scalars or, if it is a straight line, to vectors.
  SmallVector<llvm::Value *> apply(Region &region,
                                   ArrayRef<llvm::Value *> arguments);
  llvm::Value *elementwise(Operation *op, ArrayRef<llvm::Value *> in,
                           unsigned width);

  // Buffers.cpp
  Buffer bufferAt(llvm::Value *base, ArrayRef<int64_t> shape, Type elementType);
  llvm::Value *inArena(int64_t offset) {
    return b.CreatePtrAdd(arena, b.index(offset));
  }
  /// The room that the plan gives a tile.
  Buffer ownBuffer(Value tile) {
    return bufferAt(inArena(plan.offsets.at(tile)), shapeOf(tile),
                    elementOf(tile));
  }
  /// Where the elements of a tile are now.
  Buffer bufferOf(Value tile);
  llvm::Value *addressOf(const Buffer &buffer, ArrayRef<llvm::Value *> at);
  /// `address` is a pointer to neighbouring elements, or a vector of pointers.
  llvm::Value *load(llvm::Value *address, Type elementType, unsigned width,
                    llvm::Value *active = nullptr,
                    llvm::Value *other = nullptr);
  void store(llvm::Value *address, llvm::Value *values,
             llvm::Value *active = nullptr);
  llvm::Value *read(const Buffer &buffer, const Lanes &lanes);
  void write(const Buffer &buffer, const Lanes &lanes, llvm::Value *values);
  /// The elements that a loop takes at a time.
  unsigned vectorWidth() const { return b.machine.vectorBytes / 4; }
  /// The same, or several times as many where a tile takes so few ops that the
  /// loop itself would cost as much.
  unsigned widthFor(Value tile) const;
  /// Loops over `lower <= i < upper` on every axis but `axis`, where it stays
  /// at 0.
  void forEachLine(ArrayRef<llvm::Value *> lower, ArrayRef<llvm::Value *> upper,
                   unsigned axis, Visitor visit);
  void forEachLine(ArrayRef<int64_t> shape, unsigned axis, Visitor visit);
  /// A vector of which only the first `count` lanes exist.
  Lanes masked(const Lanes &first, llvm::Value *count, unsigned width);
  /// Covers `from <= i < to` along the axis of `line`, `width` elements at a
  /// time.
  void forEachVector(const Lanes &line, llvm::Value *from, llvm::Value *to,
                     unsigned width, Visitor visit);
  void forEachVector(ArrayRef<int64_t> shape, unsigned width, Visitor visit);
  /// Gives a scalar, or the buffer of a tile, the values that `produce`
  /// returns.
  void define(Value result, unsigned width,
              function_ref<llvm::Value *(const Lanes &)> produce);
  /// Puts a tile at an offset in the arena, unless it is there already.
  void copy(Value tile, int64_t offset);
  void copy(const Buffer &from, const Buffer &to, ArrayRef<int64_t> shape);

  // Recompute.cpp
  using Memo = std::map<std::tuple<const void *, SmallVector<llvm::Value *>,
                                   unsigned, unsigned, int64_t>,
                        llvm::Value *>;
  /// Some elements of any value. A scalar is repeated.
  llvm::Value *evaluate(Value value, const Lanes &lanes);
  llvm::Value *evaluate(Value value, const Lanes &lanes, Memo &memo);
  /// The same, from the op that defines the value, even if it has a buffer.
  llvm::Value *compute(Value value, const Lanes &lanes, Memo &memo);
  llvm::Value *computeConstant(arith::ConstantOp op, const Lanes &lanes);
  llvm::Value *computeGather(tt::GatherOp op, const Lanes &lanes, Memo &memo);
  /// A reshape that a dot has absorbed. See Absorbed.h.
  llvm::Value *computeMerged(tt::ReshapeOp op, const Lanes &lanes, Memo &memo);
  /// The elements of a window's whole that are these elements of its part.
  Lanes through(const Window &window, const Lanes &lanes);

  // Shuffles.cpp
  void emitTranspose(tt::TransOp op);
  void emitJoin(tt::JoinOp op);
  void emitInsert(tile::InsertOp op);
  void emitSort(tile::SortOp op);
  void emitHistogram(tt::HistogramOp op);

  // Combine.cpp
  SmallVector<llvm::Value *> evaluateAll(ValueRange tiles, const Lanes &lanes);
  SmallVector<llvm::Value *> combine(Operation *op, ArrayRef<llvm::Value *> lhs,
                                     ArrayRef<llvm::Value *> rhs);
  SmallVector<llvm::Value *>
  fold(Operation *op, SmallVector<llvm::Value *> vectors, bool inOrder);
  SmallVector<llvm::Value *> reduceLine(tt::ReduceOp op, const Lanes &line);
  void emitReduce(tt::ReduceOp op);
  void scanLine(tt::ScanOp op, const Lanes &line);
  void emitScan(tt::ScanOp op);
  void emitMap(tt::MapOp op);

  // Prefetch.cpp
  void prefetch(llvm::Value *address, bool isNear);
  void prefetchLanes(const Buffer &buffer, const Lanes &lanes, bool isNear);
  void emitPrefetch(tile::PrefetchOp op);
  SmallVector<Buffer, 2> guessNextTiles(Operation *op);
  /// Fetches these elements of each of `nextTiles`.
  void fetchAhead(const Lanes &lanes);
  SmallVector<Fetch> planFetches(tt::DotOp op);
  /// Fetches one of so many equal shares of a matrix.
  void fetchShare(const Fetch &fetch, llvm::Value *share, int64_t shares);

  // ContiguousAccess.cpp
  template <typename Op>
  ContiguousAccess contiguousAccessOf(Op op);
  /// Visits the elements inside the bounds of `access`. The address of each
  /// of `streams` is known to `evaluate` meanwhile. Where `bypass` holds, the
  /// stores to a well aligned run go around the cache.
  void forEachRun(const ContiguousAccess &access,
                  ArrayRef<tile::LoadOp> streams,
                  function_ref<void(const Lanes &, llvm::Value *address,
                                    llvm::Value *active)>
                      move,
                  llvm::Value *bypass = nullptr);
  llvm::Value *loadWithHoles(llvm::Value *address, Type elementType,
                             llvm::Value *active, llvm::Value *other);
  /// For a load whose guard has failed.
  void emitLoadByVectors(tile::LoadOp op);
  void emitLoad(tile::LoadOp op);
  void emitStore(tile::StoreOp op);
  /// Where the rows of the two abut, writes them row by row, as whole lines of
  /// the cache.
  void emitStorePair(tile::StoreOp left, tile::StoreOp right);
  /// Whether the whole grid writes so much through this store that the cache
  /// could not keep it. It is one of `abreast` that write side by side.
  llvm::Value *overflowsCache(tile::StoreOp op, int64_t abreast);
  void repayLoans(tile::StoreOp op);
  void point(Value tile, const Buffer &buffer);

  // Effects.cpp
  void emitGatherLoad(Value result, Value pointers, Value mask, Value other);
  void emitScatterStore(Value pointers, Value value, Value mask);
  void emitAtomic(tt::AtomicRmwOp op);
  void emitSwap(tt::AtomicCasOp op);
  void emitPrint(tt::PrintOp op);
  void leaveIf(llvm::Value *condition, function_ref<llvm::Value *()> message);
  /// Takes the work of one run of some regions from the budget, by which a
  /// launch can be stopped.
  void spend(MutableArrayRef<Region> regions);
  void emitAssert(tt::AssertOp op);

  // Watch.cpp
  /// Makes a `checking::Site` for each access.
  void describeSites();
  void watch(Operation *op);

  CodeBuilder &b;
  tt::FuncOp kernel;
  Plan plan;
  Outliner outliner;
  bool contract, isStrict;
  DenseMap<Operation *, llvm::Constant *> sites;
  bool hasFailed = false, bypassing = false;
  llvm::Value *arena = nullptr, *program = nullptr, *grid = nullptr;
  DenseMap<Value, llvm::Value *> scalars;
  DenseMap<Value, llvm::AllocaInst *> carried;
  /// The base, then the strides, of each borrowed load.
  DenseMap<Value, SmallVector<llvm::AllocaInst *>> borrowed;
  /// For each load that is being streamed, where the current elements are.
  DenseMap<Value, llvm::Value *> streaming;
  /// Tiles that are taken to have these lanes, wherever they are asked for.
  DenseMap<Value, llvm::Value *> substitutes;
  /// While a deferred dot reads the tiles of an earlier round, where they are.
  DenseMap<Value, Buffer> replayed;
  /// For each deferred dot, the function that multiplies a chunk.
  DenseMap<Operation *, llvm::Function *> chunkFunctions;
  /// The rows that a `tile.prefetch` has left for a dot to fetch.
  DenseMap<Operation *, Fetch> rowsToFetch;
  DenseMap<Attribute, llvm::Value *> constants;
  /// What the op that is being emitted fetches as it goes.
  SmallVector<Buffer, 2> nextTiles;
};

} // namespace anytile::cpu
