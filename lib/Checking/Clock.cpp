#include "Checking/Clock.h"

#include "llvm/ADT/STLExtras.h"

namespace anytile::checking {

Clock::Clock(uint32_t release)
    : intervals(std::make_shared<std::vector<Interval>>(
          1, Interval{release, release + 1})) {}

bool Clock::contains(uint32_t release) const {
  if (!intervals)
    return false;
  auto found = llvm::partition_point(
      *intervals, [&](Interval interval) { return interval.end <= release; });
  return found != intervals->end() && found->begin <= release;
}

Clock Clock::joined(const Clock &other) const {
  if (!intervals || !other.intervals || isSameAs(other))
    return intervals ? *this : other;
  std::vector<Interval> all(intervals->size() + other.intervals->size()),
      merged;
  std::ranges::merge(*intervals, *other.intervals, all.begin());
  for (Interval interval : all) {
    if (!merged.empty() && interval.begin <= merged.back().end)
      merged.back().end = std::max(merged.back().end, interval.end);
    else
      merged.push_back(interval);
  }
  if (merged == *intervals)
    return *this;
  if (merged == *other.intervals)
    return other;
  Clock result;
  result.intervals = std::make_shared<std::vector<Interval>>(std::move(merged));
  return result;
}

} // namespace anytile::checking
