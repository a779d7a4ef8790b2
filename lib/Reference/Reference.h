// The reference interpreter: the definition of what a kernel means.
//
// It runs one program at a time and one element at a time, and uses no
// analysis. Every access is checked against the memory that the kernel was
// given or, if its pointer was loaded or cast, against the live arrays, and a
// junk element that can be observed is an error.

#pragma once

#include "Runtime/Launch.h"
#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace anytile {

/// Takes a module without block pointers, descriptors or scaled dots, which
/// must outlive the result. Returns null after reporting an unsupported op.
std::unique_ptr<Executable> makeInterpreter(mlir::ModuleOp module);

} // namespace anytile
