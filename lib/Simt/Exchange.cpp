// Moving elements between threads.

#include "Simt/Lowering.h"

namespace anytile::simt {

/// Each bit that moves from registers to lanes doubles the shuffles.
constexpr int kMaxShuffledBits = 2;

void Lowering::barrier() {
  emitBarrier();
  pending = {};
}

void Lowering::order(Pending next) {
  if (!inCombiner && ((pending.writes && (next.reads || next.writes)) ||
                      (pending.reads && next.writes)))
    barrier();
  pending.add(next);
}

Value Lowering::shuffleWordXor(Value word, uint32_t mask) {
  Value lane = b.with<arith::AndIOp>(thread, geometry.lanes - 1);
  return shuffleWord(word, b.with<arith::XOrIOp>(lane, mask));
}

Value Lowering::shuffle(Value value, function_ref<Value(Value)> moveWord) {
  Value bits = b.toBits(value);
  unsigned width = bitsOf(bits.getType());
  Values words = b.unpack(b.extend(bits, std::max(width, 32U)), b.getI32Type());
  for (Value &word : words)
    word = moveWord(word);
  return b.fromBits(b.resize(b.pack(words), width), value.getType());
}

/// Whether any thread, among bits `first` to `last` of their numbers, lacks an
/// element that it needs.
static bool crosses(const Distribution &from, const Distribution &to,
                    size_t first, size_t last) {
  return llvm::any_of(llvm::seq(first, last), [&](size_t bit) {
    return from.threads[bit] != 0 && from.threads[bit] != to.threads[bit];
  });
}

ThreadTile Lowering::convertInWarp(const ThreadTile &part,
                                   const Distribution &layout) {
  const Distribution &from = part.layout;
  bool shuffles = crosses(from, layout, 0, geometry.laneBits());
  uint32_t varying = from.registerMask() & layout.threadMask();
  ThreadTile result{layout};
  for (auto [reg, index] : llvm::enumerate(indices(layout))) {
    Value lane = b.i32(0), value;
    for (unsigned bit = 0; shuffles && bit < geometry.laneBits(); ++bit)
      if (from.threads[bit] != 0)
        lane = b.select(b.hasBits(index, from.threads[bit], 0), lane,
                        b.fold<arith::OrIOp>(lane, 1 << bit));
    // Which register to read differs between threads, so each candidate is
    // tried.
    uint32_t bits = 0;
    do {
      if (Value candidate = part.at(layout.indexOf(reg) | bits)) {
        if (shuffles)
          candidate = shuffle(
              candidate, [&](Value word) { return shuffleWord(word, lane); });
        value = value ? b.select(b.hasBits(ownIndex(layout), varying, bits),
                                 candidate, value)
                      : candidate;
      }
      bits = (bits - varying) & varying;
    } while (bits != 0);
    result.registers.push_back(value);
  }
  return result;
}

ThreadTile Lowering::convert(const ThreadTile &part,
                             const Distribution &layout) {
  const Distribution &from = part.layout;
  if (from == layout)
    return part;
  if (mustStop())
    return {layout, Values(layout.registers(), part.registers[0])};
  bool isCostly = crosses(from, layout, 0, geometry.laneBits()) &&
                  llvm::popcount(from.registerMask() & layout.threadMask()) >
                      kMaxShuffledBits;
  if (isCostly ||
      crosses(from, layout, geometry.laneBits(), geometry.threadBits()))
    return {layout, fetch(part, indices(layout))};
  return convertInWarp(part, layout);
}

Value Lowering::shared(Value index, unsigned bytes, uint32_t count) {
  Value base = sharedMemory(bytes * count);
  return b.make<LLVM::GEPOp>(
      base.getType(), b.getI8Type(), base,
      ValueRange(b.extend(b.fold<arith::MulIOp>(index, bytes), 64)));
}

Values Lowering::fetch(const ThreadTile &part, const Values &wanted,
                       Value writes) {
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
    b.when(b.both(writes, b.hasBits(ownIndex(from), top & from.threadMask(),
                                    round & from.threadMask())),
           [&] {
             for (uint32_t reg : llvm::seq(from.registers()))
               if (part.registers[reg] &&
                   (from.indexOf(reg) & top) == (round & from.registerMask()))
                 b.write(pointer(own[reg]), part.registers[reg]);
           });
    barrier();
    for (auto [result, index] : llvm::zip(results, wanted)) {
      Value element = b.read(pointer(index), type);
      result = result ? b.select(b.hasBits(index, top, round), element, result)
                      : element;
    }
  }
  return results;
}

ThreadTile Lowering::partners(const ThreadTile &part, uint32_t bit) {
  if (mustStop())
    return part;
  const Distribution &layout = part.layout;
  size_t place = llvm::find(layout.threads, bit) - layout.threads.begin();
  if (place >= geometry.laneBits() && place < layout.threads.size())
    return {layout,
            fetch(part, llvm::map_to_vector(indices(layout), [&](Value index) {
                    return b.fold<arith::XOrIOp>(index, bit);
                  }))};
  ThreadTile result{layout};
  for (uint32_t reg : llvm::seq(layout.registers())) {
    Value element = part.at(layout.indexOf(reg) ^ bit);
    if (element && place < geometry.laneBits())
      element = shuffle(element, [&](Value word) {
        return shuffleWordXor(word, 1U << place);
      });
    result.registers.push_back(element);
  }
  return result;
}

} // namespace anytile::simt
