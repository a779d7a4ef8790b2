// Keeps a dot of bf16 exact where its instruction is not.
//
// Those instructions treat subnormal factors and sums as zero. Packing notes
// the smallest factors, and a row that could meet a subnormal is summed again
// in f32.

#include "Target/Cpu/Dot/DotEmitter.h"

namespace anytile::cpu {

/// A bf16 with the exponent field `e` is a multiple of 2^(e - 134). So if two
/// such fields come to this much, any sum of products is a multiple of 2^-126,
/// the least normal f32.
constexpr int64_t kLeastSafeExponents = 2 * 134 - 126;

SmallestFactor::SmallestFactor(CodeBuilder &b)
    : b(b),
      least(b.variable(b.vectorOf(b.getInt16Ty(), b.machine.vectorBytes / 2))) {
  b.CreateStore(llvm::Constant::getAllOnesValue(least->getAllocatedType()),
                least);
}

void SmallestFactor::see(llvm::Value *words) {
  llvm::Value *smallest = b.get(least);
  unsigned width = widthOf(smallest),
           count = words->getType()->getPrimitiveSizeInBits() / 16;
  llvm::Value *bits = b.CreateBitCast(words, b.vectorOf(b.getInt16Ty(), count));
  // Doubling drops the sign, and taking 1 away sends 0 to the top.
  llvm::Value *ranks = b.CreateSub(b.CreateShl(bits, 1), b.integer(bits, 1));
  for (unsigned first = 0; first < count; first += width)
    smallest = b.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin, smallest,
        b.shuffle(ranks, nullptr, width,
                  [&](int64_t lane) { return (first + lane) % count; }));
  b.CreateStore(smallest, least);
}

llvm::Value *SmallestFactor::exponent() {
  llvm::Value *rank =
      b.CreateZExt(b.CreateIntMinReduce(b.get(least)), b.getInt64Ty());
  return b.CreateLShr(b.CreateAdd(rank, b.index(1)), 8);
}

static llvm::Value *mayMeetSubnormal(CodeBuilder &b, llvm::Value *left,
                                     llvm::Value *right) {
  return b.CreateOr(
      b.CreateIsNull(b.min(left, right)),
      b.CreateICmpSLT(b.CreateAdd(left, right), b.index(kLeastSafeExponents)));
}

Sums DotEmitter::sumInSingles(const Place &place, llvm::Value *row,
                              int64_t vectors) {
  auto factorOf = [&](llvm::Value *words, int64_t index) {
    llvm::Value *bits = b.CreateTrunc(b.CreateLShr(words, 16 * index),
                                      b.vectorOf(b.getInt16Ty(), plan.lanes));
    return widenFloat(b, bits, elementOf(op.getA()));
  };
  const LaneKernel &singles = *multiplyAddKernel().asLaneKernel();
  auto addWord = [&](llvm::Value *word, Sums sums) {
    llvm::Value *left = b.splat(e.read(place.left, {{row, word}}), plan.lanes),
                *panel = inPackedRight(word, place.column);
    for (int64_t vector : llvm::seq(vectors)) {
      llvm::Value *right = e.load(
          b.CreatePtrAdd(panel, b.index(vector * plan.lanes * plan.wordBytes)),
          wordType(), plan.lanes);
      for (int64_t index : llvm::seq(kernel.group))
        sums[vector] = singles.addProducts(
            b, sums[vector], factorOf(left, index), factorOf(right, index));
    }
    return sums;
  };
  return b.loop(b.index(0), b.CreateMul(rounds, b.index(plan.words)), 1,
                Sums(vectors, emptySum()), addWord);
}

Sums DotEmitter::keepExact(const Place &place, llvm::Value *row,
                           const Sums &sums, const Sums &addends) {
  // A sum that starts from +0 cannot end as -0, which an addend of -0 would
  // show.
  llvm::Value *needsSign = b.getFalse();
  if (kernel.sumsInTiles)
    for (llvm::Value *addend : addends)
      needsSign = b.CreateOr(needsSign,
                             b.CreateOrReduce(b.CreateICmpEQ(
                                 b.reinterpret(addend, b.getInt32Ty()),
                                 b.reinterpret(emptySum(), b.getInt32Ty()))));
  auto unchanged = [&] { return sums; };
  auto lookAtRow = [&] {
    SmallestFactor smallest(b);
    e.forEachVector(
        {{row, nullptr}, 1}, b.index(0),
        b.CreateMul(rounds, b.index(plan.words)), plan.lanes,
        [&](const Lanes &lanes) { smallest.see(e.read(place.left, lanes)); });
    llvm::Value *isInDoubt =
        mayMeetSubnormal(b, smallest.exponent(), place.rightExponent);
    return b.choose(
        b.CreateOr(isInDoubt, needsSign),
        [&] { return sumInSingles(place, row, std::ssize(sums)); }, unchanged);
  };
  llvm::Value *isInDoubt =
      mayMeetSubnormal(b, place.leftExponent, place.rightExponent);
  return b.choose(b.CreateOr(isInDoubt, needsSign), lookAtRow, unchanged);
}

} // namespace anytile::cpu
