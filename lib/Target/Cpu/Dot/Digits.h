// Widens 4-bit weights through a table.
//
// In `((w & 15) - 8) * scale`, only the *digit* `w & 15` changes along K. So
// the rest is computed once for each column and round, on all 16 digits, and
// a shuffle or two then look up a vector of weights.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile::cpu {

constexpr int64_t kDigits = 16;

struct Digits {
  /// Null if the operand is no function of digits.
  Value tile;
  /// Whether they run from -8 to 7.
  bool isSigned = false;
  /// A tile with the same low 4 bits.
  Value index;
  /// Whether a transposition lies between them and the dot.
  bool isTurned = false;
};

/// Looks only through tiles that are not `buffers`.
Digits findDigits(tt::DotOp dot, const DenseSet<Value> &buffers);

} // namespace anytile::cpu
