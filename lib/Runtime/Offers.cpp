#include "Runtime/Offers.h"

#include <algorithm>
#include <thread>

namespace anytile {

bool Offers::takeSome(Offer &offer) {
  for (int64_t end = offer.unclaimed; end > 0;) {
    int64_t count = std::max<int64_t>(1, end / (2 * (helpers + 1)));
    if (!offer.unclaimed.compare_exchange_weak(end, end - count))
      continue;
    // The offer cannot change until these parts are finished.
    offer.function(offer.arena, end - count, end);
    offer.unfinished -= count;
    return true;
  }
  return false;
}

void Offers::share(unsigned thread, PartsFunction function, char *arena,
                   int64_t parts) {
  if (helpers == 0)
    return function(arena, 0, parts);
  Offer &offer = offers[thread];
  offer.function = function;
  offer.arena = arena;
  offer.unfinished = parts;
  offer.unclaimed = parts;
  while (offer.unfinished > 0)
    if (!takeSome(offer))
      std::this_thread::yield();
}

void Offers::help(llvm::function_ref<bool()> goOn) {
  ++helpers;
  while (goOn()) {
    bool hasHelped = false;
    for (Offer &offer : offers)
      while (takeSome(offer))
        hasHelped = true;
    if (!hasHelped)
      std::this_thread::yield();
  }
  --helpers;
}

} // namespace anytile
