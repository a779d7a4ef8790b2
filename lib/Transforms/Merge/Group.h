// The scalar code by which a block finds which members of its group merge.
//
// It runs a copy of the probe for each member. Those that reach the loops and
// have the same keys merge, if they have enough rounds in common. Every block
// of a group comes to the same answer.

#pragma once

#include "Transforms/Merge/Sharing.h"

namespace anytile::merge {

/// Values of the counter of a loop, and numbers of its rounds, as i64.
struct CommonRounds {
  /// The lower bound of the first member that merges.
  Value lower;
  /// The counter in the first common round.
  Value begin;
  Value count;
};

struct Group {
  /// The id of the first member, and how many programs the axis has.
  Value first;
  Value extent;
  /// An i32, with bit m set if member m merges.
  Value members;
  /// The id of each member. One that does not merge has the id of one that
  /// does, so that its scalar code is safe to run.
  SmallVector<Value> ids;
  /// As `Sharing` lists them.
  SmallVector<Value> keys;
  SmallVector<CommonRounds> loops;
};

/// Which sets of members merge. The last two ignore how few rounds they have in
/// common.
enum class Quorum : uint8_t { WhereItPays, AnyTwo, AnyOne };

struct GroupOptions {
  int64_t size;
  /// If the block has a program of its own, its id. Only members with its keys
  /// then count.
  Value own;
  Quorum quorum;
};

Group emitGroup(TileBuilder &b, const Sharing &sharing, Value first,
                Value extent, const GroupOptions &options);

/// Whether bit `member` of `members` is set. Both may be tiles.
Value hasMember(TileBuilder &b, Value members, Value member);

/// Copies `op` as the program with this `id` runs it, on an axis of `extent`.
void cloneFor(TileBuilder &b, Operation &op, IRMapping &mapping, unsigned axis,
              Value id, Value extent);

} // namespace anytile::merge
