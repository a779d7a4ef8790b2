// Compiles a kernel ahead of time, for a C program.

#pragma once

#include "Driver/Driver.h"

namespace anytile {

struct ExportedObject {
  Interface interface;
  /// What the kernel's author calls each argument, or else an empty string.
  std::vector<std::string> names;
  /// LLVM's name for the processor that it needs.
  std::string processor;
  std::string object;
};

/// The object file has one function: `name`, or else the kernel's own. See
/// `cpu::addLauncher`.
llvm::Expected<ExportedObject>
exportObject(Source source, const cpu::Settings &settings, StringRef name);

} // namespace anytile
