// Which of its arguments a kernel may write through.

#pragma once

#include "Driver/Driver.h"

namespace anytile {

/// For each argument of the kernel's `Interface`: the location of the first
/// store or atomic whose address may come from it, or an empty string. An
/// address is followed through integers, but not through memory.
llvm::Expected<std::vector<std::string>> findWrites(Source source);

} // namespace anytile
