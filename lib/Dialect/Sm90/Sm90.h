// The `sm90` dialect.

#pragma once

#include "Dialect/Triton/Triton.h"

#include "Dialect/Sm90/Dialect.h.inc"
#include "Dialect/Sm90/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Sm90/Types.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Sm90/Ops.h.inc"

namespace anytile::sm90 {

/// Attributes of the function that one thread runs.
constexpr StringLiteral kThreads = "sm90.threads", kSharedBytes = "sm90.shared",
                        kRegisters = "sm90.registers";

/// On a parameter of that function which is a pointer: the type it points to.
constexpr StringLiteral kPointee = "sm90.pointee";

/// The declaration of a ring, or of the ring that a slot belongs to. Null if
/// the value has come through control flow, which the verifiers refuse.
RingOp ringOf(Value ringOrSlot);

/// What a product sums elements of this type in. Null if it does not take them.
Type sumTypeFor(Type operand);

} // namespace anytile::sm90
