// Dots of bf16 that take two steps of K in one instruction.
//
// A *pair* is an i32 that holds two neighbours along K. The instruction flushes
// subnormals, so it is used only while no factor is near enough to 0 to make
// one. Otherwise two f32 products stand in for it, in the same order.

#pragma once

#include "Target/Cpu/CodeBuilder.h"

namespace anytile::cpu {

/// Whether a dot is to stay in bf16. Any other is widened before it is emitted.
bool takesPairs(tt::DotOp op, const Machine &machine);
/// Whether a `trans` serves only as the right operand of such a dot. Its buffer
/// then holds pairs.
bool turnsPairs(tt::TransOp op);

/// `sum` plus both products of each pair, where nothing is subnormal.
llvm::Value *addPairs(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                      llvm::Value *right);
/// The first or the second of each pair, as f32.
llvm::Value *halfOfPairs(CodeBuilder &b, llvm::Value *pairs, bool isSecond);

/// Keeps the least size of the factors that it is shown, other than 0.
class SmallestFactor {
public:
  explicit SmallestFactor(CodeBuilder &b);

  void see(llvm::Value *pairs);
  /// Whether no sum of their products can be subnormal.
  llvm::Value *isSafe();

private:
  CodeBuilder &b;
  llvm::AllocaInst *least;
};

} // namespace anytile::cpu
