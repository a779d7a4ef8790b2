// Where an emulator keeps the values of one thread.

#pragma once

#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinTypes.h"

namespace anytile::emulator {

inline size_t elementsOf(mlir::Type type) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

/// Each value has a slot, or one for each element if it is a vector. A later
/// value takes them over after its last use.
struct Slots {
  llvm::DenseMap<mlir::Value, size_t> first;
  size_t count = 0;

  static Slots allocate(mlir::Block &body);
};

} // namespace anytile::emulator
