// Code for elementwise ops, on scalars or on vectors of any width. None of it
// can trap, whatever its operands hold.

#pragma once

#include "Target/Cpu/CodeBuilder.h"

namespace anytile::cpu {

/// Null if the CPU does not support the op. With `contract`, a product and a
/// sum may round once.
llvm::Value *emitElementwise(CodeBuilder &b, Operation *op,
                             ArrayRef<llvm::Value *> in, bool contract);

// Floats.cpp

/// Floats of any type as f32, or as f64 if that is what they are.
llvm::Value *widenFloat(CodeBuilder &b, llvm::Value *values, Type from);
/// Values of f32 or f64 as any float type, rounded once. 8-bit types saturate.
llvm::Value *narrowFloat(CodeBuilder &b, llvm::Value *values, Type to,
                         bool towardZero = false);
/// With `hasShortNans`, the lower half of any NaN is zero, which saves a test.
llvm::Value *roundToBf16(CodeBuilder &b, llvm::Value *single,
                         bool hasShortNans);
/// Integers as any float type, rounded once. See `countDigits`.
llvm::Value *integerToFloat(CodeBuilder &b, llvm::Value *values, Type to,
                            bool isSigned, unsigned digits);

// VectorMath.cpp

/// A function of libdevice, such as `__nv_expf`, whose signature is known to
/// match.
llvm::Value *emitLibdevice(CodeBuilder &b, StringRef symbol, llvm::Type *result,
                           ArrayRef<llvm::Value *> in);
/// The smaller or larger of two floats, with -0 below +0, passing over a NaN.
llvm::Value *emitExtreme(CodeBuilder &b, llvm::Value *x, llvm::Value *y,
                         bool larger);

} // namespace anytile::cpu
