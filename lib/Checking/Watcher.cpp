#include "Checking/Watcher.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <bit>

namespace anytile::checking {

using llvm::ArrayRef;
using llvm::Twine;

static ArrayRef<int32_t> listAt(const int32_t *first) {
  size_t count = 0;
  while (first[count] != kEndOfArrays)
    ++count;
  return {first, count};
}

Watcher::Facts Watcher::findFacts() const {
  auto spanOf = [&](int32_t array) {
    return array == kNoArgument ? kEverywhere : launch.arrays[array].span;
  };
  Facts found;
  for (int32_t array : listAt(site->arrays)) {
    Extent span = spanOf(array);
    found.mayLeaveArguments |= span == kEverywhere;
    found.mayMeetGaps |=
        array != kNoArgument && !launch.arrays[array].axes.empty();
    for (int32_t written : listAt(site->writtenArrays))
      found.mayRace |=
          span.begin < spanOf(written).end && spanOf(written).begin < span.end;
  }
  found.mayRace &= launch.grid != Grid{1, 1, 1};
  return found;
}

void Watcher::begin(WatchedProgram &running, const Site &access) {
  program = &running;
  site = &access;
  auto [entry, isNew] = factsOfSites.try_emplace(site);
  facts = &entry->second;
  if (isNew)
    *facts = findFacts();
  pending = {};
  firstUnwritten = 0;
  isOpen = true;
  if (facts->mayRace && !races.begin(program->history, *site))
    fail("is one too many for strict mode to remember: use a smaller grid, or "
         "look for a wait that never ends");
}

void Watcher::touch(uint64_t address, uint64_t lanes) {
  uint64_t bytes = site->elementBytes;
  while (lanes != 0) {
    int skipped = std::countr_zero(lanes),
        count = std::countr_one(lanes >> skipped);
    Extent range{address + skipped * bytes,
                 address + (skipped + count) * bytes};
    // Adding the lowest bit clears the lowest run of ones.
    lanes &= lanes + (lanes & -lanes);
    if (pending.begin <= range.begin && range.begin <= pending.end) {
      pending.end = std::max(pending.end, range.end);
    } else {
      check(pending);
      pending = range;
    }
  }
}

bool Watcher::permit() {
  check(pending);
  return fault.empty();
}

void Watcher::check(Extent range) {
  if (range.begin == range.end || !fault.empty())
    return;
  if (facts->mayMeetGaps || facts->mayLeaveArguments)
    checkPlace(range);
  if (fault.empty())
    checkWritten(range);
  if (!facts->mayRace || !fault.empty())
    return;
  if (site->acquires)
    races.acquire(range);
  if (site->kind != AccessKind::VolatileLoad)
    if (std::optional<Race> race = races.touch(range))
      report(*race);
}

/// How many bytes from `address` on are elements of an array, with no gap.
static uint64_t roomAt(const ArrayLayout &array, uint64_t address) {
  if (!array.span.holds(address, 1))
    return 0;
  uint64_t offset = address - array.span.begin;
  for (auto [extent, stride] : array.axes)
    offset -= std::min(offset / stride, extent - 1) * stride;
  return offset < array.runBytes ? array.runBytes - offset : 0;
}

Extent Watcher::findLive(uint64_t address) {
  auto known = liveArrays.upper_bound(address);
  if (known != liveArrays.end() && known->second.begin <= address)
    return known->second;
  for (const ArrayLayout &array : launch.arrays)
    if (array.span != kEverywhere && array.span.holds(address, 1))
      return array.span;
  Extent found{};
  if (launch.findMemory)
    program->turn.onThreadStack([&] { found = launch.findMemory(address); });
  if (found.holds(address, 1))
    liveArrays[found.end] = found;
  return found;
}

void Watcher::checkPlace(Extent range) {
  uint64_t bytes = site->elementBytes;
  if (facts->mayLeaveArguments && range.begin % bytes != 0)
    return fail("is at 0x" + llvm::utohexstr(range.begin, true) +
                ", which is not a multiple of its element's " + Twine(bytes) +
                " bytes");
  for (uint64_t at = range.begin; at < range.end;) {
    uint64_t room = 0;
    if (!facts->mayLeaveArguments)
      for (int32_t array : listAt(site->arrays))
        room = std::max(room, roomAt(launch.arrays[array], at));
    else if (Extent live = findLive(at); live.holds(at, bytes))
      room = live.end - at;
    if (room == 0 && facts->mayLeaveArguments)
      return fail("is at 0x" + llvm::utohexstr(at, true) +
                  ", which is in no live array");
    if (room == 0)
      return fail("falls between the elements of a strided view, at " +
                  describeAddress(at));
    at += std::min(room, range.end - at);
  }
}

void Watcher::checkWritten(Extent range) {
  bool reads =
      site->kind != AccessKind::Store && site->kind != AccessKind::Exchange;
  Stretch &stretch = facts->stretch;
  while (range.begin < range.end) {
    if (!stretch.extent.holds(range.begin, 1))
      stretch = stretchAround(range.begin);
    Extent part{range.begin, std::min(range.end, stretch.extent.end)};
    range.begin = part.end;
    if (!stretch.allocation)
      continue;
    if (reads && firstUnwritten == 0)
      firstUnwritten =
          stretch.allocation->findUnwritten(part, site->elementBytes);
    if (site->isAtomic() && firstUnwritten != 0)
      return fail("updates memory that was never written, at " +
                  describeAddress(firstUnwritten));
    if (site->writes())
      stretch.allocation->markWritten(part);
  }
}

uint32_t Watcher::finish() {
  // A load whose result nothing uses has been removed, but not this call.
  if (!std::exchange(isOpen, false))
    return 0;
  if (facts->mayRace)
    if (std::optional<Race> race = races.finish())
      report(*race);
  if (firstUnwritten == 0)
    return 0;
  if (facts->blame == 0) {
    unwrittenLoads.emplace_back();
    facts->blame = unwrittenLoads.size();
  }
  unwrittenLoads[facts->blame - 1] =
      describeFault("reads memory that was never written, first at " +
                    describeAddress(firstUnwritten));
  return facts->blame;
}

bool Watcher::isUnwritten(uint64_t address) {
  if (firstUnwritten == 0)
    return false;
  Stretch &stretch = facts->stretch;
  if (!stretch.extent.holds(address, 1))
    stretch = stretchAround(address);
  uint64_t bytes = site->elementBytes;
  return stretch.allocation && stretch.extent.holds(address, bytes) &&
         stretch.allocation->findUnwritten({address, address + bytes}, bytes);
}

void Watcher::accuse(uint32_t blame) {
  if (!fault.empty() || blame == 0 || blame > unwrittenLoads.size())
    return;
  fault = unwrittenLoads[blame - 1];
  faultIsUsed = true;
}

void Watcher::report(const Race &race) {
  if (!fault.empty())
    return;
  fail(Twine("races with another program's ") + race.site->name() + ", at " +
       describeAddress(race.address));
  fault +=
      (Twine("\n") + race.site->place + ": note: that " + race.site->name() +
       " is here" + describeProgram(race.program) + race.site->calls)
          .str();
}

std::string Watcher::describeAddress(uint64_t address) const {
  for (int32_t array : listAt(site->arrays)) {
    Extent span =
        array == kNoArgument ? kEverywhere : launch.arrays[array].span;
    if (span != kEverywhere && span.holds(address, 1))
      return ("offset " + Twine((address - span.begin) / site->elementBytes) +
              " of " + site->arrayNames[array])
          .str();
  }
  return "0x" + llvm::utohexstr(address, true);
}

std::string Watcher::describeFault(const Twine &problem) const {
  return (Twine(site->place) + ": error: this " + site->name() + " " + problem +
          describeProgram(program->id) + site->calls)
      .str();
}

void Watcher::fail(const Twine &problem) {
  if (fault.empty())
    fault = describeFault(problem);
}

std::string Watcher::explain(const std::string &error) const {
  if (!faultIsUsed)
    return fault.empty() ? error : fault;
  auto [place, rest] = llvm::StringRef(error).split(": error: ");
  return (fault + "\n" + place + ": note: " + rest).str();
}

} // namespace anytile::checking
