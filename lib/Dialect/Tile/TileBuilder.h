// Shorthand for emitting tile arithmetic. Wherever a shape is empty, the
// result is a scalar.

#pragma once

#include "Dialect/Tile/Tile.h"
#include "mlir/IR/Builders.h"

namespace anytile {

class TileBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, with its location.
  explicit TileBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(*this, getLoc(), std::forward<Args>(args)...);
  }

  Value constant(ArrayRef<int64_t> shape, TypedAttr element);
  Value integer(Type type, int64_t value);
  Value real(Type type, double value);
  /// Zero, or the null pointer.
  Value zero(Type type);
  Value boolean(ArrayRef<int64_t> shape, bool value) {
    return constant(shape, getBoolAttr(value));
  }

  /// The scalar in every element of a splat or a uniform constant; otherwise
  /// null.
  Value uniformElement(Value tile);
  Value splat(Value scalar, ArrayRef<int64_t> shape);
  Value expand(Value tile, unsigned axis);
  Value broadcast(Value tile, ArrayRef<int64_t> shape);
  Value reshape(Value tile, ArrayRef<int64_t> shape);
  Value transpose(Value tile, ArrayRef<int32_t> order);
  /// `start, start + 1, ...` as `i32`, wrapping if it must.
  Value range(int64_t size, int64_t start = 0);
  /// Lays a tile of rank 1 along one axis of `shape`, repeated on the others.
  Value along(Value vector, unsigned axis, ArrayRef<int64_t> shape);

  /// An integer op with a constant on the right.
  template <typename Op>
  Value with(Value lhs, int64_t rhs) {
    return make<Op>(lhs, integer(lhs.getType(), rhs));
  }
  Value compare(arith::CmpIPredicate predicate, Value lhs, int64_t rhs);
  Value clamp(Value value, int64_t lowest, int64_t highest);
  /// The conjunction of two masks, either of which may be null for "all".
  Value both(Value lhs, Value rhs);
  Value select(Value condition, Value onTrue, Value onFalse);
  /// Truncates or sign-extends.
  Value resize(Value value, unsigned bits);
  /// Converts between any two float types.
  Value convert(Value value, Type element);

  /// `mask` and `other` may be null.
  tt::LoadOp load(Value pointers, Value mask, Value other);
  tt::StoreOp store(Value pointers, Value value, Value mask);

  /// Reduces one axis with a single binary op.
  template <typename Op>
  Value reduce(Value tile, unsigned axis) {
    return reduce(tile, axis,
                  [&](Value a, Value b) -> Value { return make<Op>(a, b); });
  }
  Value reduce(Value tile, unsigned axis,
               function_ref<Value(Value, Value)> combine);

  /// An op like `op`, with other operands and result types, and empty regions.
  Operation *recreate(Operation *op, ValueRange operands, TypeRange results);
  /// The same, for an elementwise op whose results take `shape`.
  Operation *recreateAt(Operation *op, ValueRange operands,
                        ArrayRef<int64_t> shape);
};

} // namespace anytile
