// Emits the messages of a `BlockPlan`. It decides nothing.

#include "Target/Xe/Lowering.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"

namespace anytile::xe {

Values Lowering::locate(const Blocks &access, const Distribution &layout,
                        uint32_t message) {
  const Placement &at = access.placement;
  const SurfaceOf<Value> &surface = access.surface;
  auto word = [&](Value value) { return b.resize(scalar(value), 32); };
  // The message starts at what lane 0 of this sub-group gets first.
  Distribution firstLane = layout;
  std::fill_n(firstLane.threads.begin(), geometry.laneBits(), 0);
  uint32_t corner =
      layout.indexOf(access.plan.shuffle.apply({{kLoad, message}})[0]);
  auto coordinate = [&](const simt::IndexMap &map) {
    return b.fold<arith::AddIOp>(ownIndex(firstLane.mapped(layout.size, map)),
                                 map(corner));
  };

  int64_t unit = access.plan.message.bits / 8;
  Value column = coordinate([&](uint32_t index) {
    return at.place(index)[1] * access.elementBytes / unit;
  });
  Value x = b.make<arith::AddIOp>(
      b.fold<arith::DivUIOp>(word(surface.skew), unit), column);
  Value y = b.createOrFold<arith::SubIOp>(
      coordinate([&](uint32_t index) { return at.place(index)[0]; }),
      word(surface.firstRow));
  Value base = scalar(surface.base);
  for (unsigned axis : llvm::seq(at.shape.size())) {
    if (axis == at.rowAxis || axis == at.columnAxis)
      continue;
    Value plane = b.extend(coordinate([&](uint32_t index) {
                             return AxisBits(at.shape, axis).coordinate(index);
                           }),
                           64);
    base = b.make<arith::AddIOp>(
        base, b.make<arith::MulIOp>(plane, scalar(surface.strides[axis])));
    // A plane that is masked off is sent below the surface.
    Value isOn = b.both(b.make<arith::CmpIOp>(arith::CmpIPredicate::sge, plane,
                                              scalar(surface.lower[axis])),
                        b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, plane,
                                              scalar(surface.upper[axis])));
    y = b.select(isOn, y, word(surface.height));
  }
  return {b.global(base),
          word(surface.width),
          word(surface.height),
          word(surface.pitch),
          x,
          y};
}

/// The words that one message has for a lane.
static Values wordsOf(ItemBuilder &b, const BlockPlan &plan,
                      const ThreadTile &part, uint32_t message) {
  Values elements = llvm::map_to_vector(
             plan.registersOf(message),
             [&](uint32_t reg) { return part.registers[reg]; }),
         words;
  size_t each = elements.size() / plan.message.words();
  for (size_t first = 0; first < elements.size(); first += each)
    words.push_back(b.pack(ArrayRef(elements).slice(first, each)));
  return words;
}

void Lowering::emitBlockLoad(tt::LoadOp op, const Blocks &access) {
  const Distribution &layout = layouts.ops.at(op);
  const BlockPlan &plan = access.plan;
  const Message &shape = plan.message;
  Type word = b.getIntegerType(shape.wordBits());
  order({/*reads=*/true});
  // Both ways give whole words, so that DPAS can take them as they came.
  auto byBlocks = [&] {
    Values words;
    for (uint32_t message : llvm::seq(plan.messages())) {
      Values at = locate(access, layout, message);
      Value data = b.make<xevm::BlockLoad2dOp>(
          VectorType::get(shape.words(), word), at[0], at[1], at[2], at[3],
          at[4], at[5], shape.bits, shape.width, shape.height, shape.count,
          shape.kind == Message::Transpose, shape.kind == Message::Vnni,
          xevm::LoadCacheControlAttr());
      llvm::append_range(words, b.elements(data));
    }
    return words;
  };
  auto byElements = [&] {
    Scope scope(*this);
    ThreadTile part = loadElements(op, layout);
    Values words;
    for (uint32_t message : llvm::seq(plan.messages()))
      llvm::append_range(words, wordsOf(b, plan, part, message));
    return words;
  };
  Values elements;
  for (Value each :
       b.choose(b.resize(scalar(access.surface.guard), 1),
                SmallVector<Type>(plan.messages() * shape.words(), word),
                byBlocks, byElements))
    llvm::append_range(elements, b.unpack(each, b.storageOf(op.getType())));

  ThreadTile part{layout, Values(elements.size())};
  const Value *next = elements.begin();
  for (uint32_t message : llvm::seq(plan.messages()))
    for (uint32_t reg : plan.registersOf(message))
      part.registers[reg] = *next++;
  if (op.getOther() &&
      uniformConstant(op.getOther()) != b.getZeroAttr(elementOf(op))) {
    SmallVector<ThreadTile> in = getAll({op.getMask(), op.getOther()}, layout);
    for (auto [element, isOn, other] :
         llvm::zip(part.registers, in[0].registers, in[1].registers))
      element = b.select(isOn, element, other);
  }
  define(op, part);
}

void Lowering::storeBlocks(const Blocks &access, const ThreadTile &part) {
  const Message &shape = access.plan.message;
  b.when(isFirstCopy(part.layout, geometry.laneBits()), [&] {
    for (uint32_t message : llvm::seq(access.plan.messages())) {
      Values at = locate(access, part.layout, message);
      b.make<xevm::BlockStore2dOp>(
          at[0], at[1], at[2], at[3], at[4], at[5], shape.bits, shape.width,
          shape.height, b.vector(wordsOf(b, access.plan, part, message)),
          xevm::StoreCacheControlAttr());
    }
  });
}

void Lowering::emitBlockStore(tt::StoreOp op, const Blocks &access) {
  ThreadTile part = get(op.getValue(), layouts.ops.at(op));
  order({false, /*writes=*/true});
  auto byBlocks = [&] {
    storeBlocks(access, part);
    return Values();
  };
  auto byElements = [&] {
    storeElements(op, part);
    return Values();
  };
  b.choose(b.resize(scalar(access.surface.guard), 1), {}, byBlocks, byElements);
}

} // namespace anytile::xe
