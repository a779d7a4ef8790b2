// One module on its way through the compiler, with the errors that it has met.

#pragma once

#include "Driver/Driver.h"

namespace anytile {

class Compilation {
public:
  explicit Compilation(Source source);

  /// Null if the source was refused.
  ModuleOp getModule() { return *module; }
  llvm::Error takeError();

private:
  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string errors;
  OwningOpRef<ModuleOp> module;
};

/// Leaves no calls, block pointers, descriptors or scaled dots.
LogicalResult expandForHost(ModuleOp module);

/// Does that, then puts addresses in the form that the analysis reads best.
LogicalResult prepareForAnalysis(ModuleOp module);

} // namespace anytile
