#include "Checking/Mapped.h"

#include "Runtime/Launch.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"

#include <atomic>

namespace anytile::checking {
namespace {

/// Each list is in order, with neighbours joined.
struct Mappings {
  uint64_t generation = 0;
  std::vector<Extent> readable, writable;
};

std::atomic<uint64_t> generation = 1;

} // namespace

static void append(std::vector<Extent> &extents, Extent extent) {
  if (!extents.empty() && extents.back().end == extent.begin)
    extents.back().end = extent.end;
  else
    extents.push_back(extent);
}

static Mappings readMappings() {
  Mappings mappings{generation};
  auto file = llvm::MemoryBuffer::getFileAsStream("/proc/self/maps");
  if (!file) {
    // All that is known then is where Linux never maps anything.
    mappings.readable =
        mappings.writable = {{uint64_t{1} << 16, uint64_t{1} << 56}};
    return mappings;
  }
  // A line starts with `7f00a000-7f00b000 rw-p`.
  for (llvm::line_iterator lines(**file); !lines.is_at_end(); ++lines) {
    llvm::StringRef line = *lines;
    Extent extent{};
    if (line.consumeInteger(16, extent.begin) || !line.consume_front("-") ||
        line.consumeInteger(16, extent.end))
      continue;
    if (line.starts_with(" r"))
      append(mappings.readable, extent);
    if (line.starts_with(" rw"))
      append(mappings.writable, extent);
  }
  return mappings;
}

bool isMapped(uint64_t address, uint64_t bytes, bool forWriting) {
  thread_local Mappings mappings;
  if (mappings.generation != generation)
    mappings = readMappings();
  const auto &extents = forWriting ? mappings.writable : mappings.readable;
  auto found = llvm::partition_point(
      extents, [&](Extent extent) { return extent.end <= address; });
  return found != extents.end() && found->holds(address, bytes);
}

void forgetMappings() { ++generation; }

} // namespace anytile::checking
