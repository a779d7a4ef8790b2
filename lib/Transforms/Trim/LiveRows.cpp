#include "Transforms/Trim/LiveRows.h"

#include "Analysis/AddressAnalysis.h"

namespace anytile {

constexpr size_t kMaxLoadSearch = 256;

/// Whether a short search shows that a scalar comes from memory.
static bool comesFromLoad(Value scalar) {
  SetVector<Value> reached;
  reached.insert(scalar);
  for (size_t index = 0; index < std::min(reached.size(), kMaxLoadSearch);
       ++index) {
    Operation *op = reached[index].getDefiningOp();
    if (isa_and_nonnull<tt::LoadOp>(op))
      return true;
    if (op)
      reached.insert_range(op->getOperands());
  }
  return false;
}

/// A load must be sure to run, and to find memory as it is at `place`.
bool LiveRows::canRepeat(Operation *op) const {
  auto load = dyn_cast<tt::LoadOp>(op);
  if (!load)
    return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
           !mayRoundDifferently(op);
  if (load.getIsVolatile() || op->getBlock() != place->getBlock() ||
      op->isBeforeInBlock(place))
    return false;
  return llvm::all_of(llvm::make_range(place->getIterator(), op->getIterator()),
                      [](Operation &before) {
                        auto other = dyn_cast<tt::LoadOp>(before);
                        return other ? !other.getIsVolatile()
                                     : isMemoryEffectFree(&before);
                      });
}

Value LiveRows::early(Value value) {
  if (Value copy = copies.lookupOrNull(value))
    return copy;
  Operation *op = value.getDefiningOp();
  bool isAvailable =
      value.getParentBlock() == place->getBlock()
          ? !op || op->isBeforeInBlock(place)
          : value.getParentRegion()->isProperAncestor(place->getParentRegion());
  if (isAvailable && !isTile(value)) {
    readsScalar |= comesFromLoad(value);
    return value;
  }
  // A tile is always copied, so that its axes are not tied to the original's.
  if (!op || --budget < 0 || !canRepeat(op))
    return {};
  for (Value operand : op->getOperands()) {
    Value copy = early(operand);
    if (!copy)
      return {};
    copies.map(operand, copy);
  }
  if (isa<tt::LoadOp>(op))
    (isTile(value) ? readsTile : readsScalar) = true;
  b.clone(*op, copies);
  return copies.lookup(value);
}

Value LiveRows::rowsOf(Value mask, unsigned axis) {
  Operation *op = mask.getDefiningOp();
  int64_t extent = shapeOf(mask)[axis];
  if (!op || --budget < 0 || isa<tt::SplatOp, arith::ConstantOp>(op))
    return {};
  if (auto both = dyn_cast<arith::AndIOp>(op)) {
    Value left = rowsOf(both.getLhs(), axis);
    return b.both(left, rowsOf(both.getRhs(), axis));
  }
  if (std::optional<SmallVector<int>> places = axisPlaces(op)) {
    Value source = op->getOperand(0);
    for (auto [from, to] : llvm::enumerate(*places))
      if (std::cmp_equal(to, axis) && shapeOf(source)[from] == extent)
        return rowsOf(source, from);
    return {};
  }
  Value copy = countElements(shapeOf(mask)) == extent ? early(mask) : Value();
  return copy ? b.reshape(copy, extent) : Value();
}

Value LiveRows::count(ArrayRef<RowMask> masks) {
  Value live;
  for (auto [mask, axis] : masks) {
    Value rows = mask ? rowsOf(mask, axis) : Value();
    if (!rows)
      return {};
    live = live ? b.make<arith::OrIOp>(live, rows) : rows;
  }
  Value ends = b.range(shapeOf(live)[0], 1);
  return b.reduce<arith::MaxSIOp>(b.select(live, ends, b.zero(ends.getType())),
                                  0);
}

} // namespace anytile
