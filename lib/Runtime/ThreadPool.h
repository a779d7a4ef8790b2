// The threads that run a grid.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace anytile {

/// `ANYTILE_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores that this
/// process may use. Read once.
unsigned threadCount();

/// Calls `work` on this thread and on each pool thread that becomes free before
/// that call returns, then waits for them all. So `work` must claim its items
/// from a shared counter. While another launch has the pool, this one runs
/// alone. It calls `idle` as it waits.
void shareWork(llvm::function_ref<void()> work,
               llvm::function_ref<void()> idle);

} // namespace anytile
