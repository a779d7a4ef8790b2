// The threads that run a grid.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace anytile {

/// The threads of a launch: `ANYTILE_NUM_THREADS`, else `OMP_NUM_THREADS`, else
/// the cores that this process may use, all read once, within `limitThreads`.
unsigned threadCount();

/// Takes the count of threads that the host's framework keeps to. That may be
/// only its default, so `ANYTILE_NUM_THREADS` overrides any count but one.
void limitThreads(unsigned limit);

/// Calls `work` on this thread and on each pool thread that becomes free before
/// that call returns, then waits for them all. So `work` must claim its items
/// from a shared counter. While another launch has the pool, this one runs
/// alone. It calls `idle` as it waits. Every thread rounds, and treats
/// subnormals, as this one does.
void shareWork(llvm::function_ref<void()> work,
               llvm::function_ref<void()> idle);

} // namespace anytile
