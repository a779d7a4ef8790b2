// Turns a kernel into one LLVM function, following a `Plan`.
//
// Every tile op becomes rolled loops over vectors of the machine's width, with
// a last vector of exactly the lanes that remain. So code size does not depend
// on the size of a tile, and no padding exists.

#pragma once

#include "Target/Cpu/Lanewise.h"
#include "Target/Cpu/Pairs.h"
#include "Target/Cpu/Plan.h"

#include <map>

namespace anytile::cpu {

/// Some lanes of a tile: `width` of them, from `at`, `step` apart along `axis`.
struct Lanes {
  Codes at;
  unsigned axis = 0;
  unsigned width = 1;
  int64_t step = 1;
  /// If not null, which lanes exist. The first always does.
  Code active = nullptr;

  /// The same lanes, with another coordinate on one axis.
  Lanes with(unsigned changed, Code coordinate) const {
    Lanes moved = *this;
    moved.at[changed] = coordinate;
    return moved;
  }
  Lanes narrowed(unsigned count) const { return {at, axis, count, step}; }
};

/// Lanes in memory. Strides are in bytes.
struct Buffer {
  Code base;
  Codes strides;
  Type lane;
};

/// The operands of a `tile.load` or a `tile.store`, with its scalars emitted.
struct Runs {
  Value pointers;
  /// Null if the bounds say all that the mask does.
  Value holes;
  Code guard, begin, end;
  Codes lower, upper, seams;
};

/// A matrix that is being brought into the cache, a few lines at a time.
struct Fetch {
  Code base, pitch;
  llvm::AllocaInst *row;
  int64_t rows, linesInRow;
};

class Emitter {
public:
  Emitter(CodeBuilder &b, tt::FuncOp kernel, bool contract)
      : b(b), kernel(kernel), plan(kernel), contract(contract) {}

  LogicalResult run();

private:
  using Visitor = function_ref<void(const Lanes &)>;

  // Control.cpp
  void emitBody(Region &region);
  void emitOp(Operation *op);
  void emitFor(scf::ForOp op);
  void emitWhile(scf::WhileOp op);
  void emitIf(scf::IfOp op);
  /// Passes a value into the junction whose target is `target`, and takes it
  /// out.
  void send(Value source, Value target);
  void receive(ValueRange targets, ValueRange storage);
  /// Applies a region to scalars or, if it is a straight line, to vectors.
  Codes apply(Region &region, ArrayRef<Code> arguments);
  Code lanewise(Operation *op, ArrayRef<Code> in, unsigned width);

  // Buffers.cpp
  Buffer bufferAt(Code base, ArrayRef<int64_t> shape, Type lane);
  Code inArena(int64_t offset) {
    return b.CreatePtrAdd(arena, b.index(offset));
  }
  /// The room that the plan gives a tile.
  Buffer ownBuffer(Value tile) {
    return bufferAt(inArena(plan.offsets.at(tile)), shapeOf(tile),
                    elementOf(tile));
  }
  /// Where the lanes of a tile are now.
  Buffer bufferOf(Value tile);
  /// A buffer of bf16, as one of pairs along its last axis.
  Buffer asPairs(Buffer buffer);
  /// The buffer of a `trans` of which `turnsPairs` holds.
  Buffer turnedPairs(tt::TransOp op);
  Code addressOf(const Buffer &buffer, ArrayRef<Code> at);
  /// `address` is a pointer to neighbouring lanes, or a vector of pointers.
  Code load(Code address, Type lane, unsigned width, Code active = nullptr,
            Code other = nullptr);
  void store(Code address, Code lanes, Code active = nullptr);
  Code read(const Buffer &buffer, const Lanes &lanes);
  void write(const Buffer &buffer, const Lanes &lanes, Code values);
  /// The lanes that a loop takes at a time.
  unsigned vectorWidth() const { return b.machine.vectorBytes / 4; }
  /// Loops over `lower <= i < upper` on every axis but `axis`, where it stays
  /// at 0.
  void forEachLine(ArrayRef<Code> lower, ArrayRef<Code> upper, unsigned axis,
                   Visitor visit);
  void forEachLine(ArrayRef<int64_t> shape, unsigned axis, Visitor visit);
  /// A vector of which only the first `count` lanes exist.
  Lanes masked(const Lanes &first, Code count, unsigned width);
  /// Covers `from <= i < to` along the axis of `line`, `width` lanes at a time.
  void forEachVector(const Lanes &line, Code from, Code to, unsigned width,
                     Visitor visit);
  void forEachVector(ArrayRef<int64_t> shape, unsigned width, Visitor visit);
  /// Gives a scalar, or the buffer of a tile, the lanes that `produce` returns.
  void define(Value result, unsigned width,
              function_ref<Code(const Lanes &)> produce);
  /// Puts a tile at an offset in the arena, unless it is there already.
  void copy(Value tile, int64_t offset);
  void copy(const Buffer &from, const Buffer &to, ArrayRef<int64_t> shape);

  // Recipes.cpp
  using Memo =
      std::map<std::tuple<const void *, Codes, unsigned, unsigned, int64_t>,
               Code>;
  /// Some lanes of any value. A scalar is repeated.
  Code evaluate(Value value, const Lanes &lanes);
  Code evaluate(Value value, const Lanes &lanes, Memo &memo);
  /// The same, from the op that defines the value, even if it has a buffer.
  Code compute(Value value, const Lanes &lanes, Memo &memo);
  Code computeConstant(arith::ConstantOp op, const Lanes &lanes);
  Code computeGather(tt::GatherOp op, const Lanes &lanes, Memo &memo);
  /// Some pairs of a dot's right operand, whose rows `lanes` counts in pairs.
  Code evaluatePairs(Value right, const Lanes &lanes);
  /// The lanes of a window's whole that are these lanes of its part.
  Lanes through(const Window &window, const Lanes &lanes);

  // Shuffles.cpp
  void emitTranspose(tt::TransOp op);
  void emitJoin(tt::JoinOp op);
  void emitInsert(tile::InsertOp op);
  void emitSort(tile::SortOp op);
  void emitHistogram(tt::HistogramOp op);

  // Combine.cpp
  Codes evaluateAll(ValueRange tiles, const Lanes &lanes);
  Codes combine(Operation *op, ArrayRef<Code> lhs, ArrayRef<Code> rhs);
  Codes fold(Operation *op, Codes vectors, bool inOrder);
  Codes reduceLine(tt::ReduceOp op, const Lanes &line);
  void emitReduce(tt::ReduceOp op);
  void scanLine(tt::ScanOp op, const Lanes &line);
  void emitScan(tt::ScanOp op);
  void emitMap(tt::MapOp op);

  // Dot.cpp
  void emitDot(tt::DotOp op);
  void emitPanel(tt::DotOp op, const Lanes &corner, int64_t columns,
                 int64_t first, int64_t end, ArrayRef<Fetch> fetches,
                 SmallestFactor *smallest);

  // Prefetch.cpp
  void prefetch(Code address, bool isNear);
  void prefetchLanes(const Buffer &buffer, const Lanes &lanes, bool isNear);
  SmallVector<Buffer, 2> guessNextTiles(Operation *op);
  /// Fetches these lanes of each of `nextTiles`.
  void fetchAhead(const Lanes &lanes);
  SmallVector<Fetch> planFetches(tt::DotOp op);
  /// Fetches the next of so many equal shares. Those that are better spread
  /// over the `rounds` of a loop are returned instead, for `fetchRound`.
  SmallVector<Fetch> fetchShare(ArrayRef<Fetch> fetches, int64_t shares,
                                int64_t rounds);
  void fetchRound(const Fetch &share, Code round, int64_t rounds);

  // Runs.cpp
  template <typename Op>
  Runs runsOf(Op op);
  /// Visits the lanes that are inside the bounds of `runs`. The address of each
  /// of `streams` is known to `evaluate` meanwhile. Where `bypass` holds, the
  /// stores to a well aligned run go around the cache.
  void
  forEachRun(const Runs &runs, ArrayRef<tile::LoadOp> streams,
             function_ref<void(const Lanes &, Code address, Code active)> move,
             Code bypass = nullptr);
  void emitLoad(tile::LoadOp op);
  void emitStore(tile::StoreOp op);
  /// Where the rows of the two abut, writes them row by row, as whole lines of
  /// the cache.
  void emitStorePair(tile::StoreOp left, tile::StoreOp right);
  /// Whether the whole grid writes so much through this store that the cache
  /// could not keep it. It is one of `abreast` that write side by side.
  Code overflowsCache(tile::StoreOp op, int64_t abreast);
  void repayLoans(tile::StoreOp op);
  void point(Value tile, const Buffer &buffer);

  // Effects.cpp
  void emitGatherLoad(Value result, Value pointers, Value mask, Value other);
  void emitScatterStore(Value pointers, Value value, Value mask);
  void emitAtomic(tt::AtomicRmwOp op);
  void emitSwap(tt::AtomicCasOp op);
  void emitPrint(tt::PrintOp op);
  void leaveIf(Code condition, function_ref<Code()> message);
  /// Takes the work of one run of a region from the budget, by which a launch
  /// can be stopped.
  void spend(Region &region);
  void emitAssert(tt::AssertOp op);

  CodeBuilder &b;
  tt::FuncOp kernel;
  Plan plan;
  bool contract;
  bool hasFailed = false, bypassing = false;
  Code arena = nullptr, program = nullptr, grid = nullptr;
  DenseMap<Value, Code> scalars;
  DenseMap<Value, llvm::AllocaInst *> carried;
  /// The base, then the strides, of each borrowed load.
  DenseMap<Value, SmallVector<llvm::AllocaInst *>> borrowed;
  /// For each load that is being streamed, where the current lanes are.
  DenseMap<Value, Code> streaming;
  DenseMap<Attribute, Code> constants;
  /// What the op that is being emitted fetches as it goes.
  SmallVector<Buffer, 2> nextTiles;
};

} // namespace anytile::cpu
