#include "Launch/Divisors.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <set>

namespace anytile::launch {

constexpr int64_t kWidestBytes = 16;
constexpr size_t kMaxRemembered = 4096;

DivisorChooser::DivisorChooser(std::vector<NarrowAccess> narrow)
    : accesses(std::move(narrow)) {
  std::set<unsigned> numbers;
  for (const NarrowAccess &access : accesses)
    for (const NarrowAccess::Term &term : access.terms)
      numbers.insert(term.arguments.begin(), term.arguments.end());
  watched.assign(numbers.begin(), numbers.end());
}

/// The bytes that an access can move at a time.
static int64_t widthOf(const NarrowAccess &access,
                       const std::map<unsigned, int64_t> &divisors) {
  int64_t width = kWidestBytes;
  for (const NarrowAccess::Term &term : access.terms) {
    int64_t known = term.factor;
    for (unsigned number : term.arguments)
      known = std::min(known * divisors.at(number), kWidestBytes);
    width = std::min(width, known);
  }
  return std::max(width, access.elementBytes);
}

Facts DivisorChooser::weaken(const Facts &greatest) const {
  const std::map<unsigned, int64_t> best(greatest.begin(), greatest.end());
  std::map<unsigned, int64_t> divisors = best;
  auto isAsWide = [&](const NarrowAccess &access) {
    return widthOf(access, divisors) == widthOf(access, best);
  };
  Facts leastFirst = greatest;
  llvm::stable_sort(leastFirst, llvm::less_second());
  for (unsigned number : llvm::make_first_range(leastFirst)) {
    for (int64_t &divisor = divisors[number]; divisor > 1;) {
      divisor /= 2;
      if (!llvm::all_of(accesses, isAsWide)) {
        divisor *= 2;
        break;
      }
    }
  }
  Facts needed;
  for (auto [number, divisor] : divisors)
    if (divisor > 1)
      needed.emplace_back(number, divisor);
  return needed;
}

Facts DivisorChooser::choose(Arguments arguments) {
  llvm::SmallVector<uint8_t, 32> key;
  for (unsigned number : watched)
    key.push_back(1 << std::countr_zero<uint64_t>(arguments[number].integer |
                                                  kWidestBytes));
  if (auto found = chosen.find(key); found != chosen.end())
    return found->second;
  if (chosen.size() == kMaxRemembered)
    chosen.clear();
  Facts greatest;
  for (auto [number, divisor] : llvm::zip_equal(watched, key))
    greatest.emplace_back(number, divisor);
  return chosen[key] = weaken(greatest);
}

} // namespace anytile::launch
