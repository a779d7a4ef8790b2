// How one dot is computed: its micro-kernel, its blocks and its packing.
//
// Take a GPU's matmul in f32, with tiles of 128 x 128 x 64, on AVX-512. The
// result is cut into *panels* of 4 vectors, and those into *blocks* of 6 rows,
// whose sums stay in registers. Only the dot touches the accumulator, so it is
// *deferred*: a round of the loop just notes where its operands are, and every
// 8 rounds that *chunk* is multiplied as one dot with a K of 512.
//
// With the same weights and 1 row, packing would cost more than the products.
// If the weights are stored by rows, 8 of those rows at a time are then read
// straight through, as *inner products*, for a chunk of 128 rounds.

#pragma once

#include "Target/Cpu/Dot/MicroKernel.h"

namespace anytile::cpu {

constexpr int64_t kLineBytes = 64;
/// What one lookup of bytes gives.
constexpr int64_t kVectorsInLookup = 4;

/// What the choice depends on.
struct DotProblem {
  int64_t rows, columns, depth;
  int64_t sumBytes = 4;
  /// Whether the right operand's neighbours in memory lie along K.
  bool isTurned = false;
  /// Where the right operand is unpacked, the neighbours that share an element.
  ArrayRef<int64_t> groups;
  /// Whether the operand is already in a buffer of the arena.
  bool isLeftInArena = false, isRightInArena = false;
  /// Whether nothing else in a loop uses the accumulator or writes memory.
  bool canDefer = false;
  /// The tiles of one round that a deferred dot might have to copy.
  int64_t bytesInRound = 0;
  /// Whether the right operand comes from a table of two registers for each
  /// column. See Digits.h.
  bool hasSplitTable = false;
  /// Whether its entries are bf16.
  bool hasShortEntries = false;
};

struct DotPlan {
  const MicroKernel *kernel;
  bool takesInnerProducts = false;
  /// Whether inner products find 4-bit weights 32 at a time.
  bool looksUpBytes = false;
  bool packsLeft = true, packsRight = false;
  /// The sums in a vector.
  int64_t lanes;
  int64_t wordBytes;
  /// The words along K in one round, with any padding.
  int64_t words = 0;
  /// K may be taken in any order. Where neighbours share a packed element, a
  /// vector takes every `stride`-th, so that it reads each such element once.
  int64_t stride = 1;
  /// The rounds in a chunk. It is 1 unless the dot is deferred.
  int64_t rounds = 1;
  int64_t blockRows = 0, blockColumns = 0;
  int64_t panels = 0;

  static DotPlan choose(const DotProblem &problem, const MicroKernel &kernel,
                        const Machine &machine);

  bool isDeferred() const { return rounds > 1; }
  /// The vectors along K that inner products take in one turn of their loop.
  int64_t stepsInTurn(int64_t depth) const;
  /// A row of the packed left operand. Its last line keeps rows from sharing a
  /// set of the cache, and holds the correction for a bias.
  int64_t leftPitch() const;
  /// One word of every column of a panel, and all of a packed chunk.
  int64_t rightPitch() const;
  int64_t rightBytes() const;
  /// For `cpu-plan`.
  std::string describe() const;
};

} // namespace anytile::cpu
