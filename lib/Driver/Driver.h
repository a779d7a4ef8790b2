// The compiler's entries, from text to a result. Each error is a message of
// the form `file:line:column: error: ...`.

#pragma once

#include "Runtime/Launch.h"
#include "Target/Cpu/Cpu.h"
#include "Target/Triton/Cuda.h"
#include "Target/Xe/Xe.h"
#include "Transforms/Interface.h"
#include "Transforms/Legalize/Legalize.h"

#include "llvm/Support/Error.h"

#include <variant>

namespace anytile {

/// Triton IR, and the name that stands for it in diagnostics.
struct Source {
  StringRef text;
  StringRef name;
};

struct CpuKernel {
  Interface interface;
  cpu::Output output;
};

struct ReferenceKernel {
  Interface interface;
  std::unique_ptr<Executable> executable;
};

llvm::Expected<CpuKernel> compileForCpu(Source source,
                                        const cpu::Settings &settings);

/// With a policy, the interpreter runs the legalised kernel, with its padding
/// poisoned.
llvm::Expected<ReferenceKernel>
interpret(Source source, std::optional<legalize::Policy> policy);

struct Export {
  /// Of the first public function.
  std::string name;
  std::string text;
};

/// Every public function, in upstream MLIR.
llvm::Expected<Export> exportToLinalg(Source source);

/// From JSON, in which a `tma` or a `merge` of null means "where it pays".
llvm::Expected<cuda::Settings> parseCudaSettings(StringRef text);

struct CudaKernel {
  /// Triton IR that stock Triton accepts.
  std::string text;
  /// In JSON: what the launcher must know of it.
  std::string facts;
};

llvm::Expected<std::string> surveyForCuda(Source source,
                                          const cuda::Settings &settings);
llvm::Expected<CudaKernel> rewriteForCuda(Source source,
                                          const cuda::Settings &settings);

struct XeSettings {
  legalize::Policy policy = legalize::Policy::Auto;
  xe::Options options;
};

struct XeKernel {
  std::string workItemText;
  xe::Binary binary;
  Interface interface;
  /// See `xe::Output`.
  std::vector<std::string> assertions;
};

llvm::Expected<XeKernel> compileForXe(Source source,
                                      const XeSettings &settings);
llvm::Expected<ReferenceKernel> emulate(Source source,
                                        const XeSettings &settings);

/// In JSON: the layout of the type that a module has as its attribute
/// `tile.type`, and the block messages that move such a tile.
llvm::Expected<std::string> describeLayout(Source source, bool isColumnMajor,
                                           bool isStore, bool wideTranspose);

using ExplainedTarget = std::variant<cpu::Settings, cuda::Settings, XeSettings>;

/// A report in JSON.
llvm::Expected<std::string> explain(Source source,
                                    const ExplainedTarget &target);

} // namespace anytile
