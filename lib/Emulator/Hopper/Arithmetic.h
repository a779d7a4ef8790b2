// The common elementwise ops, for a whole warp at once. Each gives what the
// reference interpreter gives, only faster.

#pragma once

#include "mlir/IR/Operation.h"

#include <array>
#include <bit>

namespace anytile::emulator::hopper {

constexpr unsigned kLanes = 32;

/// The bits of a value in each lane, zero-extended.
using Lanes = std::array<uint64_t, kLanes>;

/// Operands that the op does not have are ignored.
using WarpFunction = std::function<void(Lanes &result, const Lanes &x,
                                        const Lanes &y, const Lanes &z)>;

/// What an elementwise op does, or null if it is not supported.
WarpFunction warpFunction(mlir::Operation *op);

inline float asFloat(uint64_t bits) {
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}
inline uint64_t asBits(float value) { return std::bit_cast<uint32_t>(value); }

/// These round to the nearest, and ties to even.
uint16_t roundToF16(float value);
uint16_t roundToBf16(float value);

/// The value of each pattern of 16 bits.
llvm::ArrayRef<float> valuesOfF16();
llvm::ArrayRef<float> valuesOfBf16();
/// The same for i8, or a float of 8 bits.
llvm::ArrayRef<float> valuesOfBytes(mlir::Type type);

} // namespace anytile::emulator::hopper
