// What a launch must satisfy to run a merged kernel.

#pragma once

#include "Transforms/Merge/Merge.h"
#include "Transforms/Merge/Sharing.h"

namespace anytile::merge {

struct ConditionOptions {
  int64_t size;
  bool shrinksGrid;
  bool forGenerator;
  /// If set, the launch must also be of a kind that gains on this device.
  const Device *mustGainOn;
};

/// A `HostProgram`, or why no launch could be accepted. If the kernel has n
/// arguments, the program reads as argument n + i the address of the last byte
/// that was allocated with array i.
llvm::Expected<llvm::json::Object>
conditionsOf(tt::FuncOp kernel, const Sharing &sharing,
             const ConditionOptions &options);

} // namespace anytile::merge
