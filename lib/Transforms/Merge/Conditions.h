// What a launch must satisfy to run a merged kernel.

#pragma once

#include "Transforms/Merge/Merge.h"
#include "Transforms/Merge/Sharing.h"

namespace anytile::merge {

struct Grouping {
  int64_t size;
  bool shrinksGrid;
  bool forGenerator;
};

/// A `HostProgram`, or why no launch could be accepted. If the kernel has n
/// arguments, the program reads as argument n + i the address of the last byte
/// that was allocated with array i.
llvm::Expected<llvm::json::Object>
conditionsOf(tt::FuncOp kernel, const Sharing &sharing, Grouping grouping);

} // namespace anytile::merge
