#include "Target/Cpu/Dot/DotLayout.h"

#include "Target/Cpu/Dot/Absorbed.h"
#include "Target/Cpu/Plan.h"

namespace anytile::cpu {

static OperandSources findSources(Value operand, const DenseSet<Value> &buffers,
                                  const DenseSet<Value> &borrowed) {
  OperandSources found;
  SetVector<Value> reached;
  reached.insert(operand);
  for (size_t index = 0; index < reached.size(); ++index) {
    Value value = reached[index];
    if (isTile(value) && !buffers.contains(value)) {
      auto trans = value.getDefiningOp<tt::TransOp>();
      found.isTurned |= trans && turnsData(trans);
      if (auto reshape = value.getDefiningOp<tt::ReshapeOp>();
          reshape && !buffers.contains(reshape.getSrc()))
        if (std::optional<unsigned> axis = mergedAxis(reshape))
          found.groups.push_back(shapeOf(reshape.getSrc())[*axis + 1]);
      reached.insert_range(value.getDefiningOp()->getOperands());
    } else if (isTile(value) || !value.getDefiningOp<arith::ConstantOp>()) {
      found.sources.push_back({value, found.recordBytes / kCellBytes});
      found.recordBytes +=
          kCellBytes * (isTile(value) ? 1 + innerAxis(shapeOf(value)) : 1);
    }
    bool isMatrix = borrowed.contains(value) && rankOf(value) == 2 &&
                    innerAxis(shapeOf(value)) == 1;
    if (isMatrix &&
        (!found.matrix || bytesOfTile(value) > bytesOfTile(found.matrix)))
      found.matrix = value;
  }
  return found;
}

/// The loop in which the dot's accumulator passes through dots alone, and which
/// leaves memory as it is.
static scf::ForOp loopToDeferIn(tt::DotOp op,
                                function_ref<bool(Value, Value)> sharesBuffer) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!loop || rankOf(op) != 2)
    return {};
  Value first = op;
  while (auto earlier = first.getDefiningOp<tt::DotOp>())
    first = earlier.getC();
  auto carried = dyn_cast<BlockArgument>(first);
  if (!carried || carried.getOwner() != loop.getBody())
    return {};
  for (Value sum = carried;;) {
    if (!sum.hasOneUse() || !sharesBuffer(sum, carried))
      return {};
    OpOperand &use = *sum.use_begin();
    if (&use == loop.getTiedLoopYieldedValue(carried))
      break;
    auto next = dyn_cast<tt::DotOp>(use.getOwner());
    if (!next || &use != &next.getCMutable() || next->getParentOp() != loop)
      return {};
    sum = next;
  }
  WalkResult writes = loop.walk([](Operation *inner) {
    return inner->getNumRegions() == 0 && hasEffect<MemoryEffects::Write>(inner)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return writes.wasInterrupted() ? scf::ForOp() : loop;
}

DotLayout::DotLayout(tt::DotOp op, const Machine &machine,
                     const DenseSet<Value> &buffers,
                     const DenseSet<Value> &borrowed,
                     function_ref<bool(Value, Value)> sharesBuffer)
    : plan{}, left(findSources(op.getA(), buffers, borrowed)),
      right(findSources(op.getB(), buffers, borrowed)),
      loop(loopToDeferIn(op, sharesBuffer)) {
  auto isInArena = [&](Value tile) {
    return buffers.contains(tile) && !borrowed.contains(tile);
  };
  auto changesInLoop = [&](Value value) {
    return loop && isTile(value) && !loop.isDefinedOutsideOfLoop(value);
  };
  ArrayRef<int64_t> result = shapeOf(op.getType()).take_back(2);
  DotProblem problem{.rows = result[0],
                     .columns = result[1],
                     .depth = shapeOf(op.getA()).back(),
                     .sumBytes = bytesOf(op.getType()),
                     .isTurned = right.isTurned,
                     .groups = right.groups,
                     .isLeftInArena = isInArena(op.getA()),
                     .isRightInArena = isInArena(op.getB()),
                     .canDefer = loop != nullptr};
  for (OperandSources *operand : {&left, &right})
    for (const auto &source : operand->sources)
      if (changesInLoop(source.value))
        problem.bytesInRound += bytesOfTile(source.value);
  const MicroKernel *kernel = chooseMicroKernel(op, machine);
  assert(kernel && "the pass has checked that each dot is widened");
  // A table has to serve several vectors.
  if (right.isTurned && machine.hasAvx2 && elementOf(op.getB()).isF32() &&
      problem.depth >= 2 * kDigits)
    digits = findDigits(op, buffers);
  problem.hasSplitTable = digits.tile && !machine.hasAvx512;
  if (auto widening = op.getB().getDefiningOp<arith::ExtFOp>())
    problem.hasShortEntries = elementOf(widening.getIn()).isBF16();
  plan = DotPlan::choose(problem, *kernel, machine);

  auto reserve = [&](int64_t bytes) {
    return std::exchange(
        scratchBytes,
        scratchBytes + static_cast<int64_t>(llvm::alignTo(bytes, kLineBytes)));
  };
  // Each thread that helps with a chunk packs its blocks on its own stack.
  if (plan.takesInnerProducts)
    packedLeft = reserve(problem.rows * plan.leftPitch());
  else if (plan.packsLeft && !plan.isDeferred())
    packedLeft = reserve(plan.blockRows * plan.leftPitch());
  canKeepChunks =
      plan.isDeferred() && plan.packsRight &&
      llvm::none_of(right.sources, [&](const OperandSources::Source &source) {
        return isInArena(source.value);
      });
  if (plan.packsRight)
    packedRight = reserve(slotBytes());
  if (!plan.isDeferred()) {
    loop = nullptr;
    return;
  }
  progress = reserve(kLineBytes);
  for (OperandSources *operand : {&left, &right}) {
    operand->records = reserve(plan.rounds * operand->recordBytes);
    for (auto &source : operand->sources)
      if (changesInLoop(source.value))
        source.copies = reserve(plan.rounds * bytesOfTile(source.value));
  }
}

int64_t DotLayout::slotHeaderBytes() const {
  return kLineBytes + static_cast<int64_t>(llvm::alignTo(
                          plan.rounds * right.recordBytes, kLineBytes));
}

int64_t DotLayout::slotBytes() const {
  return slotHeaderBytes() +
         static_cast<int64_t>(llvm::alignTo(plan.rightBytes(), kLineBytes));
}

} // namespace anytile::cpu
