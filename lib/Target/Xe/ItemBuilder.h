// Shorthand for emitting the code of one work-item.
//
// That code has scalars of `arith`, the control flow of `scf`, the memory ops
// of `llvm`, the ops of `xevm`, and calls to OpenCL's built-in functions. A
// pointer is an i64, and bf16 and the 8-bit floats are integers that hold their
// bits.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace anytile::xe {

using Values = SmallVector<Value>;

/// OpenCL's address spaces.
constexpr unsigned kGlobal = 1, kConstant = 2, kShared = 3;
/// The attribute of a `printf` that reports a failed assertion.
constexpr StringLiteral kFails = "tile.fails";

class ItemBuilder : public TileBuilder {
public:
  explicit ItemBuilder(ModuleOp module)
      : TileBuilder(module.getLoc(), module.getContext()), module(module) {}

  /// The type that holds one lane of a tile.
  Type storageOf(Type type);
  Value i32(int64_t value) { return integer(getI32Type(), value); }
  Value i64(int64_t value) { return integer(getI64Type(), value); }
  /// An integer op with a constant on the right, folded if it can be.
  template <typename Op>
  Value fold(Value lhs, int64_t rhs) {
    return createOrFold<Op>(lhs, integer(lhs.getType(), rhs));
  }
  /// Whether the bits `mask` of a value are `bits`. Null if that is always so.
  Value hasBits(Value value, uint32_t mask, uint32_t bits);
  /// Truncates or zero-extends.
  Value extend(Value value, unsigned bits);
  /// A value's bits as an integer of at least a byte, and back.
  Value toBits(Value value);
  Value fromBits(Value bits, Type type);
  /// Values side by side in one integer, the first in the low bits, and back.
  Value pack(ArrayRef<Value> parts);
  Values unpack(Value word, Type part);
  Value vector(ArrayRef<Value> elements);
  Values elements(Value vector);

  /// A null condition always holds.
  Values choose(Value condition, TypeRange types, function_ref<Values()> onTrue,
                function_ref<Values()> onFalse);
  void when(Value condition, function_ref<void()> body);

  Value global(Value address);
  Value read(Value pointer, Type type, bool isVolatile = false);
  void write(Value pointer, Value value);

  /// `name` is mangled. A null result is void.
  LLVM::CallOp call(StringRef name, Type result, ValueRange arguments,
                    bool isConvergent = false);
  void barrier();
  /// The value that another lane of this sub-group has.
  Value shuffle(Value value, Value lane);
  LLVM::CallOp print(StringRef format, ValueRange arguments);

private:
  ModuleOp module;
  /// The word, and the place in it, of each value that `unpack` made.
  DenseMap<Value, std::pair<Value, size_t>> origins;
  unsigned strings = 0;
};

// Scalars.cpp

/// A lanewise op on one lane. Null if Xe does not support it.
Value emitScalar(ItemBuilder &b, Operation *op, ArrayRef<Value> in);
/// A lane of a float type as f32, or as f64 if that is what it is.
Value widenFloat(ItemBuilder &b, Value lane, Type from);
/// An f32 or an f64 as any float type, rounded once. 8-bit types saturate.
Value narrowFloat(ItemBuilder &b, Value lane, Type to, bool towardZero = false);
/// The mangled name of the OpenCL function that does a scalar op of `math` or
/// of libdevice. Empty if there is none.
std::string builtinFor(Operation *op);

} // namespace anytile::xe
