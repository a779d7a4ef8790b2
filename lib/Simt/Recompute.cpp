// Computing a thread's part of a tile, in the distribution that a use needs.

#include "Simt/Lowering.h"

#include "llvm/ADT/ScopeExit.h"

namespace anytile::simt {

Value Lowering::ownIndex(const Distribution &layout) {
  Value &index = ownIndices[layout];
  if (index)
    return index;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(thread);
  // Bits that move by the same distance move together.
  std::map<int, uint32_t> masks;
  for (auto [from, to] : llvm::enumerate(layout.threads))
    if (to != 0)
      masks[llvm::countr_zero(to) - static_cast<int>(from)] |= 1U << from;
  index = b.i32(0);
  for (auto [distance, mask] : masks) {
    Value bits = b.with<arith::AndIOp>(thread, mask);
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
  for (unsigned bit = fromBit; bit < layout.threads.size(); ++bit)
    copies |= static_cast<uint32_t>(layout.threads[bit] == 0) << bit;
  return b.hasBits(thread, copies, 0);
}

ThreadTile Lowering::get(Value value, const Distribution &layout) {
  if (!isTile(value))
    return {layout, Values(layout.registers(), scalar(value))};
  std::pair key(value.getAsOpaquePointer(), layout);
  if (auto known = memo.find(key); known != memo.end())
    return known->second;
  ThreadTile part = held.contains(value) ? convert(held.at(value), layout)
                                         : compute(value, layout);
  recent.push_back(memo.emplace(key, part).first);
  return part;
}

SmallVector<ThreadTile> Lowering::getAll(ValueRange values,
                                         const Distribution &layout) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return get(value, layout); });
}

ThreadTile Lowering::computeView(OpResult result, const IndexMap &view,
                                 const Distribution &layout) {
  Operation *op = result.getOwner();
  SmallVector<ThreadTile> sources =
      getAll(op->getOperands(), layout.mapped(sizeOf(op->getOperand(0)), view));
  // A join's last axis picks the operand, and a split's result picks along its
  // source's.
  Value isSecond = sources.size() > 1
                       ? b.hasBits(ownIndex(layout), layout.threadMask() & 1, 1)
                       : Value();
  ThreadTile part{layout, Values(layout.registers())};
  for (uint32_t reg : layout.liveRegisters(shapeOf(result))) {
    uint32_t index = layout.indexOf(reg),
             from = view(index) + result.getResultNumber();
    part.registers[reg] =
        isSecond ? b.select(isSecond, sources[1].at(from), sources[0].at(from))
                 : sources[index % sources.size()].at(from);
  }
  return part;
}

ThreadTile Lowering::compute(Value value, const Distribution &layout) {
  Operation *op = value.getDefiningOp();
  Type type = storageOf(value.getType());
  auto repeated = [&](Value element) {
    return ThreadTile{layout, Values(layout.registers(), element)};
  };
  size.count += layout.registers();
  if (TypedAttr element = uniformConstant(value)) {
    auto real = dyn_cast<FloatAttr>(element);
    if (element.getType() != type)
      element =
          b.getIntegerAttr(type, real ? real.getValue().bitcastToAPInt()
                                      : cast<IntegerAttr>(element).getValue());
    return repeated(b.constant({}, element));
  }
  if (isa<ub::PoisonOp>(op) || mustStop())
    return repeated(b.zero(type));
  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return {layout, llvm::map_to_vector(indices(layout), [&](Value index) {
              return b.fold<arith::AddIOp>(index, range.getFirst());
            })};
  if (IndexMap view = viewOf(op))
    return computeView(cast<OpResult>(value), view, layout);

  SmallVector<ThreadTile> operands = getAll(op->getOperands(), layout);
  if (mustStop())
    return repeated(b.zero(type));
  llvm::scope_exit restore([&, location = b.getLoc()] { b.setLoc(location); });
  b.setLoc(op->getLoc());
  ThreadTile part{layout, Values(layout.registers())};
  // Registers that a broadcast filled alike are computed once.
  DenseMap<SmallVector<Value>, Value> made;
  for (uint32_t reg : layout.liveRegisters(shapeOf(value))) {
    Values in = llvm::map_to_vector(operands, [&](const ThreadTile &operand) {
      return operand.registers[reg];
    });
    Value &element = made[in];
    if (!element && isElementwise(op) && !isa<tt::InlineAsmOp>(op))
      element = emitScalar(op, in);
    if (!element) {
      auto call = dyn_cast<tt::ExternOp>(op);
      StringRef name = call ? call.getSymbol() : op->getName().getStringRef();
      refuse(op) << (isa<tt::InlineAsmOp>(op) ? "inline assembly" : name)
                 << " is not supported on " << targetName;
      return repeated(b.zero(type));
    }
    if (Operation *source = element.getDefiningOp();
        source && source->getName() == op->getName())
      source->setDiscardableAttrs(b.getDictionaryAttr({}));
    part.registers[reg] = element;
  }
  return part;
}

} // namespace anytile::simt
