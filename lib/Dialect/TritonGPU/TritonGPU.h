// The dialects of TTGIR: `ttg`, and Intel's under both of its names.
//
// An encoding such as `#ttg.slice<{dim = 1, parent = #mma}>` parses as a plain
// dictionary of its parameters, with `kind = "slice"` added. So any encoding
// can be read and dropped, and only `layoutOf` knows what one means.

#pragma once

#include "Dialect/Triton/Triton.h"

#define GET_TYPEDEF_CLASSES
#include "Dialect/TritonGPU/Types.h.inc"
#define GET_OP_CLASSES
#include "Dialect/TritonGPU/Ops.h.inc"

namespace anytile::ttg {

void registerDialects(DialectRegistry &registry);

/// The attribute that keeps the encoding of an access's tile, or of a dot's
/// result, once types have none.
constexpr StringLiteral kEncoding = "tile.encoding";
/// The attributes that keep a module's `ttg.num-warps` and
/// `ttg.threads-per-warp`.
constexpr StringLiteral kWarps = "tile.warps", kLanes = "tile.lanes";

} // namespace anytile::ttg
