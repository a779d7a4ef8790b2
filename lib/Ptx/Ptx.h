// Runs inline PTX that is plain arithmetic, by turning it into ops on tiles.
//
// Each register becomes a tile of integers, with an element for each run of the
// assembly. With a `pack` of 2, an f16 operand of 8 elements is one register of
// 4 elements, each of which holds two neighbours:
//
//   "add.f16x2 $0, $1, $1;"    $1 = x[0::2] | x[1::2] << 16

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::ptx {

/// Replaces `op`, or reports what in it cannot run.
LogicalResult expand(tt::InlineAsmOp op);

} // namespace anytile::ptx
