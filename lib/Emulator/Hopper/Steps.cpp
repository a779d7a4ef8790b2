// Control flow, and the choice of what to do with each instruction.

#include "Emulator/Hopper/ThreadBlock.h"

#include "Reference/Element.h"

namespace anytile::emulator::hopper {

static LaneMask whereTrue(const Lanes &condition) {
  LaneMask mask = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    mask |= static_cast<LaneMask>(condition[lane] != 0) << lane;
  return mask;
}

bool ThreadBlock::runStep(Warp &warp, const Step &step) {
  switch (step.kind) {
  case StepKind::Constant:
    warp.result(step).fill(step.constant);
    break;
  case StepKind::Poison: {
    Type type = step.op->getResult(0).getType();
    uint64_t bits = junk * uint64_t{0x0101010101010101};
    warp.result(step).fill(type.isIntOrFloat() ? reference::truncate(bits, type)
                                               : bits);
    break;
  }
  case StepKind::Compute: {
    checkNotInFlight(warp, step);
    size_t last = step.operands.size() - 1;
    step.function(warp.result(step), warp.operand(step, 0),
                  warp.operand(step, std::min<size_t>(1, last)),
                  warp.operand(step, last));
    break;
  }
  case StepKind::Move:
    move(warp, step);
    break;
  case StepKind::Enter:
    warp.savedMasks.push_back(warp.active);
    break;
  case StepKind::Narrow:
    narrow(warp, step, warp.active & whereTrue(warp.operand(step, 0)));
    break;
  case StepKind::TestCounter:
  case StepKind::AdvanceCounter:
    runCounter(warp, step);
    break;
  case StepKind::Otherwise:
    narrow(warp, step, warp.savedMasks.back() & ~warp.active);
    break;
  case StepKind::Repeat:
    warp.next = step.target;
    return false;
  case StepKind::Leave:
    warp.active = warp.savedMasks.pop_back_val();
    break;
  case StepKind::Instruction:
    return runInstruction(warp, step);
  case StepKind::Wgmma:
    runWgmma(warp, step);
    break;
  }
  return true;
}

void ThreadBlock::move(Warp &warp, const Step &step) {
  // A loop may pass its arguments to one another.
  staged.clear();
  for (uint32_t source : step.operands)
    staged.push_back(warp.slots[source]);
  for (auto [slot, value] : llvm::zip_equal(step.results, staged)) {
    Register &target = warp.slots[slot];
    if (warp.active == kAllLanes) {
      target = value;
      continue;
    }
    target.product = value.product;
    for (unsigned lane : lanesIn(warp.active))
      target.lanes[lane] = value.lanes[lane];
  }
}

void ThreadBlock::narrow(Warp &warp, const Step &step, LaneMask kept) {
  warp.active = kept;
  if (kept == 0)
    warp.next = step.target;
}

void ThreadBlock::runCounter(Warp &warp, const Step &step) {
  auto loop = cast<scf::ForOp>(step.op);
  Type type = loop.getStep().getType();
  // With their signs flipped, signed numbers are in the order of unsigned ones.
  uint64_t flip = loop.getUnsignedCmp() ? 0 : uint64_t{1} << (bitsOf(type) - 1);
  auto isBelow = [&](uint64_t x, uint64_t y) {
    return (x ^ flip) < (y ^ flip);
  };
  if (step.kind == StepKind::TestCounter) {
    LaneMask kept = 0;
    for (unsigned lane : lanesIn(warp.active))
      if (isBelow(warp.operand(step, 0)[lane], warp.operand(step, 1)[lane]))
        kept |= LaneMask{1} << lane;
    return narrow(warp, step, kept);
  }
  Lanes &counter = warp.result(step);
  for (unsigned lane : lanesIn(warp.active)) {
    uint64_t after =
        reference::truncate(counter[lane] + warp.operand(step, 0)[lane], type);
    if (!isBelow(std::exchange(counter[lane], after), after))
      fail(loop, "this loop's counter overflows, or its step is not positive");
  }
}

uint64_t ThreadBlock::uniform(Warp &warp, const Step &step, size_t operand) {
  const Lanes &lanes = warp.operand(step, operand);
  if (!llvm::all_equal(lanes))
    fail(step.op, "an operand differs between the lanes of a warp");
  return lanes[0];
}

void ThreadBlock::joinWarpgroup(Warp &warp, Operation *op, uint64_t digest) {
  unsigned group = warp.number / kWarpsInGroup;
  if ((group + 1) * kWarpsInGroup > warps.size())
    return fail(op, "this instruction needs a whole warpgroup");
  auto &expected = groupInstructions[group];
  size_t index = warp.groupInstructions++;
  if (index == expected.size())
    expected.emplace_back(op, digest);
  if (expected[index].first != op)
    fail(op, "the warps of a warpgroup part ways: another runs the "
             "instruction at " +
                 describeLocation(expected[index].first->getLoc()));
  if (expected[index].second != digest)
    fail(op, "a descriptor differs between the warps of a warpgroup");
}

static bool needsWholeWarp(sm90::Instruction kind) {
  using enum sm90::Instruction;
  return llvm::is_contained({Shuffle, ShuffleXor, Elect, WarpSync, BarrierSync,
                             BarrierArrive, WgmmaCommit, WgmmaWait,
                             GrowRegisters, ShrinkRegisters},
                            kind);
}

bool ThreadBlock::runInstruction(Warp &warp, const Step &step) {
  using enum sm90::Instruction;
  auto op = cast<sm90::InstructionOp>(step.op);
  sm90::Instruction kind = op.getKind();
  unsigned immediate = op.getImmediate();
  LaneMask lanes = warp.active;
  if (op.getPredicate())
    lanes &= whereTrue(warp.operand(step, step.operands.size() - 1));
  if (kind != WgmmaWait)
    checkNotInFlight(warp, step);
  if (lanes == 0 && step.results.empty())
    return true;
  if (lanes != kAllLanes && needsWholeWarp(kind)) {
    fail(op,
         "only some lanes of a warp run this " + stringifyInstruction(kind));
    return false;
  }

  auto give = [&](auto function) {
    Lanes &result = warp.result(step);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      result[lane] = function(lane);
  };
  auto input = [&](size_t index, unsigned lane) {
    return warp.operand(step, index)[lane];
  };
  switch (kind) {
  case ThreadId:
    give([&](unsigned lane) { return warp.thread(lane); });
    break;
  case BlockId:
    warp.result(step).fill(position[immediate]);
    break;
  case GridSize:
    warp.result(step).fill(state.launch.grid[immediate]);
    break;
  case SharedBase:
    warp.result(step).fill(kSharedBase);
    break;
  case Shuffle:
    give([&](unsigned lane) { return input(0, input(1, lane) % kLanes); });
    break;
  case ShuffleXor:
    give([&](unsigned lane) {
      return input(0, (lane ^ input(1, lane)) % kLanes);
    });
    break;
  case Elect:
    give([](unsigned lane) { return lane == 0; });
    break;
  case PackF16:
  case PackBf16:
    give(
        [&, round = kind == PackF16 ? roundToF16 : roundToBf16](unsigned lane) {
          return round(asFloat(input(0, lane))) |
                 uint32_t{round(asFloat(input(1, lane)))} << 16;
        });
    break;
  case Pin:
    for (size_t index = 0; index < step.results.size(); ++index)
      warp.result(step, index) = warp.operand(step, index);
    break;

  case WarpSync:
    synchronize(warp);
    break;
  case BarrierSync:
  case BarrierArrive:
    arriveAtBarrier(warp, step, kind == BarrierSync);
    return false;
  case MbarrierInit:
    for (unsigned lane : lanesIn(lanes))
      initializeMbarrier(warp, step, lane);
    break;
  case ArriveAfterChunks:
    for (unsigned lane : lanesIn(lanes))
      landChunks(warp, lane);
    [[fallthrough]];
  case MbarrierArrive:
    arriveAtMbarrier(warp, step, lanes, 0);
    return false;
  case MbarrierExpect:
    arriveAtMbarrier(warp, step, lanes, immediate);
    break;
  case MbarrierWait:
    waitAtMbarrier(warp, step, lanes);
    return false;
  case FenceMbarrierInit:
  case FenceProxy:
    fence(warp, lanes, kind == FenceProxy);
    break;

  case PrefetchMap:
    for (unsigned lane : lanesIn(lanes))
      findMap(op, input(0, lane));
    break;
  case CopyChunk:
    for (unsigned lane : lanesIn(lanes))
      startChunk(warp, step, lane);
    break;
  case CopyTensor:
    for (unsigned lane : lanesIn(lanes))
      startCopy(warp, step, lane);
    break;
  case LoadGlobal:
  case StoreGlobal:
  case LoadShared:
  case StoreShared:
    loadOrStore(warp, step, lanes);
    break;

  case WgmmaCommit:
    joinWarpgroup(warp, op);
    warp.committed.push_back(warp.products.size());
    break;
  case WgmmaWait:
    waitForProducts(warp, step, immediate);
    return false;
  case GrowRegisters:
  case ShrinkRegisters:
    setRegisters(warp, op);
    return false;
  }
  return true;
}

} // namespace anytile::emulator::hopper
