#include "Runtime/Portable/SpecialFunctions.h"

#include <cmath>
#include <numbers>

namespace anytile::special {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

double sinPi(double x) {
  // Folded into [-1/2, 1/2] exactly, so that the zeros are exact.
  double folded = std::remainder(x, 2.0);
  if (std::fabs(folded) > 0.5)
    folded = std::copysign(1.0, folded) - folded;
  return std::sin(pi * folded);
}

double cosPi(double x) {
  return sinPi(0.5 - std::fabs(std::remainder(x, 2.0)));
}

double erfcScaled(double x) {
  if (x < -27)
    return INFINITY;
  if (!(x > 25)) {
    // What rounding takes from the square would grow in the exponential.
    double square = x * x, lost = std::fma(x, x, -square);
    return std::exp(square) * (1 + lost) * std::erfc(x);
  }
  double term = 1, sum = 1;
  for (int n = 1; n < 10; ++n) {
    term *= -(2 * n - 1) / (2 * x * x);
    sum += term;
  }
  return sum * inv_sqrtpi / x;
}

double erfInverse(double y) {
  if (std::fabs(y) > 0.5)
    return std::copysign(erfcInverse(1 - std::fabs(y)), y);
  double x = y / (2 * inv_sqrtpi);
  for (int step = 0; step < 6; ++step)
    x -= (std::erf(x) - y) * std::exp(x * x) / (2 * inv_sqrtpi);
  return x;
}

double erfcInverse(double y) {
  if (!(y >= 0 && y <= 2))
    return NAN;
  if (y >= 0.5)
    return y > 1.5 ? -erfcInverse(2 - y) : erfInverse(1 - y);
  if (y == 0)
    return INFINITY;
  // Newton's method on log(erfc(x)), which is nearly a parabola.
  double x = std::sqrt(-std::log(y));
  for (int step = 0; step < 8; ++step) {
    double scaled = erfcScaled(x);
    x += (std::log(scaled) - x * x - std::log(y)) * scaled / (2 * inv_sqrtpi);
  }
  return x;
}

double besselI(int order, double x) {
  // The power series has no cancellation, and ends by overflow or convergence.
  double term = order == 0 ? 1 : x / 2, sum = term;
  for (int k = 1;
       std::isfinite(sum) && std::fabs(term) > std::fabs(sum) * 1e-18; ++k) {
    term *= x * x / (4.0 * k * (k + order));
    sum += term;
  }
  return sum;
}

} // namespace anytile::special
