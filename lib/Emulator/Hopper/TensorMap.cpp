#include "Emulator/Hopper/TensorMap.h"

#include "llvm/ADT/STLExtras.h"

namespace anytile::emulator::hopper {

const char *TensorMap::brokenRule() const {
  if (rank == 0 || rank > kMaxRank)
    return "its rank is not from 1 to 5";
  if (!llvm::is_contained({1U, 2U, 4U, 8U}, elementBytes))
    return "its elements do not have 1, 2, 4 or 8 bytes";
  if (!llvm::is_contained({0U, 32U, 64U, 128U}, swizzleBytes))
    return "its swizzle is not of 32, 64 or 128 bytes";
  if (base % 16 != 0)
    return "its base is not aligned to 16 bytes";
  for (unsigned axis = 0; axis < rank; ++axis) {
    if (extents[axis] == 0 || extents[axis] > uint64_t{1} << 32)
      return "an extent is not from 1 to 2^32";
    if (box[axis] == 0 || box[axis] > 256)
      return "a side of its box is not from 1 to 256";
  }
  for (unsigned axis = 0; axis + 1 < rank; ++axis)
    if (strides[axis] % 16 != 0 || strides[axis] >= uint64_t{1} << 40)
      return "a stride is not a multiple of 16 bytes below 2^40";
  if (rowBytes() % 16 != 0)
    return "a row of its box is not a multiple of 16 bytes";
  if (swizzleBytes != 0 && rowBytes() > swizzleBytes)
    return "its box is wider than its swizzle";
  return nullptr;
}

uint64_t TensorMap::rows() const {
  uint64_t count = 1;
  for (unsigned axis = 1; axis < rank; ++axis)
    count *= box[axis];
  return count;
}

} // namespace anytile::emulator::hopper
