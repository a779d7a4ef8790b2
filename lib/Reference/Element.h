// One element of a value in the reference interpreter, and arithmetic on it.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::reference {

/// How far an element can be trusted. An op's result is as bad as its worst
/// operand.
enum class Validity : uint8_t {
  Defined,
  /// From a division by zero. Kernels compute these freely under a mask.
  Undefined,
  /// From `ub.poison`, which is how padding is marked for testing.
  Poison,
};

struct Element {
  /// Zero-extended from the element's width.
  uint64_t bits = 0;
  Validity validity = Validity::Defined;
  /// For a pointer: it was loaded, or cast from an integer, so it may lead to
  /// an array that is no argument.
  bool isForeign = false;

  bool isDefined() const { return validity == Validity::Defined; }
};

inline int64_t toSigned(uint64_t bits, Type type) {
  return llvm::SignExtend64(bits, bitsOf(type));
}
inline uint64_t truncate(uint64_t bits, Type type) {
  return bits & llvm::maskTrailingOnes<uint64_t>(bitsOf(type));
}

double toReal(uint64_t bits, Type type);
/// Rounds once. The 8-bit types saturate, as on a GPU.
uint64_t fromReal(double value, Type type, bool towardZero = false);

using ElementFunction = std::function<Element(ArrayRef<Element>)>;

/// What an elementwise op does to one element, or null if it is not supported.
ElementFunction elementFunction(Operation *op);

} // namespace anytile::reference
