// Which 2D block messages move a tile, worked out from its layout alone.
//
// A message delivers elements in a layout of its own. One load of 8 rows of 16
// halves, two blocks side by side, is, as (y, x):
//
//   offset:    (1,0) (2,0) (4,0)          a lane's place in one block
//   iteration: (0,16)                     which block
//   lane:      (0,1) (0,2) (0,4) (0,8)
//
// It serves a tile if, composed with the inverse of the tile's layout, lanes go
// to the same lanes and the rest to registers. Each register bit that it misses
// doubles the messages, and is a basis of `load`. So the largest message that
// serves gives the fewest.

#pragma once

#include "Layout/Encoding.h"

namespace anytile::xe {

/// The lanes of a sub-group that sends block messages or runs DPAS.
constexpr unsigned kSubGroup = 16;
constexpr llvm::StringLiteral kOffset = "offset", kIteration = "iteration",
                              kLoad = "load";

struct Message {
  enum Kind : uint8_t { Load, Vnni, Transpose, Store };

  Kind kind;
  unsigned bits;
  unsigned width;
  unsigned height;
  /// Blocks, side by side.
  unsigned count = 1;

  /// A lane's data comes as integers of this many bits.
  unsigned wordBits() const {
    return kind == Vnni ? 32 : bits * std::max(width / kSubGroup, 1U);
  }
  unsigned words() const {
    return bits * width * height * count / kSubGroup / wordBits();
  }
  /// From `offset`, `iteration` and `lane` to `y` and `x`, for a tile whose
  /// elements may be narrower than the message's.
  LinearLayout layout(unsigned elementBits) const;
  /// Such as "vnni 16-bit 32x16x2".
  std::string str() const;
};

struct BlockRequest {
  unsigned elementBits;
  bool isStore = false;
  /// Breaks a tie in favour of rows that are packed as DPAS takes operand B.
  bool prefersVnni = false;
  /// Allows the transposing load of 32 rows, taking lane `i` to get rows `i`
  /// and `i + 16`. The SPIR-V extension says rows `2i` and `2i + 1`.
  bool wideTranspose = false;
};

struct BlockPlan {
  Message message;
  /// From `offset`, `iteration`, `lane`, `load` and `warp` to the tile.
  LinearLayout layout;
  /// From `offset`, `iteration` and `load` to the tile's `register`.
  LinearLayout shuffle;

  /// For one sub-group.
  uint32_t messages() const { return 1U << layout.bases(kLoad).size(); }
  /// The register of each element that one message gives a lane, in order.
  llvm::SmallVector<uint32_t> registersOf(uint32_t load) const;
};

/// `tile` maps `register`, `lane` and `warp` to `y`, to `x`, along which
/// elements are neighbours in memory, and to any other outputs. Nothing if no
/// legal message serves it.
std::optional<BlockPlan> planBlocks(const LinearLayout &tile,
                                    const BlockRequest &request);

} // namespace anytile::xe
