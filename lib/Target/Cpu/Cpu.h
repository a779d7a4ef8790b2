// The CPU back end.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::cpu {

struct Output {
  /// An object file for `loadObject`.
  std::string object;
  std::string llvmText;
};

/// Takes a kernel that is ready for the address analysis. With `contract`, a
/// product and a sum may round once.
FailureOr<Output> compile(tt::FuncOp kernel, bool contract);

} // namespace anytile::cpu
