// What must change before and after LLVM's SPIR-V back end, for its output to
// be valid and to mean what the kernel does.

#pragma once

#include "llvm/IR/Module.h"

#include <string>

namespace anytile::xe {

/// Takes a module that defines one function, the kernel.
void mendLlvmIr(llvm::Module &code);

std::string mendSpirv(llvm::StringRef binary);

} // namespace anytile::xe
