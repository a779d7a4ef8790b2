#include "Checking/Unwritten.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <pthread.h>

namespace anytile::checking {

/// A NaN as f16, bf16, f32 and f64. Its parts differ, so that no array of equal
/// 8-, 16- or 32-bit elements looks like it.
constexpr uint64_t kPattern = 0xFFF5'FF9D'FFB3'FFA5;
/// A bit vector's size is an `int`.
constexpr uint64_t kLargestAllocation = INT32_MAX;

static uint8_t patternAt(uint64_t address) {
  return static_cast<uint8_t>(kPattern >> (8 * (address % 8)));
}

Allocation::Allocation(Extent extent)
    : extent(extent), untouched(extent.end - extent.begin, true) {
  for (uint64_t at = extent.begin; at < extent.end;) {
    if (at % 8 == 0 && extent.holds(at, 8)) {
      std::memcpy(std::bit_cast<void *>(at), &kPattern, 8);
      at += 8;
    } else {
      *std::bit_cast<uint8_t *>(at) = patternAt(at);
      ++at;
    }
  }
}

void Allocation::markWritten(Extent range) {
  untouched.reset(range.begin - extent.begin, range.end - extent.begin);
}

bool Allocation::holdsPattern(uint64_t address) const {
  return *std::bit_cast<const uint8_t *>(address) == patternAt(address);
}

bool Allocation::isUnwritten(uint64_t address, uint64_t bytes) const {
  for (uint64_t at = address; at < address + bytes; ++at)
    if (!holdsPattern(at) || !untouched[at - extent.begin])
      return false;
  if (bytes >= 4)
    return true;
  // The host may well have written these very bits. If it has written anything
  // nearby, it is taken to have. Only this page is known to be still mapped.
  constexpr uint64_t kNearby = 8, kPage = 4096;
  uint64_t page = llvm::alignDown(address, kPage),
           end =
               std::min({address + bytes + kNearby, extent.end, page + kPage});
  for (uint64_t at = std::max({address - kNearby, extent.begin, page});
       at < end; ++at)
    if (untouched[at - extent.begin] && !holdsPattern(at))
      return false;
  return true;
}

uint64_t Allocation::findUnwritten(Extent range, uint64_t elementBytes) const {
  if (untouched.find_first_in(range.begin - extent.begin,
                              range.end - extent.begin) < 0)
    return 0;
  for (uint64_t at = range.begin; range.holds(at, elementBytes);
       at += elementBytes)
    if (holdsPattern(at) && isUnwritten(at, elementBytes))
      return at;
  return 0;
}

namespace {

struct Registry {
  std::mutex mutex;
  /// By the address of their ends. No two overlap.
  std::map<uint64_t, std::shared_ptr<Allocation>> allocations;
};

} // namespace

/// Never destroyed, since arrays may outlive static objects.
static Registry &registry() {
  static Registry *all = [] {
    auto unlock = [] { registry().mutex.unlock(); };
    pthread_atfork([] { registry().mutex.lock(); }, unlock, unlock);
    return new Registry;
  }();
  return *all;
}

static void forgetOverlapping(Extent extent) {
  auto &allocations = registry().allocations;
  auto at = allocations.upper_bound(extent.begin);
  while (at != allocations.end() && at->second->extent.begin < extent.end)
    at = allocations.erase(at);
}

void trackAllocation(Extent extent) {
  if (extent.begin >= extent.end ||
      extent.end - extent.begin > kLargestAllocation)
    return;
  auto allocation = std::make_shared<Allocation>(extent);
  std::scoped_lock lock(registry().mutex);
  forgetOverlapping(extent);
  registry().allocations[extent.end] = std::move(allocation);
}

void forgetAllocation(uint64_t begin) {
  std::scoped_lock lock(registry().mutex);
  forgetOverlapping({begin, begin + 1});
}

Stretch stretchAround(uint64_t address) {
  std::scoped_lock lock(registry().mutex);
  const auto &allocations = registry().allocations;
  auto next = allocations.upper_bound(address);
  uint64_t end =
      next == allocations.end() ? UINT64_MAX : next->second->extent.begin;
  if (end <= address && next != allocations.end())
    return {next->second->extent, next->second};
  return {{next == allocations.begin() ? 0 : std::prev(next)->first, end}};
}

} // namespace anytile::checking
