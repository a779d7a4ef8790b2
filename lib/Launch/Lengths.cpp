#include "Launch/Lengths.h"

#include "llvm/Support/MathExtras.h"

namespace anytile::launch {

Facts LengthChooser::choose(const Grid &grid, Arguments arguments) {
  Facts values;
  for (auto [number, longest] : bounds) {
    uint64_t elements = longest;
    for (int64_t programs : grid)
      elements = llvm::SaturatingMultiply<uint64_t>(elements, programs);
    int64_t value = arguments[number].integer;
    if (std::cmp_greater_equal(elements, leastElements) && value > 0 &&
        value <= longest)
      values.emplace_back(number, value);
  }
  if (values.empty() || sets.contains(values))
    return values;
  if (sets.size() == maxSets)
    return {};
  sets.insert(values);
  return values;
}

} // namespace anytile::launch
