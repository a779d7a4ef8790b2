#include "Target/Hopper/Schedule.h"

#include "Target/Hopper/Gain.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::hopper {

using Member = int64_t Schedule::*;

/// The members that can be overridden come first.
constexpr size_t kChoices = 9;
constexpr std::array<std::pair<StringLiteral, Member>, 14> kMembers = {{
    {"warpgroups", &Schedule::warpgroups},
    {"blocks", &Schedule::blocks},
    {"slots", &Schedule::slots},
    {"rotate", &Schedule::rotate},
    {"take_turns", &Schedule::takeTurns},
    {"prepare_early", &Schedule::prepareEarly},
    {"wait_late", &Schedule::waitLate},
    {"persist", &Schedule::persist},
    {"longest_first", &Schedule::longestFirst},
    {"gathers", &Schedule::gathers},
    {"launch_registers", &Schedule::launchRegisters},
    {"producer_registers", &Schedule::producerRegisters},
    {"consumer_registers", &Schedule::consumerRegisters},
    {"shared_bytes", &Schedule::sharedBytes},
}};

/// The driver keeps this much shared memory for each block.
constexpr int64_t kReservedBytes = 1024;
/// Each slot has two mbarriers of 8 bytes. All of them fit in `kBarrierBytes`.
constexpr int64_t kSlotBarrierBytes = 16, kBarrierBytes = 1024, kMaxSlots = 8;

std::optional<Schedule> Schedule::of(Operation *kernel) {
  auto stored = kernel->getAttrOfType<DictionaryAttr>(kSchedule);
  Schedule schedule;
  for (auto [name, member] : kMembers) {
    auto number = stored ? stored.getAs<IntegerAttr>(name) : IntegerAttr();
    if (!number)
      return std::nullopt;
    schedule.*member = number.getValue().getSExtValue();
  }
  return schedule;
}

void Schedule::attachTo(Operation *kernel) const {
  Builder b(kernel);
  NamedAttrList stored;
  for (auto [name, member] : kMembers)
    stored.set(name, b.getI64IntegerAttr(this->*member));
  kernel->setAttr(kSchedule, stored.getDictionary(b.getContext()));
}

std::string Schedule::describe() const {
  std::string text = llvm::formatv(
      "a producer and {0} warpgroup{1}, with {2} slots in each ring",
      warpgroups, warpgroups == 1 ? "" : "s", slots);
  for (auto [isOn, words] : {std::pair(rotate, "a rotated loop"),
                             {takeTurns, "products in turn"},
                             {persist, "persistent blocks"},
                             {longestFirst, "the longest programs first"}})
    if (isOn)
      text += std::string("; ") + words;
  return text;
}

/// What a consumer needs, at the least.
static int64_t registersNeeded(const Schedule &schedule, const Workload &work) {
  int64_t slabs = work.rows / kMmaRows / schedule.warpgroups;
  int64_t operands =
      work.operandRegisters + (schedule.rotate ? work.rotationRegisters : 0);
  return slabs * operands + kSpareRegisters;
}

/// The least that the producer can do with, and what lets it spill nothing.
static std::pair<int64_t, int64_t> producerRegistersFor(const Workload &work) {
  if (work.gathers) // A program of few rows has small tiles too.
    return {work.hadFewRows ? 40 : 72, 72};
  return {work.hasGuards ? 32 : 24, 40};
}

/// The producer's warpgroup keeps few registers, and the consumers take the
/// rest. All counts are multiples of 8.
static void divideRegisters(Schedule &schedule, const Workload &work,
                            const Device &device) {
  constexpr int64_t kMostForProducer = 72, kMargin = 24;
  int64_t groups = schedule.warpgroups;
  int64_t each = llvm::alignDown(
      device.registersPerBlock / schedule.blocks / schedule.threads(), 8);
  schedule.launchRegisters = std::min(each, device.registersPerThread);
  if (each >= kMostConsumerRegisters) {
    schedule.producerRegisters = schedule.consumerRegisters =
        schedule.launchRegisters;
    return;
  }
  int64_t all = each * (groups + 1);
  auto leftBy = [&](int64_t forProducer) -> int64_t {
    return llvm::alignDown(std::max<int64_t>(all - forProducer, 0) / groups, 8);
  };
  auto [least, ample] = producerRegistersFor(work);
  bool hasRoom = leftBy(ample) >= registersNeeded(schedule, work) + kMargin;
  schedule.consumerRegisters =
      std::min(kMostConsumerRegisters, leftBy(hasRoom ? ample : least));
  schedule.producerRegisters = std::min(
      {all - groups * schedule.consumerRegisters, kMostForProducer, each});
}

static bool hasRegisters(Schedule schedule, const Workload &work,
                         const Device &device) {
  divideRegisters(schedule, work, device);
  return registersNeeded(schedule, work) <= schedule.consumerRegisters &&
         work.widestProduct + kSpareRegisters <= schedule.launchRegisters;
}

static int64_t sharedBytesFor(int64_t blocks, const Device &device) {
  return (device.sharedBytes + kReservedBytes) / blocks - kReservedBytes;
}

static int64_t slotsThatFit(int64_t blocks, const Workload &work,
                            const Device &device) {
  int64_t room =
      sharedBytesFor(blocks, device) - kBarrierBytes - work.fixedBytes;
  if (room < 0)
    return 0;
  return work.streamedBytes == 0
             ? kMaxSlots
             : std::min(room / work.streamedBytes, kMaxSlots);
}

// The rules, which were measured on an H100. See docs/performance.md. Each
// lists its schedules from the best, and the first that fits is taken. Its
// `slots` are the fewest that it is worth having.

/// Small tiles gain from more blocks, of which one stores while the others
/// multiply.
static SmallVector<Schedule> schedulesForMatmul(const Workload &work) {
  constexpr int64_t kLeastSlots = 3, kSmallTile = 64;
  int64_t slabs = work.rows / kMmaRows;
  SmallVector<Schedule> all;
  if (slabs <= 2 && slabs * work.operandRegisters <= kSmallTile)
    all.push_back({.blocks = 3, .slots = kLeastSlots + 1});
  if (slabs <= 2)
    all.push_back({.blocks = 2, .slots = kLeastSlots});
  all.push_back({.warpgroups = slabs == 4 ? 2 : slabs});
  return all;
}

/// More warpgroups on a multiprocessor gain more than rotation does.
static SmallVector<Schedule> schedulesForAttention(const Workload &work) {
  constexpr int64_t kMostBlocks = 3, kMostWarpgroups = 4, kManyKeys = 96;
  int64_t slabs = work.rows / kMmaRows, keys = 4 * work.rotationRegisters;
  SmallVector<Schedule> all;
  for (int64_t blocks =
           std::clamp<int64_t>(kMostWarpgroups / slabs, 1, kMostBlocks);
       blocks > 0; --blocks)
    for (int64_t rotate : {1, 0}) {
      bool waitsLate = rotate && blocks * slabs == 2 && keys >= kManyKeys;
      all.push_back({.warpgroups = slabs,
                     .blocks = blocks,
                     .rotate = rotate,
                     .takeTurns = rotate && blocks == 1,
                     .prepareEarly = rotate,
                     .waitLate = waitsLate});
    }
  return all;
}

/// The choices that do not depend on what fits.
static void chooseTheRest(Schedule &schedule, const Workload &work) {
  schedule.slots = work.onlyAccumulates ? kMaxSlots : 4;
  // Several blocks on a multiprocessor already hide each other's start.
  bool isCrowded = schedule.blocks > 1 && !work.isMatmul();
  bool isBalanced =
      work.maySkipLoops ? work.hasSmallTile() : !work.isUneven || work.grows;
  schedule.persist = !isCrowded && !work.hasLoadedLengths && isBalanced;
  schedule.longestFirst = work.grows;
  schedule.gathers = work.gathers;
}

static llvm::Error applyOverrides(Schedule &schedule,
                                  ArrayRef<std::string> overrides) {
  for (StringRef word : overrides) {
    auto [name, digits] = word.trim().split('=');
    auto choices = ArrayRef(kMembers).take_front(kChoices);
    const auto *found =
        llvm::find_if(choices, [&](auto entry) { return entry.first == name; });
    uint8_t number = 0;
    if (found == choices.end() || digits.getAsInteger(10, number))
      return llvm::createStringError("'" + word +
                                     "' is not part of a schedule");
    schedule.*found->second = number;
  }
  return llvm::Error::success();
}

/// Settles the counts of a schedule. Returns what does not fit, or null.
static const char *fit(Schedule &schedule, int64_t leastSlots,
                       const Workload &work, const Device &device) {
  int64_t slabs = work.rows / kMmaRows, groups = schedule.warpgroups;
  if ((groups != slabs && 2 * groups != slabs) || schedule.blocks < 1 ||
      schedule.blocks > 4)
    return "each warpgroup takes 64 or 128 rows, in 1 to 4 blocks";
  schedule.rotate = schedule.rotate && work.canRotate;
  schedule.takeTurns = schedule.takeTurns && schedule.rotate && groups > 1;
  schedule.longestFirst = schedule.longestFirst && work.grows;
  if (!hasRegisters(schedule, work, device))
    return "its sums do not fit in registers";
  int64_t room = slotsThatFit(schedule.blocks, work, device);
  schedule.slots = std::min(schedule.slots, room);
  if (schedule.slots < 2 || room < leastSlots)
    return "two rounds of its tiles do not fit in shared memory";
  divideRegisters(schedule, work, device);
  schedule.sharedBytes =
      work.fixedBytes + schedule.slots * work.streamedBytes + kBarrierBytes;
  return nullptr;
}

llvm::Expected<Schedule> Schedule::choose(const Workload &work,
                                          const Device &device,
                                          ArrayRef<std::string> overrides) {
  const char *misfit = nullptr;
  for (Schedule schedule : work.onlyAccumulates ? schedulesForMatmul(work)
                                                : schedulesForAttention(work)) {
    int64_t leastSlots = schedule.slots, listedBlocks = schedule.blocks;
    chooseTheRest(schedule, work);
    if (llvm::Error error = applyOverrides(schedule, overrides))
      return error;
    if (schedule.blocks < listedBlocks && schedule.blocks > 0)
      continue; // A later schedule is meant for so few.
    misfit = fit(schedule, leastSlots, work, device);
    if (!misfit)
      return schedule;
  }
  return llvm::createStringError(misfit);
}

LogicalResult schedule(tt::FuncOp kernel, const Device &device,
                       ArrayRef<std::string> overrides, bool isForced) {
  Workload work = Workload::of(kernel);
  if (const char *doubt = isForced ? nullptr : doubtOfGain(work))
    return emitError(kernel.getLoc()) << doubt;
  llvm::Expected<Schedule> chosen = Schedule::choose(work, device, overrides);
  if (!chosen)
    return emitError(kernel.getLoc()) << toString(chosen.takeError());
  chosen->attachTo(kernel);
  int64_t offset = 0;
  int64_t barriers = work.fixedBytes + chosen->slots * work.streamedBytes;
  int64_t end = barriers + kBarrierBytes;
  for (sm90::RingOp ring : kernel.getOps<sm90::RingOp>()) {
    ring.setSlots(ring.getStreams() ? chosen->slots : 1);
    ring.setOffset(offset);
    ring.setBarriers(barriers);
    offset += ring.getSlots() * sharedTileOf(ring).slotBytes();
    barriers += ring.getSlots() * kSlotBarrierBytes;
  }
  if (barriers > end)
    return emitError(kernel.getLoc()) << "it loads too many tiles";
  return success();
}

} // namespace anytile::hopper
