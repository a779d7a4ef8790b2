// Divides the programs of a grid among threads.
//
// Each thread starts on its own stretch of neighbouring programs, which tend to
// read the same tiles. With 100 programs and 4 threads, thread 1 takes 25 to
// 30, then 31 to 34, and so on up to 49, and then helps with 50 to 74. Thread 0
// takes every stretch in order, so a program that waits for an earlier one is
// served even if no other thread comes.

#pragma once

#include "llvm/ADT/Sequence.h"

#include <atomic>
#include <cstdint>
#include <vector>

namespace anytile {

class Shares {
public:
  Shares(int64_t programs, unsigned threads);

  /// The next programs for a thread, or none once all have been claimed.
  /// `stretch` starts as the thread's number, and remembers where it has got
  /// to.
  llvm::iota_range<int64_t> claim(unsigned &stretch);

private:
  /// Each has a cache line to itself.
  struct alignas(64) Stretch {
    std::atomic<int64_t> next;
    int64_t end;
  };
  std::vector<Stretch> stretches;
};

} // namespace anytile
