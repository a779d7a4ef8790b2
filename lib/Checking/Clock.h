// What a program knows to have happened before it.
//
// The releases of a launch are numbered as they happen, and a clock is a set of
// those numbers. When 1,000 programs have each taken and released one lock, the
// next holder's clock is the one interval [1, 1001), where a vector clock would
// have 1,000 entries. Copies of a clock share their intervals.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace anytile::checking {

class Clock {
public:
  Clock() = default;
  explicit Clock(uint32_t release);

  bool contains(uint32_t release) const;
  /// The union.
  Clock joined(const Clock &other) const;
  /// Whether one is a copy of the other.
  bool isSameAs(const Clock &other) const {
    return intervals == other.intervals;
  }

private:
  struct Interval {
    uint32_t begin, end;
    auto operator<=>(const Interval &) const = default;
  };
  /// In order, and no two touch. Null for the empty set.
  std::shared_ptr<const std::vector<Interval>> intervals;
};

} // namespace anytile::checking
