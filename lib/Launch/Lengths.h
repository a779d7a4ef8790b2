// Chooses the true lengths that a hand-padded kernel is compiled for.
//
// A softmax has a tile of 1024 and masks it with `i < n`. A launch with n = 600
// gets a variant in which n is that constant, so the tile can be trimmed. Each
// set of lengths costs a compilation, so only the first few sets get one.

#pragma once

#include "Launch/Arguments.h"

#include <set>

namespace anytile::launch {

class LengthChooser {
public:
  /// `bounds` has each argument that may end a padded axis, with the longest
  /// length at which trimming pays. An axis is left padded in a launch that has
  /// fewer than `leastElements` along it, counting every program.
  LengthChooser(Facts bounds, size_t maxSets, int64_t leastElements = 0)
      : bounds(std::move(bounds)), maxSets(maxSets),
        leastElements(leastElements) {}

  /// The values to assume. With none, the launch runs padded.
  Facts choose(const Grid &grid, Arguments arguments);
  const Facts &getBounds() const { return bounds; }

private:
  Facts bounds;
  size_t maxSets;
  int64_t leastElements;
  std::set<Facts> sets;
};

} // namespace anytile::launch
