// The functions of libdevice that the C library lacks.

#pragma once

namespace anytile::special {

double sinPi(double x);
double cosPi(double x);
double erfInverse(double y);
double erfcInverse(double y);
/// `exp(x * x) * erfc(x)`, without the overflow.
double erfcScaled(double x);
/// The modified Bessel function of the first kind, of order 0 or 1.
double besselI(int order, double x);

} // namespace anytile::special
