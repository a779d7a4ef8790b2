// Makes a kernel into an object file that a C program can link.

#pragma once

#include "Dialect/Triton/Triton.h"
#include "Target/Cpu/Passes.h"

namespace anytile::cpu {

/// Gives the program and its sizes names of their own, such as
/// `anytile_program_add`, so that several kernels link together. The plain
/// names stay, as weak aliases.
void nameSymbols(llvm::Module &module, llvm::StringRef kernel);

/// Adds what the kernel needs of the runtime, and hides every symbol but a new
/// one:
///
///   const char *name(const CallersThreads *, int32_t x, y, z, arguments...)
///
/// It passes a float of under 32 bits as the integer that holds it. It refuses
/// an argument that breaks what `kernel` states of its divisors.
LogicalResult addLauncher(Code &code, tt::FuncOp kernel, llvm::StringRef name);

} // namespace anytile::cpu
