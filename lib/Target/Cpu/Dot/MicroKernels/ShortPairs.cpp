// `pmaddwd`, for int8 on an x86 without VNNI: two products of int16 in each
// lane. Its sibling for bytes would be faster, but saturates.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {
namespace {

struct ShortPairs : LaneKernel {
  ShortPairs() : LaneKernel({.name = "pmaddwd", .group = 2, .wordBytes = 4}) {}

  llvm::Value *pack(CodeBuilder &b, llvm::Value *factors,
                    bool isRight) const override {
    return b.CreateSExt(factors, factors->getType()->getWithNewBitWidth(16));
  }

  llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                           llvm::Value *right) const override {
    llvm::Intrinsic::ID products = llvm::Intrinsic::x86_sse2_pmadd_wd;
    if (b.machine.vectorBytes == 32)
      products = llvm::Intrinsic::x86_avx2_pmadd_wd;
    if (b.machine.vectorBytes == 64)
      products = llvm::Intrinsic::x86_avx512_pmaddw_d_512;
    return b.CreateAdd(sum, b.instruction(products, {left, right}));
  }
};

} // namespace

const MicroKernel &shortPairsKernel() {
  static const ShortPairs kernel;
  return kernel;
}

} // namespace anytile::cpu
