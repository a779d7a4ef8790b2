// With `ANYTILE_DUMP=folder`, each run of a pipeline leaves a folder such as
//
//   softmax-cpu-1f3a9c/00-inline.mlir
//                      01-expand-handles.mlir
//                      ...
//                      14-result.ll
//
// Each file but the last is the input of the pass that it is named for. Its
// first line is the `anytile-opt` command that makes the next file from it.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Transforms/Findings.h"

#include "mlir/Pass/PassManager.h"

namespace anytile {

class Dump {
public:
  /// Null if no dump is wanted.
  static FailureOr<std::shared_ptr<Dump>>
  start(StringRef pipeline, ModuleOp module, PassManager &passes);

  void writeInput(Pass &pass, Operation *module);
  /// Writes the result, and reports any file that could not be written.
  LogicalResult finish(ModuleOp module, const Translation &translation);

private:
  void write(const Twine &name, function_ref<void(raw_ostream &)> print);

  SmallString<128> folder;
  unsigned count = 0;
  std::string problem;
};

} // namespace anytile
