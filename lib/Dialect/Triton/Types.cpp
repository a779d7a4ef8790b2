#include "Dialect/Triton/Types.h"

#include "mlir/IR/TypeUtilities.h"

namespace anytile {

ArrayRef<int64_t> shapeOf(Type type) {
  if (auto tile = dyn_cast<RankedTensorType>(type))
    return tile.getShape();
  return {};
}

int64_t countElements(ArrayRef<int64_t> shape) {
  // Saturating, because verifiers ask before any limit has been checked.
  uint64_t count = 1;
  for (int64_t extent : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

Shape rowMajorStrides(ArrayRef<int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

unsigned innerAxis(ArrayRef<int64_t> shape) {
  unsigned axis = shape.empty() ? 0 : shape.size() - 1;
  while (axis > 0 && shape[axis] == 1)
    --axis;
  return axis;
}

Type elementOf(Type type) { return getElementTypeOrSelf(type); }

Type tileOf(ArrayRef<int64_t> shape, Type element) {
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

unsigned bitsOf(Type type) {
  Type element = elementOf(type);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

Type pointeeOf(Type pointers) {
  auto pointer = dyn_cast<tt::PointerType>(elementOf(pointers));
  if (!pointer)
    return pointers;
  if (isTile(pointer.getPointee()))
    return pointer.getPointee();
  return withElement(pointers, pointer.getPointee());
}

Type maskOf(Type type) {
  Type block = blockOf(type);
  return withElement(block ? block : type,
                     IntegerType::get(type.getContext(), 1));
}

RankedTensorType blockOf(Type type) {
  if (auto pointer = dyn_cast<tt::PointerType>(type))
    return dyn_cast<RankedTensorType>(pointer.getPointee());
  auto descriptor = dyn_cast<tt::DescriptorType>(type);
  if (!descriptor)
    return {};
  // Only descriptors spell out the signedness of an integer.
  RankedTensorType block = descriptor.getBlock();
  if (isa<IntegerType>(block.getElementType()))
    return block.clone(IntegerType::get(type.getContext(), bitsOf(block)));
  return block;
}

Type baseOf(Type type) {
  RankedTensorType block = blockOf(type);
  if (!block)
    return type;
  auto pointer = dyn_cast<tt::PointerType>(type);
  return tt::PointerType::get(type.getContext(), block.getElementType(),
                              pointer ? pointer.getAddressSpace() : 1);
}

} // namespace anytile
