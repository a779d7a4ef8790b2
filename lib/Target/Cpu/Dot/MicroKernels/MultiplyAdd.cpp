// One product in each lane, for floats and integers of 32 or 64 bits. Every
// processor has this.

#include "Target/Cpu/Dot/MicroKernel.h"

namespace anytile::cpu {
namespace {

struct MultiplyAdd : LaneKernel {
  MultiplyAdd() : LaneKernel({.name = "multiply-add"}) {}

  llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                           llvm::Value *right) const override {
    if (sum->getType()->isIntOrIntVectorTy())
      return b.CreateAdd(sum, b.CreateMul(left, right));
    return b.CreateIntrinsic(llvm::Intrinsic::fmuladd, sum->getType(),
                             {left, right, sum});
  }
};

} // namespace

const MicroKernel &multiplyAddKernel() {
  static const MultiplyAdd kernel;
  return kernel;
}

} // namespace anytile::cpu
