// The compiler's pipelines, from text to a result. Each error is a message of
// the form `file:line:column: error: ...`.

#pragma once

#include "Runtime/Launch.h"
#include "Target/Cpu/Cpu.h"
#include "Target/Xe/Xe.h"
#include "Transforms/Legalize/Legalize.h"

#include "llvm/Support/Error.h"

namespace anytile {

/// Triton IR, and the name that stands for it in diagnostics.
struct Source {
  StringRef text;
  StringRef name;
};

/// The kernel's name, and the type of each argument as the host passes it, such
/// as `i32` or `*f16`. A descriptor is several arguments.
struct Interface {
  std::string name;
  std::vector<std::string> arguments;
};

struct CpuKernel {
  Interface interface;
  cpu::Output output;
};

struct ReferenceKernel {
  Interface interface;
  std::unique_ptr<Executable> executable;
};

llvm::Expected<CpuKernel> compileForCpu(Source source, bool contract);

/// With a policy, the interpreter runs the legalised kernel, with its padding
/// poisoned.
llvm::Expected<ReferenceKernel>
interpret(Source source, std::optional<legalize::Policy> policy);

/// Triton IR that stock Triton accepts.
llvm::Expected<std::string> legalizeForGpu(Source source,
                                           legalize::Policy policy);

struct XeSettings {
  legalize::Policy policy = legalize::Policy::Auto;
  xe::Options options;
};

struct XeKernel {
  std::string workItemText;
  xe::Binary binary;
};

llvm::Expected<XeKernel> compileForXe(Source source,
                                      const XeSettings &settings);
llvm::Expected<ReferenceKernel> emulate(Source source,
                                        const XeSettings &settings);

/// In JSON: the layout of the type that a module has as its attribute
/// `tile.type`, and the block messages that move such a tile.
llvm::Expected<std::string> describeLayout(Source source, bool isColumnMajor,
                                           bool isStore, bool wideTranspose);

/// A report in JSON. With no policy it is for the CPU, and with one for an
/// NVIDIA GPU or, given its options too, for Xe.
llvm::Expected<std::string> explain(Source source,
                                    std::optional<legalize::Policy> policy,
                                    std::optional<xe::Options> xe = {});

/// The `anytile-opt` command. Returns its exit status.
int runOpt(int argc, char **argv);

} // namespace anytile
