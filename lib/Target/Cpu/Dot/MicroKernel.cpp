#include "Target/Cpu/Dot/MicroKernel.h"

namespace anytile::cpu {

constexpr int64_t kMaxBlockRows = 12;
/// A smaller dot would leave most of an AMX tile empty.
constexpr int64_t kLeastTileDepth = 16, kLeastTileColumns = 8;

llvm::Value *Step::leftWord(CodeBuilder &b, int64_t row) const {
  return b.CreateAlignedLoad(
      word, b.CreatePtrAdd(left, b.index(row * leftPitch)), llvm::Align());
}

int64_t LaneKernel::maxVectors(const Machine &machine) const {
  return machine.vectorRegisters / 8;
}

/// With 32 registers and 4 vectors in a row, 4 hold the right operand and 1 a
/// word of the left. That leaves 27 for sums, so a block has 6 rows.
int64_t LaneKernel::maxRows(const Machine &machine, int64_t vectors) const {
  return std::min(kMaxBlockRows, (machine.vectorRegisters - 1) / vectors - 1);
}

void LaneKernel::multiply(CodeBuilder &b, RegisterBlock block, const Step &step,
                          Sums &sums) const {
  auto right = llvm::map_to_vector(llvm::seq(block.vectors), step.rightWords);
  for (int64_t row : llvm::seq(block.rows)) {
    llvm::Value *left = b.splat(step.leftWord(b, row), widthOf(right[0]));
    for (auto [vector, words] : llvm::enumerate(right)) {
      llvm::Value *&sum = sums[row * block.vectors + vector];
      sum = addProducts(b, sum, left, words);
    }
  }
}

static const MicroKernel *forBf16(const Machine &machine, bool fillsTiles) {
  if (fillsTiles && machine.has("amx-bf16"))
    return &amxKernel(/*isFloat=*/true);
  if (machine.hasAvx512 && machine.has("avx512bf16"))
    return &bf16PairsKernel();
  return machine.has("bf16") ? &armMatrixKernel(/*isFloat=*/true) : nullptr;
}

static const MicroKernel *forInt8(const Machine &machine, bool hasManyRows,
                                  bool fillsTiles) {
  if (hasManyRows && fillsTiles && machine.has("amx-int8"))
    return &amxKernel(/*isFloat=*/false);
  if (machine.has(machine.hasAvx512 ? "avx512vnni" : "avxvnni"))
    return &vnniKernel();
  if (machine.has(machine.vectorBytes > 16 ? "avx2" : "sse2"))
    return &shortPairsKernel();
  if (hasManyRows && machine.has("i8mm"))
    return &armMatrixKernel(/*isFloat=*/false);
  return machine.has("dotprod") ? &armDotKernel() : nullptr;
}

const MicroKernel *chooseMicroKernel(tt::DotOp op, const Machine &machine) {
  Type factor = elementOf(op.getA()), sum = elementOf(op.getType());
  if (elementOf(op.getB()) != factor)
    return nullptr;
  if (factor == sum && bitsOf(sum) >= 32)
    return &multiplyAddKernel();
  ArrayRef<int64_t> result = shapeOf(op.getType()).take_back(2);
  bool hasManyRows = result[0] > kFewRows,
       fillsTiles = machine.hasAvx512 && result[1] >= kLeastTileColumns &&
                    shapeOf(op.getA()).back() >= kLeastTileDepth;
  if (factor.isBF16() && sum.isF32() && hasManyRows)
    return forBf16(machine, fillsTiles);
  if (factor.isInteger(8) && sum.isInteger(32))
    return forInt8(machine, hasManyRows, fillsTiles);
  return nullptr;
}

} // namespace anytile::cpu
