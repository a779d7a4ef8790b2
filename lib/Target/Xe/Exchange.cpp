// Moving elements between work-items.

#include "Target/Xe/Lowering.h"

namespace anytile::xe {

/// Each bit that moves from registers to lanes doubles the shuffles.
constexpr int kMaxShuffledBits = 2;

void Lowering::barrier() {
  b.barrier();
  pending = {};
}

void Lowering::order(Pending next) {
  if (!inCombiner && ((pending.writes && (next.reads || next.writes)) ||
                      (pending.reads && next.writes)))
    barrier();
  pending.add(next);
}

/// Whether any item, among bits `first` to `last` of their numbers, lacks an
/// element that it needs.
static bool crosses(const Distribution &from, const Distribution &to,
                    size_t first, size_t last) {
  return llvm::any_of(llvm::seq(first, last), [&](size_t bit) {
    return from.items[bit] != 0 && from.items[bit] != to.items[bit];
  });
}

Part Lowering::convertInSubGroup(const Part &part, const Distribution &layout) {
  const Distribution &from = part.layout;
  bool shuffles = crosses(from, layout, 0, geometry.laneBits());
  uint32_t varying = from.registerMask() & layout.itemMask();
  Part result{layout};
  for (auto [reg, index] : llvm::enumerate(indices(layout))) {
    Value lane = b.i32(0), value;
    for (unsigned bit = 0; shuffles && bit < geometry.laneBits(); ++bit)
      if (from.items[bit] != 0)
        lane = b.select(b.hasBits(index, from.items[bit], 0), lane,
                        b.fold<arith::OrIOp>(lane, 1 << bit));
    // Which register to read differs between items, so each candidate is tried.
    uint32_t bits = 0;
    do {
      Value candidate = part.at(layout.indexOf(reg) | bits);
      candidate = shuffles ? b.shuffle(candidate, lane) : candidate;
      value = value ? b.select(b.hasBits(ownIndex(layout), varying, bits),
                               candidate, value)
                    : candidate;
      bits = (bits - varying) & varying;
    } while (bits != 0);
    result.registers.push_back(value);
  }
  return result;
}

Part Lowering::convert(const Part &part, const Distribution &layout) {
  const Distribution &from = part.layout;
  if (from == layout)
    return part;
  if (mustStop())
    return {layout, Values(layout.registers(), part.registers[0])};
  bool isCostly = crosses(from, layout, 0, geometry.laneBits()) &&
                  llvm::popcount(from.registerMask() & layout.itemMask()) >
                      kMaxShuffledBits;
  if (isCostly ||
      crosses(from, layout, geometry.laneBits(), geometry.itemBits()))
    return {layout, fetch(part, indices(layout))};
  return convertInSubGroup(part, layout);
}

Value Lowering::shared(Value index, unsigned bytes, uint32_t count) {
  auto type = LLVM::LLVMArrayType::get(b.getI8Type(), bytes * count);
  if (!sharedMemory) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(target.getBody());
    sharedMemory = b.make<LLVM::GlobalOp>(
        type, /*isConstant=*/false, LLVM::Linkage::Internal, "anytile.shared",
        Attribute(), 16, kShared);
  } else if (cast<LLVM::LLVMArrayType>(sharedMemory.getGlobalType())
                 .getNumElements() < type.getNumElements()) {
    sharedMemory.setGlobalType(type);
  }
  Value base = b.make<LLVM::AddressOfOp>(sharedMemory);
  return b.make<LLVM::GEPOp>(
      base.getType(), b.getI8Type(), base,
      ValueRange(b.extend(b.fold<arith::MulIOp>(index, bytes), 64)));
}

Values Lowering::fetch(const Part &part, const Values &wanted, Value writes) {
  const Distribution &from = part.layout;
  Type type = part.registers[0].getType();
  // A tile that is too large goes in rounds, by the top bits of the index.
  uint32_t count = std::min(from.size, kSharedBytes / bytesOf(type)),
           top = from.size - count;
  auto pointer = [&](Value index) {
    return shared(b.fold<arith::AndIOp>(index, count - 1), bytesOf(type),
                  count);
  };
  Values own = indices(from), results(wanted.size());
  for (uint32_t round = 0; round < from.size; round += count) {
    if (mustStop())
      return Values(wanted.size(), part.registers[0]);
    barrier();
    b.when(b.both(writes, b.hasBits(ownIndex(from), top & from.itemMask(),
                                    round & from.itemMask())),
           [&] {
             for (uint32_t reg : llvm::seq(from.registers()))
               if ((from.indexOf(reg) & top) == (round & from.registerMask()))
                 b.write(pointer(own[reg]), part.registers[reg]);
           });
    barrier();
    for (auto [result, index] : llvm::zip(results, wanted)) {
      Value lane = b.read(pointer(index), type);
      result =
          result ? b.select(b.hasBits(index, top, round), lane, result) : lane;
    }
  }
  return results;
}

Part Lowering::partners(const Part &part, uint32_t bit) {
  if (mustStop())
    return part;
  const Distribution &layout = part.layout;
  size_t place = llvm::find(layout.items, bit) - layout.items.begin();
  if (place >= geometry.laneBits() && place < layout.items.size())
    return {layout,
            fetch(part, llvm::map_to_vector(indices(layout), [&](Value index) {
                    return b.fold<arith::XOrIOp>(index, bit);
                  }))};
  Part result{layout};
  for (uint32_t reg : llvm::seq(layout.registers())) {
    Value lane = part.at(layout.indexOf(reg) ^ bit);
    if (place < geometry.laneBits())
      lane = b.shuffle(
          lane,
          b.with<arith::XOrIOp>(b.with<arith::AndIOp>(item, geometry.lanes - 1),
                                1 << place));
    result.registers.push_back(lane);
  }
  return result;
}

} // namespace anytile::xe
