// A tile held as pieces, and the few operations from which every rule is built.

#pragma once

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Legalize/Partition.h"

namespace anytile::legalize {

struct Pieces {
  TilePartition tilePartition;
  /// One for each cell of the partition.
  SmallVector<Value, 2> values;
  /// What every element of padding is known to hold. If null, they hold junk...
  TypedAttr padding;
  /// ...or the same as the real elements, because the tile is a splat.
  bool isUniform = false;

  Value at(ArrayRef<int64_t> index) const;
  Value operator[](const Cell &cell) const { return at(cell.index); }
};

/// A bit for each axis.
using AxisSet = uint32_t;
constexpr AxisSet kAllAxes = ~AxisSet{0};

bool hasPadding(const TilePartition &tilePartition, AxisSet axes = kAllAxes);

/// Element `i` of an axis comes from element `(shift + start + step * i) /
/// divisor`.
struct IndexMap {
  int64_t start = 0;
  int64_t step = 1;
  int64_t divisor = 1;
  /// An i32 known only at run time, or null.
  Value shift;
};

class PieceBuilder {
public:
  explicit PieceBuilder(TileBuilder &b) : b(b) {}

  static Pieces build(const TilePartition &tilePartition,
                      function_ref<Value(const Cell &)> make);

  /// Which elements of a cell are real along the given axes. Null if all are.
  Value realElements(const Cell &cell, AxisSet axes = kAllAxes);
  /// `mask`, which may be null, with the padding switched off.
  Value maskPadding(const Cell &cell, Value mask);
  Pieces fill(const Pieces &tile, TypedAttr element, AxisSet axes = kAllAxes);
  /// Fills the padding with copies of real elements.
  Pieces repeatRealElements(const Pieces &tile);

  /// The dividend of `map`, for each element of a piece.
  Value indices(const Piece &piece, const IndexMap &map);
  /// For each element of a cell, the sum of its coordinates times `strides`.
  Value positions(const Cell &cell, ArrayRef<int64_t> strides);
  /// Rearranges one axis. An element whose source is out of range gets junk.
  Pieces take(const Pieces &tile, unsigned axis, const Partition &target,
              const IndexMap &map = {});
  /// The same elements, in other pieces.
  Pieces conform(const Pieces &tile, const TilePartition &tilePartition);
  /// `tt.gather`, for elements of any type.
  Value gather(Value source, Value indices, unsigned axis);
  /// One position along an axis, bit for bit. The result lacks that axis.
  Value pick(Value source, unsigned axis, Value position);
  Value pick(Value source, unsigned axis, int64_t position) {
    return pick(source, axis, b.integer(b.getI32Type(), position));
  }

  /// How many times data has had to cross between elements.
  unsigned moves = 0;

private:
  Value asIntegers(Value tile, function_ref<Value(Value)> apply);
  Value takePiece(Value source, unsigned axis, const Piece &from,
                  const Piece &to, const IndexMap &map);
  Value sourceElements(const Piece &piece, const IndexMap &map);

  TileBuilder &b;
};

} // namespace anytile::legalize
