// The mark that an index of `x[indices]` leaves in the IR.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace anytile {

/// On `minsi(maxsi(index, 0), last)`, which clamps an index to its axis.
/// Checked mode reports an index that this changes.
constexpr llvm::StringLiteral kClampsIndex = "tile.clamps_index";

} // namespace anytile
