#include "Transforms/Legalize/Pieces.h"

namespace anytile::legalize {

using Predicate = arith::CmpIPredicate;

Value Pieces::at(ArrayRef<int64_t> index) const {
  size_t position = 0;
  for (auto [piece, partition] : llvm::zip(index, tilePartition))
    position = position * partition.size() + piece;
  return values[position];
}

bool hasPadding(const TilePartition &tilePartition, AxisSet axes) {
  for (auto [axis, partition] : llvm::enumerate(tilePartition))
    if (axes >> axis & 1 && sizeOf(partition) > extentOf(partition))
      return true;
  return false;
}

Pieces PieceBuilder::build(const TilePartition &tilePartition,
                           function_ref<Value(const Cell &)> make) {
  return {tilePartition, llvm::map_to_vector<2>(cellsOf(tilePartition), make)};
}

Value PieceBuilder::realElements(const Cell &cell, AxisSet axes) {
  Value real;
  for (auto [axis, piece] : llvm::enumerate(cell.pieces))
    if (axes >> axis & 1 && piece.isPadded())
      real = b.both(real, b.along(b.compare(Predicate::slt, b.range(piece.size),
                                            piece.used),
                                  axis, cell.shape));
  return real;
}

Value PieceBuilder::maskPadding(const Cell &cell, Value mask) {
  Value real = realElements(cell);
  // A select, since the `and` of false with poison is poison.
  return real && mask ? b.select(real, mask, b.boolean(cell.shape, false))
                      : b.both(real, mask);
}

Pieces PieceBuilder::fill(const Pieces &tile, TypedAttr element, AxisSet axes) {
  if (tile.padding == element)
    return tile;
  return build(tile.tilePartition, [&](const Cell &cell) {
    Value real = realElements(cell, axes);
    return real ? b.select(real, tile[cell], b.constant(cell.shape, element))
                : tile[cell];
  });
}

Pieces PieceBuilder::repeatRealElements(const Pieces &tile) {
  if (tile.isUniform)
    return tile;
  return build(tile.tilePartition, [&](const Cell &cell) {
    Value value = tile[cell];
    for (unsigned axis : llvm::seq(cell.shape.size()))
      if (Value real = realElements(cell, 1U << axis))
        value = b.select(
            real, value,
            b.broadcast(b.expand(pick(value, axis, 0), axis), cell.shape));
    return value;
  });
}

/// Runs `apply` on the bits of a tile, as integers of at least a byte.
Value PieceBuilder::asIntegers(Value tile, function_ref<Value(Value)> apply) {
  Type elementType = elementOf(tile),
       integers = withElement(tile.getType(),
                              b.getIntegerType(8 * bytesOf(elementType)));
  auto back = [&](Value result) {
    return withElement(result.getType(), elementType);
  };
  if (isa<tt::PointerType>(elementType)) {
    Value result = apply(b.make<tt::PtrToIntOp>(integers, tile));
    return b.make<tt::IntToPtrOp>(back(result), result);
  }
  if (isa<FloatType>(elementType)) {
    Value result = apply(b.make<tt::BitcastOp>(integers, tile));
    return b.make<tt::BitcastOp>(back(result), result);
  }
  if (elementType.isInteger(1))
    return b.compare(Predicate::ne,
                     apply(b.make<arith::ExtUIOp>(integers, tile)), 0);
  return apply(tile);
}

Value PieceBuilder::gather(Value source, Value indices, unsigned axis) {
  if (shapeOf(source)[axis] == 1)
    return b.broadcast(source, shapeOf(indices));
  ++moves;
  return asIntegers(source, [&](Value bits) -> Value {
    return b.make<tt::GatherOp>(withElement(indices.getType(), elementOf(bits)),
                                bits, indices, axis);
  });
}

Value PieceBuilder::pick(Value source, unsigned axis, Value position) {
  ++moves;
  int64_t size = shapeOf(source)[axis];
  Value chosen = b.along(b.make<arith::CmpIOp>(Predicate::eq, b.range(size),
                                               b.splat(position, size)),
                         axis, shapeOf(source));
  return asIntegers(source, [&](Value bits) {
    return b.reduce<arith::OrIOp>(
        b.select(chosen, bits, b.zero(bits.getType())), axis);
  });
}

Value PieceBuilder::indices(const Piece &piece, const IndexMap &map) {
  Value elements = b.range(piece.size);
  if (map.step != 1)
    elements = b.with<arith::MulIOp>(elements, map.step);
  elements =
      b.with<arith::AddIOp>(elements, map.start + map.step * piece.start);
  return map.shift
             ? b.make<arith::AddIOp>(elements, b.splat(map.shift, piece.size))
             : elements;
}

Value PieceBuilder::positions(const Cell &cell, ArrayRef<int64_t> strides) {
  Value sum = b.zero(tileOf(cell.shape, b.getI32Type()));
  for (auto [axis, piece, stride] : llvm::enumerate(cell.pieces, strides))
    sum = b.make<arith::AddIOp>(
        sum, b.along(indices(piece, {0, stride}), axis, cell.shape));
  return sum;
}

Value PieceBuilder::sourceElements(const Piece &piece, const IndexMap &map) {
  Value elements = indices(piece, map);
  return map.divisor == 1 ? elements
                          : b.with<arith::DivSIOp>(elements, map.divisor);
}

Value PieceBuilder::takePiece(Value source, unsigned axis, const Piece &from,
                              const Piece &to, const IndexMap &map) {
  if (!map.shift && map.step == 1 && map.divisor == 1 &&
      map.start + to.start == from.start && from.size == to.size)
    return source;
  Shape shape(shapeOf(source));
  shape[axis] = to.size;
  Value elements =
      b.clamp(b.with<arith::SubIOp>(sourceElements(to, map), from.start), 0,
              from.used - 1);
  if (to.size == 1 && from.size > 1)
    return b.expand(pick(source, axis, b.reshape(elements, {})), axis);
  return gather(source, b.along(elements, axis, shape), axis);
}

Pieces PieceBuilder::take(const Pieces &tile, unsigned axis,
                          const Partition &target, const IndexMap &map) {
  TilePartition tilePartition = tile.tilePartition;
  tilePartition[axis] = target;
  return build(tilePartition, [&](const Cell &cell) {
    const Piece &to = cell.pieces[axis];
    auto sourceOf = [&](int64_t element) {
      return (map.start + map.step * (to.start + element)) / map.divisor;
    };
    auto [lowest, highest] = std::minmax({sourceOf(0), sourceOf(to.used - 1)});
    Value result;
    Shape index = cell.index;
    for (auto [number, from] : llvm::enumerate(tile.tilePartition[axis])) {
      if (!map.shift &&
          (highest < from.start || lowest >= from.start + from.used))
        continue;
      index[axis] = static_cast<int64_t>(number);
      Value moved = takePiece(tile.at(index), axis, from, to, map);
      if (result)
        moved = b.select(b.along(b.compare(Predicate::sge,
                                           sourceElements(to, map), from.start),
                                 axis, cell.shape),
                         moved, result);
      result = moved;
    }
    return result ? result
                  : b.zero(tileOf(cell.shape, elementOf(tile.values[0])));
  });
}

Pieces PieceBuilder::conform(const Pieces &tile,
                             const TilePartition &tilePartition) {
  Pieces result = tile;
  for (auto [axis, partition] : llvm::enumerate(tilePartition))
    if (result.tilePartition[axis] != partition)
      result = take(result, axis, partition);
  return result;
}

} // namespace anytile::legalize
