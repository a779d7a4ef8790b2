// Shorthand for emitting the code of one thread.
//
// That code has scalars of `arith`, the control flow of `scf` and the memory
// ops of `llvm`, beside the ops of its target. A pointer is an i64.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace anytile::simt {

using Values = SmallVector<Value>;

/// LLVM's address spaces for a GPU.
constexpr unsigned kGlobal = 1, kShared = 3;

class ThreadBuilder : public TileBuilder {
public:
  using TileBuilder::TileBuilder;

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

  /// A null condition always holds.
  Values choose(Value condition, TypeRange types, function_ref<Values()> onTrue,
                function_ref<Values()> onFalse);
  void when(Value condition, function_ref<void()> body);

  Value global(Value address);
  Value read(Value pointer, Type type, bool isVolatile = false);
  void write(Value pointer, Value value);

private:
  /// The word, and the place in it, of each value that `unpack` made.
  DenseMap<Value, std::pair<Value, size_t>> origins;
};

} // namespace anytile::simt
