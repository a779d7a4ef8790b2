// The CPU back end.

#pragma once

#include "Transforms/Trim/Trim.h"

namespace anytile::cpu {

struct Output {
  /// An object file for `loadObject`.
  std::string object;
  std::string llvmText;
  /// What `findBounds` gives.
  ByArgument bounds;
};

/// Takes a kernel that is ready for the address analysis. With `contract`, a
/// product and a sum may round once. The code holds only for arguments that
/// have the given `values`.
FailureOr<Output> compile(tt::FuncOp kernel, bool contract,
                          const ByArgument &values);

} // namespace anytile::cpu
