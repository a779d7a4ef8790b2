// Ops in which the elements of a tile meet.
//
// A reduce or a scan is a butterfly over the bits of its axis: each element
// meets its partner across one bit, in a register, by a shuffle or through
// shared memory. Taken from the lowest bit up, that keeps the order of the
// operands.

#include "Analysis/Combiner.h"
#include "Simt/Lowering.h"

namespace anytile::simt {

static Values column(ArrayRef<ThreadTile> parts, uint32_t index) {
  return llvm::map_to_vector(
      parts, [&](const ThreadTile &part) { return part.at(index); });
}

static void append(MutableArrayRef<ThreadTile> parts, const Values &elements) {
  for (auto [part, element] : llvm::zip(parts, elements))
    part.registers.push_back(element);
}

/// The arguments of a combiner: `lhs` then `rhs`, or the other way where
/// `swaps` holds.
static Values inOrder(ThreadBuilder &b, const Values &lhs, const Values &rhs,
                      Value swaps = {}) {
  Values both;
  for (auto [first, second] : {std::pair(&lhs, &rhs), {&rhs, &lhs}})
    for (auto [x, y] : llvm::zip(*first, *second))
      both.push_back(swaps ? b.select(swaps, y, x) : x);
  return both;
}

static bool hasLoads(Operation *op) {
  return op->walk([](tt::LoadOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

void Lowering::emitReduce(tt::ReduceOp op) {
  Distribution layout = layouts.ops.at(op);
  SmallVector<ThreadTile> parts = getAll(op.getSrcs(), layout);
  order({hasLoads(op)});
  ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
  for (ThreadTile &part : parts)
    for (auto [reg, element] : llvm::enumerate(part.registers))
      if (!isLive(shape, layout.indexOf(reg)))
        element = {};
  AxisBits axis(shape, op.getAxis());
  // Registers go first if order is free, since each of those steps halves the
  // work.
  bool isFree = isCommutative(op.getCombiner());
  bool isSymmetric = isFree && identityOf(op.getCombiner());
  while (axis.extent > 1) {
    if (mustStop())
      return;
    uint32_t rest = axis.mask();
    if (isFree && (rest & layout.registerMask()) != 0)
      rest &= layout.registerMask();
    uint32_t bit = rest & -rest;
    auto without = [&](uint32_t index) {
      return (index / 2 & -bit) | (index & (bit - 1));
    };
    Distribution next = layout.mapped(layout.size / 2, without);
    bool isRegister = (bit & layout.registerMask()) != 0;
    SmallVector<ThreadTile> others =
        isRegister ? parts
                   : llvm::map_to_vector(parts, [&](const ThreadTile &part) {
                       return partners(part, bit);
                     });
    Value isUpper = isRegister || isSymmetric
                        ? Value()
                        : b.hasBits(ownIndex(layout), bit, bit);
    SmallVector<ThreadTile> merged(parts.size(), {next});
    for (uint32_t reg : llvm::seq(layout.registers())) {
      uint32_t index = layout.indexOf(reg);
      if ((index & bit) != 0)
        continue;
      Values own = column(parts, index), other = column(others, index | bit);
      bool isOtherDead = !other[0];
      append(merged, isOtherDead ? own
                                 : apply(op.getCombiner(),
                                         inOrder(b, own, other, isUpper)));
    }
    parts = merged;
    layout = next;
    axis.extent /= 2;
  }
  for (auto [result, part] : llvm::zip(op.getResults(), parts))
    define(result, part);
}

void Lowering::emitScan(tt::ScanOp op) {
  const Distribution &layout = layouts.ops.at(op);
  SmallVector<ThreadTile> sums = getAll(op.getSrcs(), layout), totals = sums;
  order({hasLoads(op)});
  AxisBits axis(shapeOf(op->getOperand(0)), op.getAxis());
  uint32_t done = 0;
  for (uint32_t bit = 1U << axis.shift; (bit & axis.mask()) != 0;
       done |= bit, bit *= 2) {
    if (mustStop())
      return;
    SmallVector<ThreadTile> others = llvm::map_to_vector(
        totals, [&](const ThreadTile &part) { return partners(part, bit); });
    SmallVector<ThreadTile> nextSums(sums.size(), {layout}),
        nextTotals(sums.size(), {layout});
    uint32_t later = op.getReverse() ? 0 : bit;
    Value isLater =
        b.hasBits(ownIndex(layout), bit & layout.threadMask(), later);
    for (uint32_t reg : llvm::seq(layout.registers())) {
      uint32_t index = layout.indexOf(reg), first = index & ~(done | bit);
      Values sum = column(sums, index), other = column(others, index);
      if (isLater || (index & bit) == later)
        for (auto [element, extended] :
             llvm::zip(sum, apply(op.getCombiner(), inOrder(b, other, sum))))
          element = isLater ? b.select(isLater, extended, element) : extended;
      append(nextSums, sum);
      // All the registers of one run have the same total.
      Values own = column(totals, index);
      if (first != index)
        append(nextTotals, column(nextTotals, first));
      else
        append(nextTotals,
               apply(op.getCombiner(), isLater || later != 0
                                           ? inOrder(b, own, other, isLater)
                                           : inOrder(b, other, own)));
    }
    sums = nextSums;
    totals = nextTotals;
  }
  for (auto [result, part] : llvm::zip(op.getResults(), sums))
    define(result, part);
}

void Lowering::emitMap(tt::MapOp op) {
  const Distribution &layout = layouts.ops.at(op);
  SmallVector<ThreadTile> sources = getAll(op.getSrcs(), layout),
                          results(op.getNumResults(), {layout});
  order({hasLoads(op)});
  uint32_t count = layout.registers(), pack = op.getPack();
  for (uint32_t first = 0; first < count; first += pack) {
    Values arguments;
    for (const ThreadTile &source : sources)
      for (uint32_t reg = first; reg < first + pack; ++reg)
        arguments.push_back(source.registers[std::min(reg, count - 1)]);
    for (auto [place, element] :
         llvm::enumerate(apply(op.getBody(), arguments)))
      if (first + place % pack < count)
        results[place / pack].registers.push_back(element);
  }
  for (auto [result, part] : llvm::zip(op.getResults(), results))
    define(result, part);
}

void Lowering::emitGather(tt::GatherOp op) {
  const Distribution &layout = layouts.ops.at(op);
  AxisBits to(shapeOf(op.getType()), op.getAxis()),
      from(shapeOf(op.getSrc()), op.getAxis());
  auto inSource = [&](uint32_t index) {
    return to.replace(index, from.extent);
  };
  Value own = ownIndex(layout.mapped(sizeOf(op.getSrc()), inSource));
  Values wanted = get(op.getIndices(), layout).registers;
  for (auto [reg, index] : llvm::enumerate(wanted)) {
    Value along = b.fold<arith::ShLIOp>(
        b.with<arith::AndIOp>(b.extend(index, 32), from.extent - 1),
        from.shift);
    index = b.fold<arith::AddIOp>(b.make<arith::AddIOp>(own, along),
                                  inSource(layout.indexOf(reg)));
  }
  define(op, {layout, fetch(get(op.getSrc(), layoutOf(op.getSrc())), wanted)});
}

void Lowering::emitHistogram(tt::HistogramOp op) {
  const Distribution &layout = layouts.ops.at(op), &bins = layouts.tiles.at(op);
  constexpr unsigned kCountBytes = 4;
  if (bins.size > kSharedBytes / kCountBytes) {
    refuse(op) << "a histogram on " << targetName << " has at most "
               << kSharedBytes / kCountBytes << " bins";
    return;
  }
  Values elements = get(op.getSrc(), layout).registers,
         counted = guards(op.getMask(), layout, /*once=*/true),
         own = indices(bins);
  auto bin = [&](Value index) { return shared(index, kCountBytes, bins.size); };
  barrier();
  for (Value index : own)
    b.write(bin(index), b.i32(0));
  barrier();
  for (auto [element, guard] : llvm::zip(elements, counted)) {
    Value wide = b.extend(element, 64);
    b.when(b.both(guard, b.compare(arith::CmpIPredicate::ult, wide, bins.size)),
           [&] {
             b.make<LLVM::AtomicRMWOp>(
                 LLVM::AtomicBinOp::add, bin(wide), b.i32(1),
                 LLVM::AtomicOrdering::monotonic, "workgroup");
           });
  }
  barrier();
  define(op, {bins, llvm::map_to_vector(own, [&](Value index) {
                return b.extend(b.read(bin(index), b.getI32Type()),
                                bitsOf(op.getType()));
              })});
}

} // namespace anytile::simt
