// Triton's types, and the questions that every pass asks about a type.

#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Value.h"

#include "Dialect/Triton/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Triton/Types.h.inc"

namespace anytile {
using namespace mlir;

using Shape = SmallVector<int64_t, 4>;

/// Triton's cap on the elements of one tile.
constexpr int64_t kMaxElements = int64_t{1} << 20;

inline bool isTile(Type type) { return isa<RankedTensorType>(type); }
inline bool isTile(Value value) { return isTile(value.getType()); }

/// The extents of a tile; empty for a scalar.
ArrayRef<int64_t> shapeOf(Type type);
inline ArrayRef<int64_t> shapeOf(Value value) {
  return shapeOf(value.getType());
}
inline unsigned rankOf(Value value) { return shapeOf(value).size(); }
int64_t countElements(ArrayRef<int64_t> shape);
/// The distance, in elements, between row-major neighbours along each axis.
Shape rowMajorStrides(ArrayRef<int64_t> shape);
/// The last axis longer than one, whose elements are adjacent in row-major
/// order.
unsigned innerAxis(ArrayRef<int64_t> shape);

/// The type of one element.
Type elementOf(Type type);
inline Type elementOf(Value value) { return elementOf(value.getType()); }
/// A tile, or `element` itself when `shape` is empty.
Type tileOf(ArrayRef<int64_t> shape, Type element);
inline Type withElement(Type type, Type element) {
  return isTile(type) ? cast<RankedTensorType>(type).clone(element) : element;
}

/// The width of an element. Pointers and `index` have 64 bits.
unsigned bitsOf(Type type);
/// The room that an element takes in memory, where `i1` is a byte.
inline unsigned bytesOf(Type type) { return (bitsOf(type) + 7) / 8; }

/// What a load through `pointers` gives.
Type pointeeOf(Type pointers);
/// The type of a mask with one element for each element of `type`, or of its
/// block.
Type maskOf(Type type);
/// The tile that a block pointer or a descriptor addresses, or null. Its
/// integers are signless, though a descriptor's own type gives them a sign.
RankedTensorType blockOf(Type type);
/// The plain pointer beneath a block pointer or a descriptor.
Type baseOf(Type type);

} // namespace anytile
