// AVX-512's `vdpbf16ps`: two products of bf16 in each lane.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {
namespace {

struct Bf16Pairs : LaneKernel {
  Bf16Pairs()
      : LaneKernel({.name = "avx512-bf16",
                    .group = 2,
                    .wordBytes = 4,
                    .flushesSubnormals = true}) {}

  llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                           llvm::Value *right) const override {
    return b.instruction(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512,
                         {sum, right, left});
  }
};

} // namespace

const MicroKernel &bf16PairsKernel() {
  static const Bf16Pairs kernel;
  return kernel;
}

} // namespace anytile::cpu
