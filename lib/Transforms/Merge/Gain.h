// Which launches are known to be faster with merged or padded programs. None of
// this bears on what a kernel computes.

#pragma once

#include "Transforms/Merge/Conditions.h"

namespace anytile::merge {

/// A `HostProgram`, or why no launch could show a gain.
llvm::Expected<llvm::json::Object> conditionsOfGain(const Sharing &sharing,
                                                    Grouping grouping,
                                                    const Device &device);

/// A `HostProgram`, for a kernel whose rows are about to be padded.
llvm::json::Object conditionsOfGainByPadding(tt::FuncOp kernel,
                                             const Device &device);

} // namespace anytile::merge
