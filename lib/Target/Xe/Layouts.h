// The size of an Xe work-group, and the distributions that its dots and its
// accesses call for. An access that came with an encoding keeps it. Any other
// that nothing decides runs its lanes along memory.

#pragma once

#include "Simt/Layouts.h"

namespace anytile::xe {

using simt::AxisBits;
using simt::Distribution;
using simt::Geometry;
using simt::Layouts;

/// `warps` may be 0, to choose by the size of the largest tile. TTGIR brings
/// its own.
FailureOr<Geometry> chooseGeometry(tt::FuncOp kernel, unsigned warps,
                                   int64_t maxItems);
FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, AddressAnalysis &analysis,
                                 Geometry geometry);

/// Whether DPAS takes a dot's types.
bool hasDpasTypes(tt::DotOp op);
/// Whether it also takes this distribution of the result.
bool suitsDpas(tt::DotOp op, const Distribution &result, Geometry geometry);
/// A dot that DPAS does not do is a loop over K, with its operands in shared
/// memory. This is how much of K is there at a time. It is 0 for a dot that is
/// unrolled, with its operands in registers.
uint32_t stagedDepth(tt::DotOp op, const Distribution &result,
                     Geometry geometry);
/// How a dot with that result needs operand 0 or 1.
Distribution operandOf(tt::DotOp op, unsigned operand,
                       const Distribution &result, Geometry geometry);

} // namespace anytile::xe
