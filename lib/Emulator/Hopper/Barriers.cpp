// The instructions by which warps wait for each other.

#include "Emulator/Hopper/ThreadBlock.h"

namespace anytile::emulator::hopper {

/// Adds the accesses that these lanes have made so far to a clock.
static void publish(Warp &warp, LaneMask lanes, Clock &clock) {
  for (unsigned lane : lanesIn(lanes))
    clock.advance(warp.thread(lane), warp.now);
  ++warp.now;
}

void synchronize(Warp &warp) {
  publish(warp, kAllLanes, warp.knowledge.finished);
}

/// Makes the warp run its current step again, once something has changed.
static void poll(Warp &warp) {
  warp.state = Warp::State::Polling;
  --warp.next;
}

void ThreadBlock::arriveAtBarrier(Warp &warp, const Step &step, bool waits) {
  uint64_t index = uniform(warp, step, 0);
  if (index >= namedBarriers.size())
    return fail(step.op, "there is no barrier " + Twine(index));
  NamedBarrier &barrier = namedBarriers[index];
  unsigned threads = cast<sm90::InstructionOp>(step.op).getImmediate();
  if (barrier.arrived != 0 && barrier.expected != threads)
    return fail(step.op, "this warp expects " + Twine(threads) +
                             " threads at barrier " + Twine(index) +
                             ", and another " + Twine(barrier.expected));
  synchronize(warp);
  barrier.expected = threads;
  barrier.arrived += kLanes;
  barrier.knowledge.join(warp.knowledge);
  if (waits) {
    warp.state = Warp::State::AtBarrier;
    barrier.waiting.push_back(&warp);
  }
  if (barrier.arrived < threads)
    return;
  for (Warp *waiting : barrier.waiting) {
    waiting->state = Warp::State::Ready;
    waiting->knowledge.join(barrier.knowledge);
  }
  barrier = {};
}

void ThreadBlock::initializeMbarrier(Warp &warp, const Step &step,
                                     unsigned lane) {
  constexpr unsigned kMbarrierBytes = 8;
  uint64_t address = warp.operand(step, 0)[lane];
  if (address % kMbarrierBytes != 0)
    return fail(step.op, "an mbarrier is not aligned to 8 bytes");
  MemoryAccess access{step.op, Use::Initialize, number, warp.thread(lane),
                      warp.now};
  if (!reachShared(access, observer(warp, lane), address, kMbarrierBytes))
    return;
  Mbarrier &barrier = mbarriers[address];
  barrier.initialization = access;
  barrier.actor = program.threads + warps.size() + mbarriers.size();
  barrier.arrivals = cast<sm90::InstructionOp>(step.op).getImmediate();
}

Mbarrier *ThreadBlock::findMbarrier(Warp &warp, const Step &step,
                                    size_t operand, unsigned lane) {
  auto found = mbarriers.find(warp.operand(step, operand)[lane]);
  if (found != mbarriers.end() &&
      observer(warp, lane).follows(found->second.initialization))
    return &found->second;
  fail(step.op, "this mbarrier may not have been initialised");
  return nullptr;
}

void ThreadBlock::arriveAtMbarrier(Warp &warp, const Step &step, LaneMask lanes,
                                   uint64_t bytes) {
  for (unsigned lane : lanesIn(lanes)) {
    Mbarrier *barrier = findMbarrier(warp, step, 0, lane);
    if (!barrier)
      return;
    Mbarrier::Progress &current = barrier->current;
    if (current.arrived == barrier->arrivals) {
      if (current.startedBytes != current.expectedBytes)
        return reportByteCount(*barrier);
      return fail(step.op, "this arrival is one too many for its mbarrier, "
                           "whose phase still waits for a copy");
    }
    barrier->gathered.join(warp.knowledge);
    publish(warp, LaneMask{1} << lane, barrier->gathered.finished);
    ++current.arrived;
    current.expectedBytes += bytes;
    if (bytes != 0)
      current.lastExpect = step.op;
    updatePhase(*barrier);
  }
}

void ThreadBlock::waitAtMbarrier(Warp &warp, const Step &step, LaneMask lanes) {
  SmallVector<Mbarrier *, 1> passed;
  for (unsigned lane : lanesIn(lanes)) {
    Mbarrier *barrier = findMbarrier(warp, step, 0, lane);
    uint64_t parity = warp.operand(step, 1)[lane];
    if (!barrier)
      return;
    if (parity > 1)
      return fail(step.op, "a parity is 0 or 1, and this is " + Twine(parity));
    if (parity == barrier->phase % 2)
      return poll(warp);
    if (!llvm::is_contained(passed, barrier))
      passed.push_back(barrier);
  }
  for (Mbarrier *barrier : passed)
    warp.knowledge.join(barrier->published);
}

void ThreadBlock::updatePhase(Mbarrier &barrier) {
  const Mbarrier::Progress &current = barrier.current;
  if (current.arrived < barrier.arrivals)
    return;
  if (current.startedBytes > current.expectedBytes)
    return reportByteCount(barrier);
  if (current.landedBytes < current.expectedBytes)
    return;
  barrier.gathered.finished.advance(barrier.actor, ++barrier.phase);
  barrier.published = barrier.gathered;
  barrier.current = {};
  wakeWarps();
}

void ThreadBlock::reportByteCount(const Mbarrier &barrier) {
  const Mbarrier::Progress &current = barrier.current;
  fail(current.lastExpect ? current.lastExpect : barrier.lastCopy.op,
       "a wrong byte count: an mbarrier expects " +
           Twine(current.expectedBytes) + " bytes, and its copies bring " +
           Twine(current.startedBytes));
}

void ThreadBlock::fence(Warp &warp, LaneMask lanes, bool coversAllMemory) {
  for (Mbarrier &barrier : llvm::make_second_range(mbarriers))
    for (unsigned lane : lanesIn(lanes))
      barrier.isFenced |= observer(warp, lane).follows(barrier.initialization);
  if (!coversAllMemory)
    return;
  warp.knowledge.fenced.join(warp.knowledge.finished);
  publish(warp, lanes, warp.knowledge.fenced);
}

void ThreadBlock::setRegisters(Warp &warp, sm90::InstructionOp op) {
  unsigned wanted = op.getImmediate();
  bool grows = op.getKind() == sm90::Instruction::GrowRegisters;
  if (program.registers == 0)
    return fail(op, "`setmaxnreg` needs the kernel's count of registers");
  if (grows ? wanted < warp.registers : wanted > warp.registers)
    return fail(op, Twine("`setmaxnreg` cannot ") +
                        (grows ? "grow" : "shrink") + " from " +
                        Twine(warp.registers) + " registers to " +
                        Twine(wanted));
  if (wanted > warp.registers + spareRegisters)
    return poll(warp);
  joinWarpgroup(warp, op);
  spareRegisters = spareRegisters + warp.registers - wanted;
  warp.registers = wanted;
  wakeWarps();
}

} // namespace anytile::emulator::hopper
