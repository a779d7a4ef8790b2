// Shorthand for the upstream dialects, which keeps their large headers in one
// file.

#pragma once

#include "Dialect/Tile/TileBuilder.h"

namespace anytile::linalg_export {

using Values = SmallVector<Value, 4>;
using Extents = SmallVector<OpFoldResult, 4>;

/// A strided part of a tensor or a buffer.
struct Box {
  Extents offsets;
  Extents sizes;
  Extents strides;
};

class Builder : public TileBuilder {
public:
  using TileBuilder::TileBuilder;

  Value index(int64_t value) { return integer(getIndexType(), value); }
  /// Sign-extends.
  Value toIndex(Value value);
  template <typename Op>
  Value fold(Value lhs, Value rhs) {
    return createOrFold<Op>(lhs, rhs);
  }
  Value less(Value lhs, Value rhs);
  Box whole(ArrayRef<int64_t> shape);

  /// `otherwise` may be null. A constant condition leaves only one arm.
  Values branch(Value condition, TypeRange types, function_ref<Values()> then,
                function_ref<Values()> otherwise);
  void when(Value condition, function_ref<void()> then);
  Values loop(Value from, Value to, ValueRange carried,
              function_ref<Values(Value, ValueRange)> body, Value step = {});
  /// Runs `body` while its index is below `to`. It gives the next index.
  void advance(Value from, Value to, function_ref<Value(Value)> body);
  void forEachElement(ArrayRef<int64_t> shape, function_ref<void(Values)> body);

  // Tensors.
  Value empty(ArrayRef<int64_t> shape, Type elementType);
  Value filled(Value scalar, ArrayRef<int64_t> shape);
  Value reshaped(Value tensor, ArrayRef<int64_t> shape);
  Value broadcasted(Value tensor, ArrayRef<int64_t> shape);
  Value transposed(Value tensor, ArrayRef<int32_t> order);
  Value extract(Value tensor, ValueRange at);
  Value slice(Value tensor, const Box &box);
  Value insertSlice(Value part, Value tensor, const Box &box);
  /// A `linalg.generic` whose body takes one element of each input.
  Values map(ValueRange inputs, ArrayRef<int64_t> shape, TypeRange elements,
             function_ref<Values(ValueRange)> body);
  /// The same with one result, and a body that takes the element's indices.
  Value generate(ArrayRef<int64_t> shape, Type elementType,
                 function_ref<Value(Values)> body);
  /// `combine` takes the totals so far, then the next elements.
  Values reduceInto(ValueRange inputs, ValueRange totals, int64_t axis,
                    function_ref<Values(Values)> combine);
  Value matmul(Value lhs, Value rhs, Value sum);

  // Buffers.
  Value allocate(ArrayRef<int64_t> shape, Type elementType);
  Value read(Value buffer, ValueRange at);
  void write(Value value, Value buffer, ValueRange at);
  void fill(Value scalar, Value buffer);
  Value subview(Value buffer, const Box &box);
  /// A view of a memref of any rank, whose box has one offset.
  Value reinterpret(Value memory, Box box);
  /// Splits axes of a buffer or a tensor, as `tensor.expand_shape` does.
  Value unfold(Value source, ArrayRef<int64_t> folds);
  /// From a buffer or a tensor.
  void copy(Value from, Value buffer);
  /// The buffer must not be used afterwards.
  Value toTensor(Value buffer);
};

} // namespace anytile::linalg_export
