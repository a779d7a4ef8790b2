// Code for lanewise ops, on scalars or on vectors of any width. None of it can
// trap, whatever its operands hold.

#pragma once

#include "Target/Cpu/CodeBuilder.h"

namespace anytile::cpu {

/// Null if the CPU does not support the op. With `contract`, a product and a
/// sum may round once.
Code emitLanewise(CodeBuilder &b, Operation *op, ArrayRef<Code> in,
                  bool contract);

// Floats.cpp

/// Lanes of a float type as f32, or as f64 if that is what they are.
Code widenFloat(CodeBuilder &b, Code lanes, Type from);
/// Lanes of f32 or f64 as any float type, rounded once. 8-bit types saturate.
Code narrowFloat(CodeBuilder &b, Code lanes, Type to, bool towardZero = false);

// VectorMath.cpp

/// A function of libdevice, such as `__nv_expf`, whose signature is known to
/// match.
Code emitLibdevice(CodeBuilder &b, StringRef symbol, llvm::Type *result,
                   ArrayRef<Code> in);
/// The smaller or larger of two floats, with -0 below +0, passing over a NaN.
Code emitExtreme(CodeBuilder &b, Code x, Code y, bool larger);

} // namespace anytile::cpu
