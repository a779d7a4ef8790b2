// What an exported kernel carries in place of anytile's runtime.
//
// Standalone.cpp and lib/Runtime/Portable are compiled once, to LLVM's bitcode,
// which serves both x86-64 and AArch64. So they call only the C and maths
// libraries, and use nothing that those two define differently: no `long
// double`, no mutex, and none of the constants of <cfenv>.

#pragma once

#include "Runtime/Launch.h"

namespace anytile::cpu {

/// `anytile_threads`, of an export's C header.
struct CallersThreads {
  int32_t count;
  void (*run)(void *pool, int32_t count, void (*task)(void *), void *argument);
  void *pool;
};

/// The bits of `anytileLaunch`'s `needs`.
enum Need : uint8_t { kNeedsToWait = 1, kNeedsAmx = 2 };

constexpr const char *kLaunchSymbol = "anytileLaunch";

/// Runs every program of the grid. Returns null, or a constant message.
extern "C" const char *anytileLaunch(ProgramFunction function,
                                     int64_t arenaBytes, int32_t needs,
                                     const CallersThreads *threads,
                                     const int32_t *grid,
                                     const uint64_t *arguments);

} // namespace anytile::cpu
