// Which argument each pointer points into.
//
// A pointer that can only come from one argument, and whose address the kernel
// never sees, is exported as a count of elements from that argument's memref.
// Any other is exported as an address.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::linalg_export {

inline bool holdsPointers(Value value) {
  return isa<tt::PointerType>(elementOf(value));
}

/// Maps each pointer of the first sort, scalar or tile, to its argument.
DenseMap<Value, Value> findRoots(tt::FuncOp function);

} // namespace anytile::linalg_export
