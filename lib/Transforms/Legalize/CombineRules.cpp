// Rules for ops in which elements meet, and padding must be kept out.

#include "Analysis/Combiner.h"
#include "Transforms/Legalize/Legalizer.h"

#include "mlir/IR/IRMapping.h"

#include <map>

namespace anytile::legalize {
namespace {

using Values = SmallVector<Value>;

/// A reduce or a scan, with its operands made safe to combine.
///
/// Padding is filled with the combiner's identity where that is known.
/// Otherwise one more operand flags the real elements, and the combiner passes
/// over the rest.
class Combining {
public:
  /// `seesPadding` says whether padding along the axis can reach a real result.
  Combining(TileBuilder &b, PieceBuilder &p, Region &region,
            SmallVector<Pieces> sources, unsigned axis, bool seesPadding)
      : b(b), region(region), tiles(std::move(sources)), axis(axis) {
    AxisSet flagged = seesPadding ? 1U << axis : 0;
    if (TypedAttr identity = identityOf(region))
      tiles[0] = p.fill(tiles[0], identity, std::exchange(flagged, 0));
    // A combiner that divides, loops or loads must never run on junk.
    if (!toleratesJunk(region))
      flagged = kAllAxes;
    hasFlags = hasPadding(tiles[0].tilePartition, flagged);
    if (hasFlags)
      tiles.push_back(
          p.build(tiles[0].tilePartition, [&](const Cell &cell) -> Value {
            Type flags = tileOf(cell.shape, b.getI32Type());
            Value real = p.realElements(cell, flagged);
            return real ? b.make<arith::ExtUIOp>(flags, real)
                        : b.integer(flags, 1);
          }));
  }

  Values at(ArrayRef<int64_t> index) const {
    return llvm::map_to_vector(
        tiles, [&](const Pieces &tile) { return tile.at(index); });
  }

  Values reduce(const Values &in) {
    Shape shape(shapeOf(in[0]));
    shape.erase(shape.begin() + axis);
    return finish<tt::ReduceReturnOp>(
        b.make<tt::ReduceOp>(typesAt(in, shape), in, axis));
  }

  Values scan(const Values &in, bool reverse) {
    return finish<tt::ScanReturnOp>(
        b.make<tt::ScanOp>(ValueRange(in).getTypes(), in, axis, reverse));
  }

  /// Combines two sets of scalars or of tiles, element by element.
  Values combine(const Values &lhs, const Values &rhs) {
    auto both = llvm::to_vector(llvm::concat<const Value>(lhs, rhs));
    bool fitsTiles = hasFlags ? toleratesJunk(region) : isStraightLine(region);
    if (isTile(lhs[0]) && !fitsTiles)
      return finish<tt::MapReturnOp>(
          b.make<tt::MapOp>(ValueRange(lhs).getTypes(), Values(both), 1));
    if (!hasFlags)
      return inlineRegion(lhs, rhs);
    auto isSet = [&](Value flag) {
      return b.compare(arith::CmpIPredicate::ne, flag, 0);
    };
    Value leftIsReal = isSet(lhs.back()),
          bothAreReal = b.both(leftIsReal, isSet(rhs.back()));
    Values either;
    for (auto [left, right] : llvm::zip(lhs, rhs))
      either.push_back(b.select(leftIsReal, left, right));
    Value flag = either.pop_back_val();
    auto merged = [&] {
      return inlineRegion(ArrayRef(lhs).drop_back(), ArrayRef(rhs).drop_back());
    };
    if (toleratesJunk(region)) {
      for (auto [result, value] : llvm::zip(either, merged()))
        result = b.select(bothAreReal, value, result);
    } else {
      auto branch = b.make<scf::IfOp>(ValueRange(either).getTypes(),
                                      bothAreReal, true, true);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(branch.thenBlock());
      b.make<scf::YieldOp>(merged());
      b.setInsertionPointToStart(branch.elseBlock());
      b.make<scf::YieldOp>(either);
      either = branch.getResults();
    }
    either.push_back(flag);
    return either;
  }

private:
  static SmallVector<Type> typesAt(ValueRange values, ArrayRef<int64_t> shape) {
    return llvm::map_to_vector(
        values, [&](Value value) { return tileOf(shape, elementOf(value)); });
  }

  Values inlineRegion(ArrayRef<Value> lhs, ArrayRef<Value> rhs) {
    ArrayRef<int64_t> shape = shapeOf(lhs[0]);
    IRMapping mapping;
    mapping.map(region.getArguments(), llvm::concat<const Value>(lhs, rhs));
    // What the region takes from outside, and its constants, are scalars.
    auto operandsOf = [&](Operation *op) {
      return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
        return b.broadcast(mapping.lookupOrDefault(operand), shape);
      });
    };
    for (Operation &op : region.front().without_terminator()) {
      if (shape.empty() || op.getNumOperands() == 0)
        b.clone(op, mapping);
      else
        mapping.map(op.getResult(0),
                    b.recreateAt(&op, operandsOf(&op), shape)->getResult(0));
    }
    return operandsOf(region.front().getTerminator());
  }

  template <typename Return>
  Values finish(Operation *op) {
    OpBuilder::InsertionGuard guard(b);
    Block *body = b.createBlock(&op->getRegion(0));
    std::array<Values, 2> sides;
    for (Values &side : sides)
      for (Value result : op->getResults())
        side.push_back(body->addArgument(elementOf(result), b.getLoc()));
    b.make<Return>(combine(sides[0], sides[1]));
    return op->getResults();
  }

  TileBuilder &b;
  Region &region;
  SmallVector<Pieces> tiles;
  unsigned axis;
  bool hasFlags;
};

} // namespace

void Legalizer::legalizeReduce(tt::ReduceOp op) {
  unsigned axis = op.getAxis();
  TilePartition tilePartition = get(op.getSrcs()[0]).tilePartition;
  Partition partition = tilePartition[axis];
  // Triton's reduce takes elements in any order. Its scan keeps their order.
  bool byScan = !isWhole(partition) && !isCommutative(op.getCombiner());
  Combining combining(b, p, op.getCombiner(),
                      getAll(op.getSrcs(), tilePartition), axis, !byScan);
  tilePartition.erase(tilePartition.begin() + axis);
  defineAll(op.getResults(), tilePartition, [&](const Cell &cell) {
    Values total;
    Shape index = cell.index;
    index.insert(index.begin() + axis, 0);
    for (const Piece &piece : partition) {
      Values part = byScan ? combining.scan(combining.at(index), false)
                           : combining.reduce(combining.at(index));
      if (byScan)
        for (Value &value : part)
          value = p.pick(value, axis, piece.used - 1);
      total = total.empty() ? part : combining.combine(total, part);
      ++index[axis];
    }
    return total;
  });
}

void Legalizer::legalizeScan(tt::ScanOp op) {
  unsigned axis = op.getAxis();
  bool reverse = op.getReverse();
  TilePartition tilePartition = get(op.getSrcs()[0]).tilePartition;
  Combining combining(b, p, op.getCombiner(),
                      getAll(op.getSrcs(), tilePartition), axis, reverse);
  SmallVector<Cell> cells = cellsOf(tilePartition);
  if (reverse)
    std::ranges::reverse(cells);
  std::map<Shape, Values> scanned;
  for (const Cell &cell : cells) {
    Values sums = combining.scan(combining.at(cell.index), reverse);
    Shape before = cell.index;
    before[axis] += reverse ? 1 : -1;
    if (auto earlier = scanned.find(before); earlier != scanned.end()) {
      int64_t edge = reverse ? 0 : tilePartition[axis][before[axis]].used - 1;
      auto carry = [&](Value value) {
        return b.broadcast(b.expand(p.pick(value, axis, edge), axis),
                           cell.shape);
      };
      sums =
          combining.combine(llvm::map_to_vector(earlier->second, carry), sums);
    }
    scanned[cell.index] = sums;
  }
  defineAll(op.getResults(), tilePartition,
            [&](const Cell &cell) { return scanned[cell.index]; });
}

void Legalizer::legalizeDot(tt::DotOp op) {
  if (shapeOf(op.getA()).back() == 1)
    return legalizeOuterProduct(op);
  TilePartition tilePartition = classes.tilePartitionOf(op),
                left = tilePartition, right = tilePartition;
  unsigned last = tilePartition.size() - 1;
  Partition depth = get(op.getA()).tilePartition[last];
  int64_t least = leastDepth(op, options.device);
  if (llvm::any_of(depth, [&](Piece piece) { return piece.size < least; }))
    depth = splitAxis(extentOf(depth), std::ssize(depth), least);
  left[last] = right[last - 1] = depth;
  // Both operands, since junk in one may be infinite and 0 * inf is NaN.
  auto zeroed = [&](Value tile, const TilePartition &wanted,
                    unsigned contracted) {
    return p.fill(get(tile, wanted), b.getZeroAttr(elementOf(tile)),
                  1U << contracted);
  };
  Pieces lhs = zeroed(op.getA(), left, last),
         rhs = zeroed(op.getB(), right, last - 1),
         sums = get(op.getC(), tilePartition);
  auto multiply = [&](const Cell &cell) {
    Value sum = sums[cell];
    Shape leftIndex = cell.index, rightIndex = cell.index;
    for (int64_t piece : llvm::seq(std::ssize(left[last]))) {
      leftIndex[last] = rightIndex[last - 1] = piece;
      sum = b.recreateAt(op, {lhs.at(leftIndex), rhs.at(rightIndex), sum},
                         cell.shape)
                ->getResult(0);
    }
    return sum;
  };
  // The widest piece goes last, so that the tensor cores have the most work
  // queued while a loop synchronises and asks for its next tiles.
  SmallVector<Cell> cells = llvm::to_vector(cellsOf(tilePartition));
  Pieces products{tilePartition, sums.values};
  for (int64_t at : llvm::reverse(llvm::seq(std::ssize(cells))))
    products.values[at] = multiply(cells[at]);
  define(op, products);
}

/// A dot of depth 1. Padding it would leave Triton to lay a batch out along
/// the rows of shared memory, and it then multiplies the wrong elements.
void Legalizer::legalizeOuterProduct(tt::DotOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op),
                left = tilePartition, right = tilePartition;
  unsigned last = tilePartition.size() - 1;
  left[last] = right[last - 1] = padAxis(1);
  Pieces lhs = get(op.getA(), left), rhs = get(op.getB(), right),
         sums = get(op.getC(), tilePartition);
  Type elementType = elementOf(op);
  define(op, p.build(tilePartition, [&](const Cell &cell) -> Value {
    auto factor = [&](const Pieces &operand, unsigned contracted) {
      Shape index = cell.index;
      index[contracted] = 0;
      Value tile = operand.at(index);
      return b.broadcast(elementType.isInteger()
                             ? b.resize(tile, bitsOf(elementType))
                             : b.convert(tile, elementType),
                         cell.shape);
    };
    Value x = factor(lhs, last), y = factor(rhs, last - 1);
    if (elementType.isInteger())
      return b.make<arith::AddIOp>(b.make<arith::MulIOp>(x, y), sums[cell]);
    return b.make<math::FmaOp>(x, y, sums[cell]);
  }));
}

void Legalizer::legalizeHistogram(tt::HistogramOp op) {
  TilePartition tilePartition = get(op.getSrc()).tilePartition,
                bins = tilePartitionFor(shapeOf(op.getType()));
  SmallVector<Pieces> in = getAll(op->getOperands(), tilePartition);
  Type type = tileOf(bins[0][0].size, elementOf(op));
  Value counts;
  for (const Cell &cell : cellsOf(tilePartition)) {
    Value elements = in[0][cell], mask = op.getMask() ? in[1][cell] : Value();
    // Triton would wrap a value that has no bin.
    if (std::cmp_less_equal(extentOf(bins[0]),
                            llvm::maxUIntN(bitsOf(elements.getType())))) {
      Value binned =
          b.compare(arith::CmpIPredicate::ult, elements, extentOf(bins[0]));
      mask =
          mask ? b.select(mask, binned, b.boolean(cell.shape, false)) : binned;
    }
    Value part =
        b.make<tt::HistogramOp>(type, elements, p.maskPadding(cell, mask));
    counts = counts ? b.make<arith::AddIOp>(counts, part) : part;
  }
  define(op, {bins, {counts}});
}

/// A bitonic network. Padding holds the largest key, which no real key can be
/// told apart from, and sinks to the end.
void Legalizer::legalizeSort(tile::SortOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op);
  unsigned last = tilePartition.size() - 1;
  tilePartition[last] = padAxis(extentOf(tilePartition[last]));
  Pieces keys = p.fill(
      get(op.getSrc(), tilePartition),
      b.getIntegerAttr(elementOf(op), llvm::maxIntN(bitsOf(op.getType()))),
      1U << last);
  define(op, p.build(tilePartition, [&](const Cell &cell) {
    int64_t length = cell.shape[last], count = countElements(cell.shape);
    Value tile = keys[cell];
    for (int64_t run = 2; run <= length; run *= 2)
      for (int64_t gap = run / 2; gap > 0; gap /= 2) {
        Shape pairs = {count / (2 * gap), 2, gap};
        tile = b.reshape(tile, pairs);
        auto spread = [&](Value each) {
          return b.broadcast(b.expand(each, 1), pairs);
        };
        // Every other run is sorted downward, until the last.
        Value downward = b.compare(
            arith::CmpIPredicate::ne,
            b.with<arith::AndIOp>(b.range(pairs[0]), run % length / (2 * gap)),
            0);
        Value second = b.compare(arith::CmpIPredicate::ne, b.range(2), 0);
        Value takesLarger = b.make<arith::XOrIOp>(b.along(downward, 0, pairs),
                                                  b.along(second, 1, pairs));
        Value larger = spread(b.reduce<arith::MaxSIOp>(tile, 1));
        tile = b.select(takesLarger, larger,
                        spread(b.reduce<arith::MinSIOp>(tile, 1)));
      }
    return b.reshape(tile, cell.shape);
  }));
}

} // namespace anytile::legalize
