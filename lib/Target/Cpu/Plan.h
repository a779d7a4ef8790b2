// Where each tile of a kernel lives on the CPU.
//
// A tile is either *recomputed*, a vector at a time, inside each loop that
// needs it, or kept in a *buffer* in the thread's arena. In a softmax,
//
//   x = load(p + arange(0, N))   a buffer, borrowed from memory when it can be
//   e = exp(x - max(x))          a buffer, since two loops read it
//   store(q, e / sum(e))         the quotient and the addresses are recomputed
//
// Buffers share the arena by liveness, and an op that reads a dying buffer
// element for element writes its result in place.

#pragma once

#include "Target/Cpu/Dot/DotLayout.h"

namespace anytile::cpu {

/// The widest vector, in bytes, and the alignment of every buffer.
constexpr int64_t kVectorBytes = 64;
/// Fetching more of a tile ahead would push the tiles in use out of the
/// second-level cache.
constexpr int64_t kMaxFetchedBytes = int64_t{128} << 10;

struct Plan {
  /// The place in the arena of each buffer. Every other tile is recomputed.
  DenseMap<Value, int64_t> offsets;
  /// Room for a loop to stage a value whose buffer the same `yield` overwrites.
  DenseMap<OpOperand *, int64_t> scratch;
  /// Loads that are read where they lie when they turn out to be one whole box.
  DenseSet<Value> borrowed;
  /// For each store, the borrowed loads that it must copy first if it overlaps
  /// them.
  DenseMap<Operation *, SmallVector<Value, 2>> loans;
  /// Loads that need not be one box, and that only one store uses. They wait
  /// for it, and it reads them run by run if it does not overlap them.
  DenseSet<Value> streamed;
  DenseMap<Operation *, SmallVector<tile::LoadOp, 2>> streams;
  /// Pairs of stores that may write the two halves of each row. The left one
  /// waits for the right.
  DenseMap<Operation *, tile::StoreOp> leftOf;
  DenseSet<Operation *> waiting;
  /// For an op, the borrowed loads whose next tiles it fetches, each with the
  /// place in the arena that remembers where its last tile was.
  DenseMap<Operation *, SmallVector<std::pair<Value, int64_t>, 2>> fetchesAhead;
  llvm::MapVector<Operation *, DotLayout> dots;
  /// The dots that each loop defers, and those that keep packed chunks.
  DenseMap<Operation *, SmallVector<tt::DotOp, 1>> deferredIn;
  SmallVector<tt::DotOp> keepingDots;
  /// For each `tile.live_rows`, and each dot that it speaks of, the place of
  /// its count.
  DenseMap<Operation *, int64_t> liveRows;
  int64_t arenaBytes = 0;
  /// Stores that go around the cache are not ordered by atomics, and a kernel
  /// with a dot is not bound by them.
  bool mayBypassCache = true;

  Plan(tt::FuncOp kernel, const Machine &machine);

  bool isRecomputed(Value value) const {
    return isTile(value) && !offsets.contains(value);
  }
};

inline int64_t bytesOfTile(Value tile) {
  return countElements(shapeOf(tile)) * bytesOf(tile.getType());
}

/// The tiles of a kernel that are buffers.
DenseSet<Value> chooseBuffers(tt::FuncOp kernel);

/// Whether a tile is made of ranges and broadcasts alone, by a short search.
bool isPattern(Value tile);

/// Whether a `trans` changes which elements are neighbours, and moves data to
/// do so.
bool turnsData(tt::TransOp op);

} // namespace anytile::cpu
