// Shorthand for emitting the code of one work-item, which is Xe's thread.
//
// Beside what all thread code has, it has the ops of `xevm` and calls to
// OpenCL's built-in functions. bf16 and the 8-bit floats are integers that hold
// their bits.

#pragma once

#include "Simt/ThreadBuilder.h"

namespace anytile::xe {

using simt::Values;

/// OpenCL's address space for string literals.
constexpr unsigned kConstant = 2;
/// The attribute of a `printf` that reports a failed assertion.
constexpr StringLiteral kFails = "tile.fails";
/// A function of one boolean, which all work-items call together. If it is true
/// for any, all leave the kernel. `scf` has no such jump.
constexpr StringLiteral kLeaveIfAny = "anytile.leave_if_any";

class ItemBuilder : public simt::ThreadBuilder {
public:
  explicit ItemBuilder(ModuleOp module)
      : ThreadBuilder(module.getLoc(), module.getContext()), module(module) {}

  /// The type that holds one element of a tile.
  Type storageOf(Type type);
  Value vector(ArrayRef<Value> elements);
  Values elements(Value vector);

  /// `name` is mangled. A null result is void.
  LLVM::CallOp call(StringRef name, Type result, ValueRange arguments,
                    bool isConvergent = false);
  void barrier();
  /// The word that another lane of this sub-group has.
  Value shuffleWord(Value word, Value lane);
  LLVM::CallOp print(StringRef format, ValueRange arguments);

private:
  ModuleOp module;
  unsigned strings = 0;
};

// Scalars.cpp

/// An elementwise op on one element. Null if Xe does not support it.
Value emitScalar(ItemBuilder &b, Operation *op, ArrayRef<Value> in);
/// An element of a float type as f32, or as f64 if that is what it is.
Value widenFloat(ItemBuilder &b, Value element, Type from);
/// An f32 or an f64 as any float type, rounded once. 8-bit types saturate.
Value narrowFloat(ItemBuilder &b, Value element, Type to,
                  bool towardZero = false);
/// The mangled name of the OpenCL function that does a scalar op of `math` or
/// of libdevice. Empty if there is none.
std::string builtinFor(Operation *op);

} // namespace anytile::xe
