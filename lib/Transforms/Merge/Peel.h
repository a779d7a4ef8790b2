// The program that each merging member runs, before their rows are stacked.

#pragma once

#include "Transforms/Merge/Group.h"

namespace anytile::merge {

/// The kernel's body, for a member that is known to reach the loops and to have
/// the group's keys. Each loop is cut into a head, the common rounds and a
/// tail. In the common rounds, the bounds are the group's and the edges are
/// constants, so neither depends on the member.
class Peeled {
public:
  Peeled(const Sharing &sharing, const Group &group, Location location);
  ~Peeled() { block.dropAllDefinedValueUses(); }

  /// Its one argument is the member's id.
  Block block;
  /// The loops of common rounds, and the heads, tails and loops with none.
  SmallVector<Operation *> common, apart;
  /// The heads and tails alone.
  SmallVector<Operation *> ends;

private:
  void copyFrom(TileBuilder &b, size_t level);
  void copyLoop(TileBuilder &b, Loop loop, const CommonRounds &rounds);

  const Sharing &sharing;
  const Group &group;
  IRMapping mapping;
};

} // namespace anytile::merge
