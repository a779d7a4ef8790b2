// The `anytile-opt` command.

#pragma once

#include "mlir/Support/LLVM.h"

#include <string>

namespace anytile {

/// What the command leaves to its caller. Each reports its own errors.
struct OptHooks {
  struct Input {
    std::string text;
    /// What stands for the text in diagnostics.
    std::string name;
  };
  /// Reads a file, or standard input if the path is `-`.
  mlir::function_ref<mlir::FailureOr<Input>(mlir::StringRef path)> read;
  /// Changes printed IR in place.
  mlir::function_ref<mlir::LogicalResult(std::string &)> respell;
};

/// Returns the exit status.
int runOpt(int argc, char **argv, const OptHooks &hooks);

} // namespace anytile
