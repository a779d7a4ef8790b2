#include "Target/Hopper/Elements.h"

#include "Analysis/AddressAnalysis.h"
#include "Dialect/Sm90/Sm90.h"

namespace anytile::hopper {

/// Elements are computed by recursion, which this bounds.
constexpr size_t kMaxTiles = 256;

bool isComputedFromScalars(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (!op || tiles.size() > kMaxTiles ||
        !(isElementwise(op) || axisPlaces(op) || uniformConstant(tiles[next]) ||
          isa<tt::SplatOp, tt::MakeRangeOp>(op)))
      return false;
    for (Value operand : op->getOperands())
      if (isTile(operand))
        tiles.insert(operand);
  }
  return true;
}

namespace {

class ElementBuilder {
public:
  /// An i32 for each axis.
  using Index = SmallVector<Value>;

  /// If there is a block, it takes the scalars as new arguments.
  ElementBuilder(TileBuilder &b, Block *block) : b(b), block(block) {}

  Value at(Value tile, const Index &index) {
    Index key = isTile(tile) ? index : Index();
    key.push_back(tile);
    if (Value element = known.lookup(key))
      return element;
    Value element = compute(tile, index);
    return known[key] = element;
  }

  SmallVector<Value> captures;

private:
  Value compute(Value tile, const Index &index) {
    if (TypedAttr element = uniformConstant(tile))
      return b.constant({}, element);
    if (!isTile(tile) && !block)
      return tile;
    if (!isTile(tile)) {
      captures.push_back(tile);
      return block->addArgument(tile.getType(), tile.getLoc());
    }
    Operation *op = tile.getDefiningOp();
    if (auto range = dyn_cast<tt::MakeRangeOp>(op))
      return b.with<arith::AddIOp>(index[0], range.getFirst());
    if (isa<tt::SplatOp>(op))
      return at(op->getOperand(0), {});
    if (std::optional<SmallVector<int>> places = axisPlaces(op)) {
      Value source = op->getOperand(0);
      Index inSource;
      for (auto [place, extent] : llvm::zip(*places, shapeOf(source)))
        inSource.push_back(extent == 1 ? zero() : index[place]);
      return at(source, inSource);
    }
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return at(operand, index); });
    Operation *scalar = b.recreateAt(op, operands, {});
    scalar->setDiscardableAttrs(b.getDictionaryAttr({}));
    return scalar->getResult(0);
  }

  Value zero() {
    if (!origin)
      origin = b.integer(b.getI32Type(), 0);
    return origin;
  }

  TileBuilder &b;
  Block *block;
  Value origin;
  /// By the index, followed by the tile.
  DenseMap<Index, Value> known;
};

} // namespace

Value emitFirstElement(TileBuilder &b, Value tile) {
  ElementBuilder::Index origin(rankOf(tile), b.integer(b.getI32Type(), 0));
  return ElementBuilder(b, nullptr).at(tile, origin);
}

SmallVector<Value> buildElementLoad(tt::LoadOp load, bool transposes,
                                    Region &region) {
  TileBuilder b(load);
  Block *block = b.createBlock(&region, {}, {b.getI32Type(), b.getI32Type()},
                               {load.getLoc(), load.getLoc()});
  ElementBuilder::Index index = {block->getArgument(transposes ? 1 : 0),
                                 block->getArgument(transposes ? 0 : 1)};
  ElementBuilder elements(b, block);
  Value pointer = elements.at(load.getPtr(), index);
  Value mask = load.getMask() ? elements.at(load.getMask(), index) : Value();
  Value other = mask ? b.zero(elementOf(load)) : Value();
  b.make<sm90::YieldOp>(b.load(pointer, mask, other).getResult());
  return elements.captures;
}

} // namespace anytile::hopper
