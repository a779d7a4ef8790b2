// One module on its way through the compiler, with the errors that it has met.

#pragma once

#include "Driver/Pipelines.h"
#include "Transforms/TilePass.h"

namespace anytile {

class Compilation {
public:
  /// Without `admit`, the source is only parsed.
  explicit Compilation(Source source, bool admit = true);

  /// Null if the source was refused.
  ModuleOp getModule() { return *module; }
  /// Runs a pipeline on the module. Fails if the source was refused, too.
  FailureOr<Findings> run(StringRef name, BuildPipeline build);
  llvm::Error takeError();

private:
  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string errors;
  OwningOpRef<ModuleOp> module;
};

/// Keeps a module alive beside what interprets it.
struct Interpreted : Executable {
  explicit Interpreted(Source source) : compilation(source) {}

  size_t argumentCount() const override { return interpreter->argumentCount(); }
  std::string run(const Launch &launch) const override {
    return interpreter->run(launch);
  }

  Compilation compilation;
  std::unique_ptr<Executable> interpreter;
};

} // namespace anytile
