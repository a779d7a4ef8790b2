// A launch's arguments, and what a variant may assume of them. An argument goes
// by its number in the IR.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <array>

namespace anytile::launch {

using Grid = std::array<int64_t, 3>;

struct Argument {
  /// An integer, or a pointer's address.
  int64_t integer = 0;
  double real = 0;
};

using Arguments = llvm::ArrayRef<Argument>;

/// Pairs of an argument's number and a fact about it, such as its value.
using Facts = llvm::SmallVector<std::pair<unsigned, int64_t>, 4>;

} // namespace anytile::launch
