// Arm's `smmla` and `bfmmla`, which multiply two rows by two columns, with
// words of 8 bytes.
//
// A register holds a square of sums. So the two registers of two rows, `a0 a1
// a2 a3` and `b0 b1 b2 b3`, become `a0 a1 b0 b1` and `a2 a3 b2 b3` for the
// loop.

#include "Target/Cpu/Dot/MicroKernel.h"

#include "llvm/IR/IntrinsicsAArch64.h"

namespace anytile::cpu {
namespace {

struct ArmMatrix : MicroKernel {
  explicit ArmMatrix(bool isFloat)
      : MicroKernel({.name = isFloat ? "bfmmla" : "smmla",
                     .group = isFloat ? 4 : 8,
                     .wordBytes = 8,
                     .flushesSubnormals = isFloat}) {}

  /// That is 24 registers of sums, 6 of the right operand and 2 of the left.
  int64_t maxVectors(const Machine &) const override { return 3; }
  int64_t maxRows(const Machine &machine, int64_t vectors) const override {
    return std::min<int64_t>(8, (machine.vectorRegisters - 2 - 2 * vectors) /
                                    vectors / 2 * 2);
  }

  /// Goes from rows to squares, or back.
  static void regroup(CodeBuilder &b, RegisterBlock block, Sums &sums) {
    for (int64_t row = 0; row < block.rows; row += 2)
      for (int64_t vector : llvm::seq(block.vectors)) {
        llvm::Value *&upper = sums[row * block.vectors + vector],
                    *&lower = sums[(row + 1) * block.vectors + vector];
        llvm::Value *first = b.CreateShuffleVector(upper, lower, {0, 1, 4, 5});
        lower = b.CreateShuffleVector(upper, lower, {2, 3, 6, 7});
        upper = first;
      }
  }

  void start(CodeBuilder &b, RegisterBlock block, Sums &sums) const override {
    sums.resize(llvm::alignTo(block.rows, 2) * block.vectors,
                llvm::Constant::getNullValue(sums[0]->getType()));
    regroup(b, block, sums);
  }

  void multiply(CodeBuilder &b, RegisterBlock block, const Step &step,
                Sums &sums) const override {
    auto right = llvm::map_to_vector(llvm::seq(block.vectors), step.rightWords);
    for (int64_t row = 0; row < block.rows; row += 2) {
      llvm::Value *left =
          b.concatenate({step.leftWord(b, row),
                         step.leftWord(b, std::min(row + 1, block.rows - 1))});
      for (auto [vector, words] : llvm::enumerate(right))
        for (int64_t half : {0, 1}) {
          llvm::Value *&sum = sums[(row + half) * block.vectors + vector];
          sum = addSquare(b, sum, left, b.extract(words, 2 * half, 2));
        }
    }
  }

  void finish(CodeBuilder &b, RegisterBlock block, Sums &sums) const override {
    regroup(b, block, sums);
  }

  static llvm::Value *addSquare(CodeBuilder &b, llvm::Value *sum,
                                llvm::Value *rows, llvm::Value *columns) {
    if (sum->getType()->isFPOrFPVectorTy())
      return b.instruction(llvm::Intrinsic::aarch64_neon_bfmmla,
                           {sum, rows, columns});
    return b.instruction(llvm::Intrinsic::aarch64_neon_smmla,
                         {sum, rows, columns},
                         {sum->getType(), b.vectorOf(b.getInt8Ty(), 16)});
  }
};

} // namespace

const MicroKernel &armMatrixKernel(bool isFloat) {
  static const ArmMatrix floats(true), integers(false);
  return isFloat ? floats : integers;
}

} // namespace anytile::cpu
