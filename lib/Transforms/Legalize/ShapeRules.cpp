// Rules for ops that move elements.

#include "Transforms/Legalize/Legalizer.h"

namespace anytile::legalize {

using Predicate = arith::CmpIPredicate;

void Legalizer::legalizeAxisMove(Operation *op, ArrayRef<int> places) {
  Value source = op->getOperand(0), result = op->getResult(0);
  TilePartition to = classes.tilePartitionOf(result), from;
  for (auto [partition, extent] : llvm::zip(to, shapeOf(result)))
    if (extent == 1)
      partition = padAxis(1);
  for (auto [place, extent] : llvm::zip(places, shapeOf(source)))
    from.push_back(extent == 1 ? padAxis(1) : to[place]);
  Pieces in = get(source, from);
  Pieces out = p.build(to, [&](const Cell &cell) {
    Shape index;
    for (auto [place, extent] : llvm::zip(places, shapeOf(source)))
      index.push_back(extent == 1 ? 0 : cell.index[place]);
    Value piece = in.at(index);
    return isa<tt::BroadcastOp>(op)
               ? b.broadcast(piece, cell.shape)
               : b.recreateAt(op, piece, cell.shape)->getResult(0);
  });
  out.isUniform = in.isUniform;
  if (in.isUniform || !isa<tt::BroadcastOp>(op))
    out.padding = in.padding;
  define(result, out);
}

/// Reshapes each piece on its own, which works when only the first axis of each
/// group is odd: 96 to 3x32, but not to 32x3.
bool Legalizer::regroup(tt::ReshapeOp op) {
  ArrayRef<int64_t> before = shapeOf(op.getSrc()),
                    after = shapeOf(op.getType());
  TilePartition current = get(op.getSrc()).tilePartition,
                from = tilePartitionFor(before), to = tilePartitionFor(after);
  for (const ReshapeGroup &group : groupsOf(op)) {
    auto inner = [](ArrayRef<int64_t> shape, ArrayRef<unsigned> axes) {
      return countElements(shape.slice(axes[0] + 1, axes.back() - axes[0]));
    };
    int64_t innerFrom = inner(before, group.from),
            innerTo = inner(after, group.to);
    if (!llvm::isPowerOf2_64(innerFrom) || !llvm::isPowerOf2_64(innerTo))
      return false;
    auto linesUp = [&](const Piece &piece) {
      return (piece.start | piece.size) * innerFrom % innerTo == 0;
    };
    if (llvm::all_of(current[group.from[0]], linesUp))
      from[group.from[0]] = current[group.from[0]];
    auto scale = [&](int64_t elements) {
      return elements * innerFrom / innerTo;
    };
    to[group.to[0]] =
        llvm::map_to_vector<2>(from[group.from[0]], [&](Piece piece) {
          return Piece{scale(piece.start), scale(piece.size),
                       scale(piece.used)};
        });
  }
  Pieces tile = get(op.getSrc(), from);
  tile.tilePartition = to;
  for (auto [cell, piece] : llvm::zip(cellsOf(to), tile.values))
    piece = b.reshape(piece, cell.shape);
  define(op, tile);
  return true;
}

/// Otherwise each piece of the result is one gather from each piece of the
/// source, by computed positions.
void Legalizer::legalizeReshape(tt::ReshapeOp op) {
  if (regroup(op))
    return;
  Pieces source = get(op.getSrc());
  ArrayRef<int64_t> before = shapeOf(op.getSrc());
  Shape strides = rowMajorStrides(shapeOf(op.getType()));
  define(op, p.build(classes.tilePartitionOf(op), [&](const Cell &cell) {
    Value position =
              b.reshape(p.positions(cell, strides), countElements(cell.shape)),
          result;
    SmallVector<Value> coordinates;
    for (auto [extent, stride] : llvm::zip(before, rowMajorStrides(before)))
      coordinates.push_back(b.with<arith::RemUIOp>(
          b.with<arith::DivUIOp>(position, stride), extent));
    // The last cell that starts at or before an element, on every axis, holds
    // it.
    for (const Cell &from : cellsOf(source.tilePartition)) {
      Value local = b.zero(position.getType()), reached;
      for (auto [at, piece, stride] :
           llvm::zip(coordinates, from.pieces, rowMajorStrides(from.shape))) {
        Value within =
            b.clamp(b.with<arith::SubIOp>(at, piece.start), 0, piece.used - 1);
        local =
            b.make<arith::AddIOp>(local, b.with<arith::MulIOp>(within, stride));
        if (piece.start > 0)
          reached = b.both(reached, b.compare(Predicate::sge, at, piece.start));
      }
      Value moved = p.gather(b.reshape(source[from], countElements(from.shape)),
                             local, 0);
      result = reached ? b.select(reached, moved, result) : moved;
    }
    return b.reshape(result, cell.shape);
  }));
}

void Legalizer::legalizeJoin(tt::JoinOp op) {
  TilePartition tilePartition = get(op.getLhs()).tilePartition;
  SmallVector<Pieces> halves = getAll(op->getOperands(), tilePartition);
  tilePartition.push_back(padAxis(2));
  copyPerCell(op, tilePartition, halves);
}

void Legalizer::legalizeSplit(tt::SplitOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op.getFirst()),
                pairs = tilePartition;
  pairs.push_back(padAxis(2));
  Pieces source = get(op.getSrc(), pairs);
  // The axis of 2 is one piece, so it does not count in the order of cells.
  source.tilePartition = tilePartition;
  copyPerCell(op, tilePartition, source);
}

void Legalizer::legalizeGather(tt::GatherOp op) {
  unsigned axis = op.getAxis();
  TilePartition tilePartition = classes.tilePartitionOf(op),
                from = tilePartition;
  from[axis] = get(op.getSrc()).tilePartition[axis];
  Pieces source = get(op.getSrc(), from);
  Pieces indices = p.fill(get(op.getIndices(), tilePartition),
                          b.getZeroAttr(elementOf(op.getIndices())));
  define(op, p.build(tilePartition, [&](const Cell &cell) {
    Value wanted = indices[cell], result;
    if (bitsOf(wanted.getType()) < 32)
      wanted =
          b.make<arith::ExtUIOp>(tileOf(cell.shape, b.getI32Type()), wanted);
    Shape index = cell.index;
    for (auto [number, piece] : llvm::enumerate(from[axis])) {
      index[axis] = static_cast<int64_t>(number);
      Value moved = p.gather(source.at(index),
                             b.clamp(b.with<arith::SubIOp>(wanted, piece.start),
                                     0, piece.used - 1),
                             axis);
      result = result ? b.select(b.compare(Predicate::sge, wanted, piece.start),
                                 moved, result)
                      : moved;
    }
    return result;
  }));
}

/// From an element of a window's part to its element in the whole, or the
/// reverse.
IndexMap Legalizer::mapOf(const Window &window, unsigned axis, bool inverse) {
  int64_t step = window.steps[axis], sign = step > 0 ? 1 : -1,
          direction = inverse ? -sign : 1;
  IndexMap map{0, inverse ? sign : step, inverse ? step * sign : 1};
  if (std::optional<int64_t> offset = window.constantOffset(axis)) {
    map.start = direction * *offset;
  } else {
    OffsetRange range = window.range(axis);
    map.shift = b.with<arith::MulIOp>(
        b.resize(b.clamp(window.offsets[axis], range.lowest, range.highest),
                 32),
        direction);
  }
  return map;
}

void Legalizer::legalizeSlice(tile::SliceOp op) {
  Window window(op);
  Pieces tile = get(op.getSrc());
  for (auto [axis, partition] : llvm::enumerate(classes.tilePartitionOf(op)))
    if (!window.spans(axis))
      tile = p.take(tile, axis, partition, mapOf(window, axis, false));
  define(op, tile);
}

void Legalizer::legalizeInsert(tile::InsertOp op) {
  Window window(op);
  TilePartition tilePartition = classes.tilePartitionOf(op);
  Pieces whole = get(op.getDest(), tilePartition), part = get(op.getPart());
  SmallVector<IndexMap> maps;
  for (auto [axis, partition] : llvm::enumerate(tilePartition))
    part = p.take(part, axis, partition,
                  maps.emplace_back(mapOf(window, axis, true)));
  define(op, p.build(tilePartition, [&](const Cell &cell) {
    Value covered;
    for (auto [axis, piece, map, size] :
         llvm::enumerate(cell.pieces, maps, shapeOf(window.part))) {
      int64_t last = (size - 1) * map.divisor;
      auto [lowest, highest] =
          std::minmax({map.start + map.step * piece.start,
                       map.start + map.step * (piece.start + piece.used - 1)});
      if (!map.shift && (highest < 0 || lowest > last))
        return whole[cell];
      if (!map.shift && map.divisor == 1 && lowest >= 0 && highest <= last)
        continue;
      Value distance = p.indices(piece, map),
            inside = b.compare(Predicate::ule, distance, last);
      if (map.divisor > 1)
        inside =
            b.both(inside,
                   b.compare(Predicate::eq,
                             b.with<arith::RemUIOp>(distance, map.divisor), 0));
      covered = b.both(covered, b.along(inside, axis, cell.shape));
    }
    return covered ? b.select(covered, part[cell], whole[cell]) : part[cell];
  }));
}

} // namespace anytile::legalize
