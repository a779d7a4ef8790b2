// The threads that run a grid.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace anytile {

/// The threads of a launch: `ANYTILE_NUM_THREADS`, else `OMP_NUM_THREADS`, else
/// the cores that this process may use, all read once, within `limitThreads`.
unsigned threadCount();

/// Takes the count of threads that the host's framework keeps to. That may be
/// only its default, so `ANYTILE_NUM_THREADS` overrides any count but one.
/// A launch with that many threads runs on the framework's OpenMP runtime.
void limitThreads(unsigned limit);

/// Calls `work` on this thread, as number 0, and on any others of `threads`
/// that become free before that call returns, then waits for them all. So
/// number 0 must be able to do everything. While another launch has the
/// threads, this one runs alone. It calls `idle` as it waits. Every thread
/// rounds, and treats subnormals, as this one does.
void shareWork(unsigned threads, llvm::function_ref<void(unsigned thread)> work,
               llvm::function_ref<void()> idle);

} // namespace anytile
