// Arm's `sdot`: four products of int8 in each lane.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsAArch64.h"

namespace anytile::cpu {
namespace {

struct ArmDot : LaneKernel {
  ArmDot() : LaneKernel({.name = "sdot", .group = 4, .wordBytes = 4}) {}

  llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                           llvm::Value *right) const override {
    return b.instruction(llvm::Intrinsic::aarch64_neon_sdot, {sum, right, left},
                         {sum->getType(), b.vectorOf(b.getInt8Ty(), 16)});
  }
};

} // namespace

const MicroKernel &armDotKernel() {
  static const ArmDot kernel;
  return kernel;
}

} // namespace anytile::cpu
