// Looks up 4-bit weights in a table. See Digits.h.

#include "Target/Cpu/Dot/DotEmitter.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {

/// With AVX2, the table takes two registers, and bit 3 chooses between them.
static llvm::Value *lookUpInHalves(CodeBuilder &b, llvm::Value *table,
                                   llvm::Value *index) {
  constexpr int64_t kHalf = kDigits / 2;
  auto lookUpFrom = [&](int64_t first) {
    return b.instruction(llvm::Intrinsic::x86_avx2_permps,
                         {b.extract(table, first, kHalf), index});
  };
  return b.CreateSelect(b.CreateIsNeg(b.CreateShl(index, 28)),
                        lookUpFrom(kHalf), lookUpFrom(0));
}

llvm::Value *DotEmitter::tableOfDigits(const Lanes &lanes) {
  const Digits &digits = layout.digits;
  llvm::Value *all = b.ramp(b.getIntNTy(4), kDigits);
  e.substitutes[digits.tile] = b.CreateIntCast(
      all, b.typeOf(digits.tile.getType(), kDigits), digits.isSigned);
  // Nothing else changes along K, so LLVM moves this out of the loop.
  Lanes entries = lanes.with(lanes.axis, b.index(0));
  entries.width = kDigits;
  llvm::Value *table = e.evaluate(op.getB(), entries);
  e.substitutes.clear();
  return table;
}

llvm::Value *DotEmitter::indicesOfDigits(Lanes lanes, llvm::Type *type) {
  if (layout.digits.isTurned) {
    std::swap(lanes.at[0], lanes.at[1]);
    lanes.axis = 1;
  }
  return b.CreateZExtOrTrunc(e.evaluate(layout.digits.index, lanes),
                             b.vectorOf(type, lanes.width));
}

llvm::Value *DotEmitter::lookUpDigits(const Lanes &lanes) {
  llvm::Value *table = tableOfDigits(lanes),
              *index = indicesOfDigits(lanes, b.getInt32Ty());
  if (plan.lanes < kDigits)
    return lookUpInHalves(b, table, index);
  return b.instruction(llvm::Intrinsic::x86_avx512_permvar_sf_512,
                       {table, index});
}

/// A bf16 has two bytes, and a shuffle finds either of them for 32 digits.
/// Pairing those works within each half of a register, so the digits are first
/// put in the order that will come out right.
SmallVector<llvm::Value *> DotEmitter::lookUpBytes(Lanes lanes) {
  constexpr int64_t kBytes = 32, kHalf = kBytes / 2, kSingleBytes = 4;
  llvm::Value *table = b.CreateBitCast(
      tableOfDigits(lanes), b.vectorOf(b.getInt8Ty(), kDigits * kSingleBytes));
  lanes.width = kBytes;
  llvm::Value *digits =
      b.CreateAnd(indicesOfDigits(lanes, b.getInt8Ty()), kDigits - 1);
  digits = b.shuffle(digits, nullptr, kBytes, [&](int64_t place) {
    int64_t vector = place % kHalf / 8 * 2 + place % 2,
            lane = place / kHalf * 4 + place % 8 / 2;
    return vector * plan.lanes + lane;
  });
  auto lookUpByte = [&](int64_t byte) {
    llvm::Value *entries = b.shuffle(table, nullptr, kBytes, [&](int64_t at) {
      return at % kDigits * kSingleBytes + byte;
    });
    return b.instruction(llvm::Intrinsic::x86_avx2_pshuf_b, {entries, digits});
  };
  llvm::Value *low = lookUpByte(2), *high = lookUpByte(3);
  SmallVector<llvm::Value *> vectors;
  for (int64_t first : {int64_t{0}, kHalf / 2}) {
    llvm::Value *paired = b.shuffle(low, high, kBytes, [&](int64_t at) {
      return at % 2 * kBytes + at / kHalf * kHalf + first + at % kHalf / 2;
    });
    paired = b.CreateBitCast(paired, b.vectorOf(b.getInt32Ty(), plan.lanes));
    for (llvm::Value *word :
         {b.CreateShl(paired, 16), b.CreateAnd(paired, 0xFFFF0000)})
      vectors.push_back(b.reinterpret(word, b.getFloatTy()));
  }
  return vectors;
}

} // namespace anytile::cpu
