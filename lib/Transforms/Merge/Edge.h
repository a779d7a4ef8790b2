// A comparison that differs between members, but only near the ends of a loop.
//
// In `for j in range(0, n)`, a member masks its keys by `32 * j + i < length`,
// with `i` from 0 to 31 and a length of its own. The mask keeps everything in
// round t if `32 * t + 31 - length < 0`. With lengths of 80 and 96, that is so
// for both members in rounds 0 and 1, in which they load the same tile.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::merge {

/// Numbers of rounds, as i64. The end is not included.
struct Rounds {
  Value begin;
  Value end;
};

struct Edge {
  /// Nothing unless both sides are sums of ranges, of scalars from outside the
  /// loop and of counters of its rounds, each times a constant.
  static std::optional<Edge> of(arith::CmpIOp compare, scf::ForOp loop,
                                bool truth);

  /// Drops the rounds in which some element of the comparison may not be
  /// `truth`, and all of them if its arithmetic may overflow. `count` is the
  /// number of the loop's rounds, and `scalars` maps those of the terms.
  Rounds narrow(TileBuilder &b, Rounds rounds, Value count,
                const IRMapping &scalars) const;

  arith::CmpIOp compare;
  bool truth = true;

  /// Every element is `truth` in round t if `terms + offset + slope * t < 0`.
  struct Term {
    Value scalar;
    int64_t factor;
  };
  SmallVector<Term> terms;
  int64_t offset = 0;
  int64_t slope = 0;
  /// The same two as sums of absolute values. With those of the terms, they
  /// bound every step of the comparison's own arithmetic.
  int64_t offsetSize = 0;
  int64_t slopeSize = 0;
};

/// The greatest step, factor or offset that is reasoned about.
constexpr int64_t kLargestFactor = 1 << 20;

} // namespace anytile::merge
