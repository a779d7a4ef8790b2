#include "Emulator/Hopper/Races.h"

#include "Dialect/Triton/Triton.h"

namespace anytile::emulator::hopper {

void Clock::advance(unsigned actor, uint32_t time) {
  if (times.size() <= actor)
    times.resize(actor + 1);
  times[actor] = std::max(times[actor], time);
}

void Clock::join(const Clock &other) {
  if (times.size() < other.times.size())
    times.resize(other.times.size());
  for (size_t actor = 0; actor < other.times.size(); ++actor)
    times[actor] = std::max(times[actor], other.times[actor]);
}

static bool isWrite(Use use) {
  return use == Use::Store || use == Use::Initialize || use == Use::CopyWrite;
}

static bool isAsynchronous(Use use) { return use >= Use::ProductRead; }

static const char *nameOf(Use use) {
  switch (use) {
  case Use::Load:
    return "load";
  case Use::Store:
    return "store";
  case Use::Initialize:
    return "mbarrier";
  case Use::ProductRead:
    return "wgmma";
  case Use::CopyRead:
  case Use::CopyWrite:
    return "copy";
  }
  llvm_unreachable("every use has a name");
}

static std::string describe(const MemoryAccess &access) {
  return std::string("the ") + nameOf(access.use) + " at " +
         describeLocation(access.op->getLoc());
}

static std::string describeRace(const MemoryAccess &access,
                                const MemoryAccess &earlier) {
  if (access.use == Use::CopyWrite && !isWrite(earlier.use))
    return "this copy refills a slot while " + describe(earlier) +
           " may still read it";
  return std::string("a race: nothing makes this ") + nameOf(access.use) +
         " wait for " + describe(earlier) +
         (earlier.block == access.block ? "" : " in another block") +
         (isWrite(earlier.use) ? ", which writes" : ", which reads") +
         " the same bytes";
}

std::optional<std::string> History::add(const MemoryAccess &access,
                                        const Observer &observer,
                                        unsigned first, unsigned count,
                                        bool storesTheSame) {
  assert(first + count <= kBytes && "an access stays within one history");
  uint16_t bytes = llvm::maskTrailingOnes<uint32_t>(count) << first;
  for (const Entry &entry : writes) {
    const MemoryAccess &earlier = entry.access;
    if ((entry.bytes & bytes) == 0)
      continue;
    if (earlier.use == Use::Initialize)
      return std::string("this ") + nameOf(access.use) + " overlaps " +
             describe(earlier);
    if (!observer.follows(earlier) &&
        !(storesTheSame && earlier.use == Use::Store))
      return describeRace(access, earlier);
    if (isAsynchronous(access.use) && !isAsynchronous(earlier.use) &&
        observer.knowledge.fenced[earlier.actor] < earlier.time)
      return "a proxy fence is missing between " + describe(earlier) +
             " and this " + nameOf(access.use);
  }
  if (!isWrite(access.use)) {
    addRead(access, bytes);
    return std::nullopt;
  }
  for (const Entry &entry : reads)
    if ((entry.bytes & bytes) != 0 && !observer.follows(entry.access))
      return describeRace(access, entry.access);
  // Whatever follows this write also follows all that this write does.
  for (auto *entries : {&writes, &reads}) {
    for (Entry &entry : *entries)
      if (observer.follows(entry.access))
        entry.bytes &= ~bytes;
    llvm::erase_if(*entries, [](Entry &entry) { return entry.bytes == 0; });
  }
  writes.push_back({access, bytes});
  return std::nullopt;
}

void History::addRead(const MemoryAccess &access, uint16_t bytes) {
  for (Entry &entry : reads) {
    // Any later write already races with the read of an earlier block.
    if (entry.access.block != access.block) {
      if ((bytes & ~entry.bytes) == 0)
        return;
    } else if (entry.access.actor == access.actor && entry.bytes == bytes) {
      entry.access = access;
      return;
    }
  }
  reads.push_back({access, bytes});
}

} // namespace anytile::emulator::hopper
