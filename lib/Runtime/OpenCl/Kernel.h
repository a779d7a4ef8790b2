// Builds the Xe target's SPIR-V for an OpenCL device, and launches it.

#pragma once

#include "Runtime/Launch.h"
#include "Runtime/OpenCl/Devices.h"

namespace anytile::opencl {

/// What the first work-item to fail an assertion leaves.
struct Failure {
  /// Counted from one, so zero says that none has failed.
  uint32_t assertion = 0;
  Grid program = {};
};

struct Signature {
  struct Argument {
    /// Zero for a pointer.
    size_t bytes;
    bool isWritten;
  };

  std::string name;
  std::vector<Argument> arguments;
  /// The message of each. With any, the kernel's last argument, beyond those
  /// above, points to a `Failure`.
  std::vector<std::string> assertions;
};

/// The driver's own binary. `options` are those of `clBuildProgram`.
llvm::Expected<std::string> build(Device &device, llvm::StringRef spirv,
                                  llvm::StringRef options);

/// Takes what `build` gave, with the same options. With `copies`, a launch
/// copies the arrays in `Launch::memory` to the device and back. A launch ends
/// when its kernel does: OpenCL cannot interrupt one.
llvm::Expected<std::unique_ptr<Executable>>
load(Device &device, llvm::StringRef binary, llvm::StringRef options,
     Signature signature, bool copies);

} // namespace anytile::opencl
