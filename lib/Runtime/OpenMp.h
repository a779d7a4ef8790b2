// The threads of the host framework's OpenMP runtime.
//
// After each of PyTorch's ops, its threads spin for milliseconds. Threads of
// our own would compete with them for the cores, so a launch borrows them.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace anytile {

class OpenMp {
public:
  /// The runtime whose symbols are global in this process, as PyTorch's are, or
  /// null. A forked child has none, since the runtime's threads may be gone.
  static const OpenMp *find();

  /// Calls `work` on up to `threads` threads, with the number of each. This
  /// thread is number 0.
  void parallel(unsigned threads,
                llvm::function_ref<void(unsigned thread)> work) const;

private:
  OpenMp();

  void (*startTeam)(void (*)(void *), void *, unsigned, unsigned);
  int (*threadNumber)();
  int (*pause)(int);
};

} // namespace anytile
