#pragma once

#include "llvm/ADT/StringRef.h"

namespace anytile::cpu {

/// The runtime of an export. See Standalone.h.
llvm::StringRef standaloneBitcode();

} // namespace anytile::cpu
