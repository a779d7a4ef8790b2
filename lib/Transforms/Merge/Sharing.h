// When neighbouring programs multiply by the same tiles.
//
// A program finds its sequence by a search, and loads that sequence's keys up
// to its own last query. The search's result is a *key*: two programs with the
// same key load from the same addresses. The mask is an edge, so they load the
// same elements in all but their last rounds.

#pragma once

#include "Transforms/Merge/Edge.h"

namespace anytile::merge {

/// A loop with dots.
struct Loop {
  scf::ForOp op;
  int64_t step = 1;
  /// Whether members with equal keys multiply by the same tiles in any round
  /// that is within all their bounds and edges.
  bool isShared = false;
  SmallVector<Edge, 0> edges;
  /// Whether a member may have rounds of its own before, or after, those.
  bool hasHead = false;
  bool hasTail = false;
};

struct Sharing {
  /// Nothing if the neighbours along `axis` cannot be seen to share any loop.
  static std::optional<Sharing> find(tt::FuncOp kernel, unsigned axis);

  /// The `if` in `path[level]` that holds the next block of the path.
  scf::IfOp branchIn(size_t level) const {
    return cast<scf::IfOp>(path[level + 1]->getParentOp());
  }

  /// Whether no program returns early.
  bool alwaysReachesLoops() const { return path.size() == 1; }
  /// Whether the members of any group of this size have the same keys, as they
  /// do if the key is `program_id // size`.
  bool hasEqualKeysIn(int64_t size) const;

  unsigned axis = 0;
  /// From the kernel's body, through the arms that early returns make, to the
  /// block that has the loops.
  SmallVector<Block *> path;
  /// Integers in those blocks.
  SmallVector<Value> keys;
  SmallVector<Loop, 0> loops;
  /// The ops in those blocks that compute the conditions of the path, the keys,
  /// and the bounds and edges of the loops. None stores or multiplies.
  DenseSet<Operation *> probe;
};

} // namespace anytile::merge
