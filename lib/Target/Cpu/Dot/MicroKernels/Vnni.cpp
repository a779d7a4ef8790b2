// VNNI's `vpdpbusd`: four products of bytes in each lane. One factor of each
// must be unsigned, so the right operand is packed with 128 added.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {
namespace {

struct Vnni : LaneKernel {
  Vnni()
      : LaneKernel(
            {.name = "vnni", .group = 4, .wordBytes = 4, .isBiased = true}) {}

  llvm::Value *pack(CodeBuilder &b, llvm::Value *factors,
                    bool isRight) const override {
    return isRight ? b.CreateXor(factors, 0x80) : factors;
  }

  llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                           llvm::Value *right) const override {
    return b.instruction(b.machine.hasAvx512
                             ? llvm::Intrinsic::x86_avx512_vpdpbusd_512
                             : llvm::Intrinsic::x86_avx512_vpdpbusd_256,
                         {sum, right, left});
  }
};

} // namespace

const MicroKernel &vnniKernel() {
  static const Vnni kernel;
  return kernel;
}

} // namespace anytile::cpu
