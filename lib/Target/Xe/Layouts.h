// Chooses a distribution for each tile that is held in registers.
//
// Dots, and accesses that came with an encoding, fix theirs. These spread
// forward through lanewise ops and control flow. Any other load takes what its
// users want, or else runs its lanes along memory. A tile left with none, such
// as a range or a broadcast, is a recipe: each use computes it as that use
// needs it.

#pragma once

#include "Analysis/AddressAnalysis.h"
#include "Target/Xe/Distribution.h"

namespace anytile::xe {

struct Layouts {
  DenseMap<Value, Distribution> tiles;
  /// How each access, and each op that combines or prints lanes, takes its
  /// operands.
  DenseMap<Operation *, Distribution> ops;
};

/// `warps` may be 0, to choose by the size of the largest tile. TTGIR brings
/// its own.
FailureOr<Geometry> chooseGeometry(tt::FuncOp kernel, unsigned warps);
FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, AddressAnalysis &analysis,
                                 Geometry geometry);

/// Whether DPAS takes a dot's types.
bool hasDpasTypes(tt::DotOp op);
/// Whether it also takes this distribution of the result.
bool suitsDpas(tt::DotOp op, const Distribution &result, Geometry geometry);
/// How a dot with that result needs operand 0 or 1.
Distribution operandOf(tt::DotOp op, unsigned operand,
                       const Distribution &result, Geometry geometry);

} // namespace anytile::xe
