// How the host calls a kernel.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

/// The kernel's name, and the type of each argument as the host passes it, such
/// as `i32` or `*f16`. A descriptor is several arguments.
struct Interface {
  std::string name;
  std::vector<std::string> arguments;
};

/// Reports an error unless there is one kernel, of scalars and pointers.
FailureOr<Interface> interfaceOf(ModuleOp module);

} // namespace anytile
