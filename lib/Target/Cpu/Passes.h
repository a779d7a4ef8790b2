// The CPU's own passes. See Passes.td.

#pragma once

#include "Target/Cpu/Machine.h"

#include "mlir/Pass/Pass.h"

namespace anytile::cpu {

#define GEN_PASS_DECL
#include "Target/Cpu/Passes.h.inc"

/// A kernel in LLVM IR, ready for `machine.compile`.
struct Code {
  Machine machine;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

void registerPasses();

} // namespace anytile::cpu
