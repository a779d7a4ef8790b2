// Which consumer thread holds which elements.
//
// Every tile in registers lies as the sums of `wgmma` do. A warp has 16 rows of
// each 64. Its lane `l` has rows `l / 4` and `l / 4 + 8` of those, and of every
// eight columns it has `2 * (l % 4)` and the next. The left operand of `wgmma`
// lies in the same way, so a result feeds the next product where it is.

#pragma once

#include "Simt/Layouts.h"
#include "Target/Hopper/SharedTile.h"

namespace anytile::hopper {

class Fragments : public simt::LayoutRules {
public:
  Fragments(int64_t rows, int64_t warpgroups)
      : rows(rows), warpgroups(warpgroups) {}

  /// Three warpgroups count as four, of which the last holds only dead rows.
  simt::Geometry geometry() const;
  /// The runs of 64 rows that one warpgroup has.
  int64_t slabs() const;
  /// For a tile that has all the rows.
  simt::Distribution ofMatrix(int64_t columns) const;
  /// For the tile of a `copy_rows`: each thread of the producer has chunks of
  /// 16 bytes, and neighbours have neighbouring ones, as far as a strip
  /// reaches.
  simt::Distribution ofChunks(const SharedTile &tile) const;

  LogicalResult anchor(Operation *op,
                       std::optional<simt::Distribution> &layout) override;
  std::optional<simt::Distribution>
  forOperand(OpOperand &use, const simt::Distribution &own) override;
  simt::Distribution forAccess(const Access &access) override {
    return plain(access.pointers);
  }
  simt::Distribution plain(Value value) override;

private:
  int64_t rows;
  int64_t warpgroups;
};

} // namespace anytile::hopper
