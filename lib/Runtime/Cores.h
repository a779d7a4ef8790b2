// The cores that a launch may run on.

#pragma once

#include <optional>
#include <sched.h>

namespace anytile {

/// Under `OMP_PROC_BIND`, OpenMP pins a thread to one of its places, and every
/// thread that it starts would inherit that. If this thread is so pinned,
/// returns the cores of all the places.
std::optional<cpu_set_t> coresBeforePinning();

/// How many cores this process may use, whether or not OpenMP has pinned this
/// thread.
unsigned countCores();

} // namespace anytile
