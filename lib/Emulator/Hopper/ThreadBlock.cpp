// The order in which warps run, and what must hold once none can.

#include "Emulator/Hopper/ThreadBlock.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace anytile::emulator::hopper {

/// Bytes that make a NaN of every float type, and bytes that make a huge
/// number. A maximum would hide the first, and a product with zero the second.
constexpr uint8_t kNanByte = 0xFF, kHugeByte = 0x7B;

/// Weights differ widely, so that some warps get as far ahead as they can.
static unsigned randomWeight(std::mt19937_64 &random) {
  return 1U << (random() % 4 * 3);
}

ThreadBlock::ThreadBlock(const Program &program, LaunchState &state,
                         Grid position, uint32_t number)
    : program(program), state(state), position(position), number(number),
      junk(state.random() % 2 == 0 ? kNanByte : kHugeByte),
      warps(program.threads / kLanes),
      groupInstructions(llvm::divideCeil(warps.size(), kWarpsInGroup)),
      sharedMemory(program.sharedBytes, static_cast<char>(junk)),
      sharedHistories(llvm::divideCeil(program.sharedBytes, History::kBytes)),
      copyWeight(randomWeight(state.random)) {
  for (auto [index, warp] : llvm::enumerate(warps)) {
    warp.number = index;
    warp.weight = randomWeight(state.random);
    warp.registers = program.registers;
    warp.slots.resize(program.slotCount);
    for (auto [parameter, bits] :
         llvm::zip(program.parameters, state.launch.arguments))
      warp.slots[parameter.slot].lanes.fill(
          bits & llvm::maskTrailingOnes<uint64_t>(parameter.bits));
  }
}

std::string ThreadBlock::run() {
  do {
    if (state.launch.isInterrupted())
      return kInterrupted;
  } while (takeTurn() && error.empty());
  if (!error.empty())
    return error;
  if (llvm::all_of(
          warps, [](Warp &warp) { return warp.state == Warp::State::Exited; }))
    checkEnd();
  else
    reportDeadlock();
  return error;
}

void ThreadBlock::fail(Operation *op, const Twine &message) {
  if (error.empty())
    error = describeLocation(op->getLoc()) + ": error: " + message.str();
}

bool ThreadBlock::takeTurn() {
  uint64_t total = copyWeight * copies.size();
  for (Warp &warp : warps)
    if (warp.state == Warp::State::Ready)
      total += warp.weight;
  if (total == 0)
    return false;

  uint64_t ticket = state.random() % total;
  for (Warp &warp : warps) {
    if (warp.state != Warp::State::Ready)
      continue;
    if (ticket >= warp.weight) {
      ticket -= warp.weight;
      continue;
    }
    while (warp.next < program.steps.size())
      if (!runStep(warp, program.steps[warp.next++]) || !error.empty())
        return true;
    warp.state = Warp::State::Exited;
    return true;
  }
  auto copy = copies.begin() + ticket / copyWeight;
  land(*copy);
  copies.erase(copy);
  return true;
}

void ThreadBlock::wakeWarps() {
  for (Warp &warp : warps)
    if (warp.state == Warp::State::Polling)
      warp.state = Warp::State::Ready;
}

void ThreadBlock::reportDeadlock() {
  // The two causes that can be named come first.
  for (const Mbarrier &barrier : llvm::make_second_range(mbarriers))
    if (barrier.current.arrived == barrier.arrivals)
      return reportByteCount(barrier);
  llvm::MapVector<Operation *, SmallVector<std::string>> waiting;
  for (Warp &warp : warps) {
    if (warp.state == Warp::State::Exited)
      continue;
    size_t step =
        warp.state == Warp::State::Polling ? warp.next : warp.next - 1;
    auto op = cast<sm90::InstructionOp>(program.steps[step].op);
    if (op.getKind() == sm90::Instruction::GrowRegisters)
      return fail(op, "the counts of `setmaxnreg` do not add up: warp " +
                          Twine(warp.number) + " wants " +
                          Twine(op.getImmediate() - warp.registers) +
                          " more registers, and " + Twine(spareRegisters) +
                          " are left");
    waiting[op].push_back(std::to_string(warp.number));
  }

  SmallVector<std::string> places;
  for (auto &[op, numbers] : waiting)
    places.push_back(
        (numbers.size() == 1 ? "warp " : "warps ") + llvm::join(numbers, ", ") +
        " in the " +
        stringifyInstruction(cast<sm90::InstructionOp>(op).getKind()).str() +
        " at " + describeLocation(op->getLoc()));
  fail(waiting.front().first, "a deadlock, with " + llvm::join(places, "; "));
}

void ThreadBlock::checkEnd() {
  Clock finished;
  for (Warp &warp : warps) {
    finished.join(warp.knowledge.finished);
    if (warp.knowledge.finished[productActor(warp)] < warp.products.size())
      fail(warp.products.back(), "a warp ends with this wgmma in flight");
    auto &expected = groupInstructions[warp.number / kWarpsInGroup];
    if (warp.groupInstructions < expected.size())
      fail(expected[warp.groupInstructions].first,
           "only some warps of a warpgroup run this instruction");
  }
  for (const Mbarrier &barrier : llvm::make_second_range(mbarriers)) {
    if (barrier.current.expectedBytes != barrier.current.startedBytes)
      reportByteCount(barrier);
    if (finished[barrier.actor] < barrier.lastCopy.time)
      fail(barrier.lastCopy.op, "the block may end with this copy in flight, "
                                "since no warp waits for it");
  }
}

} // namespace anytile::emulator::hopper
