#include "Target/Cpu/Pairs.h"

#include "Target/Cpu/Plan.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {

/// Pairing the right operand is a cost that the rows of the left one share.
constexpr int64_t kLeastRows = 8;
constexpr unsigned kPairsInVector = kVectorBytes / 4;
/// The bits of 2^-56. From there up, a bf16 is a multiple of 2^-63, and so any
/// sum of products is a multiple of 2^-126, the least normal f32.
constexpr int64_t kLeastSafeBits = (127 - 56) << 7;

bool takesPairs(tt::DotOp op, const Machine &machine) {
  ArrayRef<int64_t> left = shapeOf(op.getA()).take_back(2);
  return machine.multipliesPairs && elementOf(op.getA()).isBF16() &&
         elementOf(op.getB()).isBF16() && elementOf(op.getType()).isF32() &&
         left[0] >= kLeastRows && left[1] % 2 == 0;
}

bool turnsPairs(tt::TransOp op) {
  ArrayRef<int32_t> order = op.getOrder();
  return op->hasOneUse() && isa<tt::DotOp>(*op->user_begin()) &&
         op->use_begin()->getOperandNumber() == 1 &&
         elementOf(op.getType()).isBF16() && turnsData(op) &&
         std::cmp_equal(order[order.size() - 2], order.size() - 1);
}

llvm::Value *addPairs(CodeBuilder &b, llvm::Value *sum, llvm::Value *left,
                      llvm::Value *right) {
  llvm::Type *halves = b.vectorOf(b.getBFloatTy(), 2 * kPairsInVector);
  return b.CreateIntrinsic(
      llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512,
      {sum, b.CreateBitCast(right, halves), b.CreateBitCast(left, halves)});
}

llvm::Value *halfOfPairs(CodeBuilder &b, llvm::Value *pairs, bool isSecond) {
  return b.reinterpret(isSecond ? b.CreateAnd(pairs, 0xffff0000)
                                : b.CreateShl(pairs, 16),
                       b.getFloatTy());
}

SmallestFactor::SmallestFactor(CodeBuilder &b)
    : b(b), least(b.variable(b.vectorOf(b.getInt16Ty(), 2 * kPairsInVector))) {
  b.CreateStore(llvm::Constant::getAllOnesValue(least->getAllocatedType()),
                least);
}

/// Doubling drops the sign, and taking 1 away sends 0 to the top.
static llvm::Value *rankOfSize(CodeBuilder &b, llvm::Value *bits) {
  return b.CreateSub(b.CreateShl(bits, 1), b.integer(bits, 1));
}

void SmallestFactor::see(llvm::Value *pairs) {
  int64_t width = widthOf(pairs);
  for (int64_t first = 0; first < width; first += kPairsInVector) {
    llvm::Value *group =
        b.shuffle(pairs, nullptr, kPairsInVector, [&](int64_t lane) {
          return std::min(first + lane, width - 1);
        });
    llvm::Value *ranks =
        rankOfSize(b, b.CreateBitCast(group, least->getAllocatedType()));
    b.CreateStore(
        b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, b.get(least), ranks),
        least);
  }
}

llvm::Value *SmallestFactor::isSafe() {
  llvm::Value *ranks = b.get(least);
  return b.CreateAndReduce(
      b.CreateICmpUGE(ranks, rankOfSize(b, b.integer(ranks, kLeastSafeBits))));
}

} // namespace anytile::cpu
