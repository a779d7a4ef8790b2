// What the emulator takes in place of the driver's opaque `CUtensorMap`.

#pragma once

#include <array>
#include <cstdint>

namespace anytile::emulator::hopper {

/// The arguments of `cuTensorMapEncodeTiled`, with axes innermost first. In
/// Python's `struct`, this is "<Q3I5I5Q4Q16x".
struct TensorMap {
  static constexpr unsigned kMaxRank = 5;

  uint64_t base = 0;
  uint32_t rank = 0;
  uint32_t elementBytes = 0;
  /// 32, 64 or 128, or 0 for none.
  uint32_t swizzleBytes = 0;
  std::array<uint32_t, kMaxRank> box{};
  std::array<uint64_t, kMaxRank> extents{};
  /// In bytes, of each axis but the innermost.
  std::array<uint64_t, kMaxRank - 1> strides{};
  std::array<uint64_t, 2> unused{};

  /// Why the driver would refuse this map, or null.
  const char *brokenRule() const;

  uint32_t rowBytes() const { return box[0] * elementBytes; }
  uint64_t rows() const;
};
static_assert(sizeof(TensorMap) == 128);

/// Where a byte of shared memory goes under a swizzle of this width: bits 7 and
/// up of its address flip bits 4 and up.
inline uint64_t swizzle(uint64_t address, uint32_t swizzleBytes) {
  if (swizzleBytes == 0)
    return address;
  return address ^ ((address / 128 % (swizzleBytes / 16)) * 16);
}

} // namespace anytile::emulator::hopper
