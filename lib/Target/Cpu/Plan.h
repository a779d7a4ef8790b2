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

#include "Dialect/Tile/Tile.h"

namespace anytile::cpu {

/// The widest vector, in bytes, and the alignment of every buffer.
constexpr int64_t kVectorBytes = 64;
/// The most vectors across one panel of a dot's right operand.
constexpr int64_t kMaxPanelVectors = 5;
/// Fetching more of a tile ahead would push the tiles in use out of the
/// second-level cache.
constexpr int64_t kMaxFetchedBytes = int64_t{128} << 10;

struct Plan {
  /// The place in the arena of each buffer. Every other tile is recomputed.
  DenseMap<Value, int64_t> offsets;
  /// Room for a dot to pack its right operand, and for a loop to stage a value
  /// whose buffer the same `yield` overwrites.
  DenseMap<OpOperand *, int64_t> scratch;
  /// Loads that are read where they lie when they turn out to be one whole box.
  DenseSet<Value> borrowed;
  /// Borrowed loads that a dot copies, a few rows at a time, as it first needs
  /// them.
  DenseSet<Value> copiedByDot;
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
  int64_t arenaBytes = 0;
  /// Stores that go around the cache are not ordered by atomics, and a kernel
  /// with a dot is not bound by them.
  bool mayBypassCache = true;

  explicit Plan(tt::FuncOp kernel);

  bool isRecomputed(Value value) const {
    return isTile(value) && !offsets.contains(value);
  }
};

/// The tiles of a kernel that are buffers.
DenseSet<Value> chooseBuffers(tt::FuncOp kernel);

/// Whether a `trans` changes which elements are neighbours, and moves data to
/// do so.
bool turnsData(tt::TransOp op);

} // namespace anytile::cpu
