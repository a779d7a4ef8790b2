// The fields of a float type, for conversions that are done on its bits.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

struct FloatFormat {
  int bits;
  int fraction;
  int bias;
  bool hasInfinity;
  /// AMD's 8-bit formats have none, and its bits are their one NaN.
  bool hasNegativeZero;
  /// The bits of the largest finite number.
  int64_t top;

  explicit FloatFormat(Type type) : bits(static_cast<int>(bitsOf(type))) {
    const llvm::fltSemantics &semantics =
        cast<FloatType>(type).getFloatSemantics();
    fraction = static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1;
    bias = 1 - APFloat::semanticsMinExponent(semantics);
    hasInfinity = APFloat::semanticsHasInf(semantics);
    hasNegativeZero =
        APFloat::getZero(semantics, /*Negative=*/true).isNegative();
    top = APFloat::getLargest(semantics).bitcastToAPInt().getSExtValue();
  }

  int64_t magnitude() const { return llvm::maxIntN(bits); }
  /// What an exponent field gains, in its place in `wide`, by changing bias.
  int64_t rebias(const FloatFormat &wide) const {
    return int64_t{wide.bias - bias} << wide.fraction;
  }
};

} // namespace anytile
