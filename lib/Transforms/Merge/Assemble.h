// Replaces a kernel's body by one that runs a group of its programs.

#pragma once

#include "Transforms/Merge/Merge.h"
#include "Transforms/Merge/Sharing.h"

namespace anytile::merge {

/// On an error, the kernel is as it was.
llvm::Error assemble(tt::FuncOp kernel, const Sharing &sharing,
                     const Merged &merged, Options options);

/// The same for a group of `size`, in which only the first member counts.
llvm::Error assembleAlone(tt::FuncOp kernel, int64_t size);

} // namespace anytile::merge
