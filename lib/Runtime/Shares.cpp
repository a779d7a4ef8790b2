#include "Runtime/Shares.h"

#include <algorithm>

namespace anytile {

/// A claim is this fraction of what is left of a stretch, so that claims shrink
/// and uneven programs even out.
constexpr int64_t kClaimsInRest = 4;

Shares::Shares(int64_t programs, unsigned threads) : stretches(threads) {
  int64_t start = 0, longer = programs % threads;
  for (Stretch &stretch : stretches) {
    stretch.next = start;
    start += programs / threads + (longer-- > 0 ? 1 : 0);
    stretch.end = start;
  }
}

llvm::iota_range<int64_t> Shares::claim(unsigned &stretch) {
  for (size_t tried = 0; tried < stretches.size(); ++tried, ++stretch) {
    auto &[next, end] = stretches[stretch % stretches.size()];
    for (int64_t first = next; first < end;) {
      int64_t count = std::max<int64_t>(1, (end - first) / kClaimsInRest);
      if (next.compare_exchange_weak(first, first + count))
        return llvm::seq(first, first + count);
    }
  }
  return llvm::seq<int64_t>(0);
}

} // namespace anytile
