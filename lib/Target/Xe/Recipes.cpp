// Computing a work-item's part of a tile, in the distribution that a use needs.

#include "Target/Xe/Lowering.h"

#include "llvm/ADT/ScopeExit.h"

namespace anytile::xe {

Value Lowering::ownIndex(const Distribution &layout) {
  Value &index = ownIndices[layout];
  if (index)
    return index;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(item);
  // Bits that move by the same distance move together.
  std::map<int, uint32_t> masks;
  for (auto [from, to] : llvm::enumerate(layout.items))
    if (to != 0)
      masks[llvm::countr_zero(to) - static_cast<int>(from)] |= 1U << from;
  index = b.i32(0);
  for (auto [distance, mask] : masks) {
    Value bits = b.with<arith::AndIOp>(item, mask);
    index = b.createOrFold<arith::OrIOp>(
        distance < 0 ? b.fold<arith::ShRUIOp>(bits, -distance)
                     : b.fold<arith::ShLIOp>(bits, distance),
        index);
  }
  return index;
}

Values Lowering::indices(const Distribution &layout) {
  return llvm::map_to_vector(llvm::seq(layout.registers()), [&](uint32_t reg) {
    return b.fold<arith::AddIOp>(ownIndex(layout), layout.indexOf(reg));
  });
}

Value Lowering::isFirstCopy(const Distribution &layout, unsigned fromBit) {
  uint32_t copies = 0;
  for (unsigned bit = fromBit; bit < layout.items.size(); ++bit)
    copies |= static_cast<uint32_t>(layout.items[bit] == 0) << bit;
  return b.hasBits(item, copies, 0);
}

Part Lowering::get(Value value, const Distribution &layout) {
  if (!isTile(value))
    return {layout, Values(layout.registers(), scalar(value))};
  std::pair key(value.getAsOpaquePointer(), layout);
  if (auto known = memo.find(key); known != memo.end())
    return known->second;
  Part part = held.contains(value) ? convert(held.at(value), layout)
                                   : compute(value, layout);
  recent.push_back(memo.emplace(key, part).first);
  return part;
}

Part Lowering::computeView(OpResult result, const IndexMap &view,
                           const Distribution &layout) {
  Operation *op = result.getOwner();
  SmallVector<Part> sources =
      getAll(op->getOperands(), layout.mapped(sizeOf(op->getOperand(0)), view));
  // A join's last axis picks the operand, and a split's result picks along its
  // source's.
  Value isSecond = sources.size() > 1
                       ? b.hasBits(ownIndex(layout), layout.itemMask() & 1, 1)
                       : Value();
  Part part{layout};
  for (uint32_t reg : llvm::seq(layout.registers())) {
    uint32_t index = layout.indexOf(reg),
             from = view(index) + result.getResultNumber();
    part.registers.push_back(
        isSecond ? b.select(isSecond, sources[1].at(from), sources[0].at(from))
                 : sources[index % sources.size()].at(from));
  }
  return part;
}

Part Lowering::compute(Value value, const Distribution &layout) {
  Operation *op = value.getDefiningOp();
  Type type = b.storageOf(value.getType());
  auto repeated = [&](Value lane) {
    return Part{layout, Values(layout.registers(), lane)};
  };
  size.count += layout.registers();
  if (TypedAttr lane = uniformConstant(value)) {
    auto real = dyn_cast<FloatAttr>(lane);
    if (lane.getType() != type)
      lane = b.getIntegerAttr(type, real ? real.getValue().bitcastToAPInt()
                                         : cast<IntegerAttr>(lane).getValue());
    return repeated(b.constant({}, lane));
  }
  if (isa<ub::PoisonOp>(op) || mustStop())
    return repeated(b.zero(type));
  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return {layout, llvm::map_to_vector(indices(layout), [&](Value index) {
              return b.fold<arith::AddIOp>(index, range.getFirst());
            })};
  if (IndexMap view = viewOf(op))
    return computeView(cast<OpResult>(value), view, layout);

  SmallVector<Part> operands = getAll(op->getOperands(), layout);
  if (mustStop())
    return repeated(b.zero(type));
  llvm::scope_exit restore([&, location = b.getLoc()] { b.setLoc(location); });
  b.setLoc(op->getLoc());
  Part part{layout};
  // Registers that a broadcast filled alike are computed once.
  DenseMap<SmallVector<Value>, Value> made;
  for (uint32_t reg : llvm::seq(layout.registers())) {
    Values in = llvm::map_to_vector(
        operands, [&](const Part &it) { return it.registers[reg]; });
    Value &lane = made[in];
    if (!lane && isLanewise(op) && !isa<tt::InlineAsmOp>(op))
      lane = emitScalar(b, op, in);
    if (!lane) {
      auto call = dyn_cast<tt::ExternOp>(op);
      StringRef name = call ? call.getSymbol() : op->getName().getStringRef();
      refuse(op) << (isa<tt::InlineAsmOp>(op) ? "inline assembly" : name)
                 << " is not supported on Xe";
      return repeated(b.zero(type));
    }
    if (Operation *source = lane.getDefiningOp();
        source && source->getName() == op->getName())
      source->setDiscardableAttrs(b.getDictionaryAttr({}));
    part.registers.push_back(lane);
  }
  return part;
}

} // namespace anytile::xe
