// Lets the threads that have no program left help those that have.
//
// A grid of 4 programs leaves 12 of 16 threads idle, and so does the end of a
// larger grid. A program offers the parts of a large dot, which touch only its
// own scratch memory and what it has loaded, and idle threads take some.

#pragma once

#include "Runtime/Launch.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <atomic>
#include <vector>

namespace anytile {

class Offers {
public:
  explicit Offers(unsigned threads) : offers(threads) {}

  /// Runs every part, on this thread or on helpers, and waits for them.
  void share(unsigned thread, PartsFunction function, char *arena,
             int64_t parts);

  /// Takes parts from other threads for as long as `goOn` holds.
  void help(llvm::function_ref<bool()> goOn);

private:
  struct alignas(64) Offer {
    PartsFunction function = nullptr;
    char *arena = nullptr;
    /// The parts that no thread has claimed, and those that none has finished.
    std::atomic<int64_t> unclaimed = 0, unfinished = 0;
  };

  bool takeSome(Offer &offer);

  std::vector<Offer> offers;
  std::atomic<int64_t> helpers = 0;
};

} // namespace anytile
