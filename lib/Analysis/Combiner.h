// What may be done with the region of a reduce, a scan or a map.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

/// Whether the region is a straight line of elementwise ops with no effects,
/// and so can be applied to many elements at once.
bool isStraightLine(Region &region);

/// Whether it is also harmless on junk: it does not divide integers.
bool toleratesJunk(Region &region);

/// Whether swapping the left and right arguments is proved to change nothing,
/// for elements that are not NaN. This covers argmin and argmax.
bool isCommutative(Region &combiner);

/// For a combiner of one op, the element that leaves any other as it is; else
/// null.
TypedAttr identityOf(Region &combiner);

} // namespace anytile
