// Which of its arguments a kernel's accesses may go through.

#pragma once

#include "Driver/Driver.h"

namespace anytile {

/// For each argument of the kernel's `Interface`: the location of the first
/// store or atomic whose address may come from it, or an empty string. An
/// address is followed through integers, but not through memory.
llvm::Expected<std::vector<std::string>> findWrites(Source source);

/// The location of the first access whose address may come from no pointer
/// argument, such as one that is loaded from a table. Empty if there is none.
llvm::Expected<std::string> findStrayAccess(Source source);

} // namespace anytile
