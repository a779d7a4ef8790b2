// The functions that a checked kernel calls as it runs, and a strict launch.

#pragma once

#include "Runtime/Launch.h"
#include "Runtime/Libdevice.h"

namespace anytile::checking {

// The emitter calls these three before each access of a strict kernel. See
// `Watcher` for them and for the next three.
/// Takes the `ProgramState` and a `Site`.
constexpr const char *kBegin = "anytile_begin_access";
constexpr const char *kTouch = "anytile_touch";
constexpr const char *kPermit = "anytile_permit";

// `insertChecks` calls these from the IR.
constexpr const char *kFinish = "anytile_finish_access";
constexpr const char *kIsUnwritten = "anytile_is_unwritten";
/// Returns whether the blame is 0.
constexpr const char *kAccuse = "anytile_accuse";
/// See `isMapped`.
constexpr const char *kIsMapped = "anytile_is_mapped";

const llvm::StringMap<HostFunction> &functions();

/// Runs the programs of a strict kernel, in turns on this thread.
std::string runStrictly(ProgramFunction function, size_t arenaBytes,
                        const Launch &launch);

} // namespace anytile::checking
