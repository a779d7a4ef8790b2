// Packs the operands of a dot into words, which also runs any ops that are
// fused into them.

#include "Target/Cpu/Dot/DotEmitter.h"

#include "llvm/IR/IntrinsicsX86.h"

namespace anytile::cpu {

Type DotEmitter::wordType() const {
  Type sum = elementOf(op->getResult(0));
  return kernel.wordBytes
             ? IntegerType::get(sum.getContext(), 8 * kernel.wordBytes)
             : sum;
}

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

/// A table of bf16 has halves of 16 bytes, which a shuffle of bytes can read.
/// On a Zen 3, that is faster than a shuffle of floats.
static llvm::Value *lookUpBf16(CodeBuilder &b, llvm::Value *table,
                               llvm::Value *index) {
  constexpr int64_t kHalf = kDigits / 2;
  llvm::Type *words = index->getType(), *bytes = b.vectorOf(b.getInt8Ty(), 32);
  llvm::Value *entries =
      b.CreateBitCast(table, b.vectorOf(b.getInt16Ty(), 2 * kDigits));
  // The upper two bytes of each word are both twice the digit.
  llvm::Value *doubled = b.CreateMul(b.CreateAnd(index, kDigits - 1),
                                     llvm::ConstantInt::get(words, 0x02020000));
  auto lookUpFrom = [&](int64_t first, uint32_t bias) {
    llvm::Value *half = b.shuffle(entries, entries, kDigits, [&](int64_t lane) {
      return 2 * (first + lane % kHalf) + 1;
    });
    llvm::Value *places = b.CreateAdd(
        b.CreateBitCast(doubled, bytes),
        b.CreateBitCast(llvm::ConstantInt::get(words, bias), bytes));
    return b.instruction(llvm::Intrinsic::x86_avx2_pshuf_b, {half, places});
  };
  // A place with its top bit set gives zero. The biases set it in the lower two
  // bytes, and for a digit of the other half.
  return b.CreateBitCast(
      b.CreateOr(lookUpFrom(0, 0x71708080), lookUpFrom(kHalf, 0xF1F08080)),
      b.vectorOf(b.getFloatTy(), kHalf));
}

llvm::Value *DotEmitter::lookUpDigits(const Lanes &lanes) {
  const Digits &digits = layout.digits;
  llvm::Value *all = b.ramp(b.getIntNTy(4), kDigits);
  e.substitutes[digits.tile] = b.CreateIntCast(
      all, b.typeOf(digits.tile.getType(), kDigits), digits.isSigned);
  // Nothing else changes along K, so LLVM moves this out of the loop.
  Lanes entries = lanes.with(lanes.axis, b.index(0));
  entries.width = kDigits;
  llvm::Value *table = e.evaluate(op.getB(), entries);
  e.substitutes.clear();
  Lanes source = lanes;
  if (digits.isTurned) {
    std::swap(source.at[0], source.at[1]);
    source.axis = 1;
  }
  llvm::Value *index = b.CreateZExtOrTrunc(
      e.evaluate(digits.index, source), b.vectorOf(b.getInt32Ty(), plan.lanes));
  if (plan.lanes < kDigits) {
    auto widening = op.getB().getDefiningOp<arith::ExtFOp>();
    return widening && elementOf(widening.getIn()).isBF16()
               ? lookUpBf16(b, table, index)
               : lookUpInHalves(b, table, index);
  }
  return b.instruction(llvm::Intrinsic::x86_avx512_permvar_sf_512,
                       {table, index});
}

llvm::Value *DotEmitter::wordsAlongDepth(bool isRight, Lanes first,
                                         int64_t count) {
  Value operand = isRight ? op.getB() : op.getA();
  first.width = count;
  if (plan.stride > 1) {
    llvm::Value *&k = first.at[first.axis];
    llvm::Value *inSpan = b.CreateURem(k, b.index(plan.stride * plan.lanes));
    k = b.CreateAdd(b.CreateSub(k, inSpan),
                    b.CreateUDiv(inSpan, b.index(plan.lanes)));
    first.step = plan.stride;
  }
  llvm::Value *factors = isRight && layout.digits.tile && count == plan.lanes
                             ? lookUpDigits(first)
                             : e.evaluate(operand, first);
  // The padding's products are then -0, which changes no sum.
  llvm::Value *fill = nullptr;
  if (unsigned bits = bitsOf(operand.getType());
      !isRight && isa<FloatType>(elementOf(operand)))
    fill = b.CreateBitCast(b.getInt(APInt::getSignMask(bits)),
                           b.typeOf(operand.getType()));
  factors = padded(factors, plan.lanes * kernel.group, fill);
  return b.CreateBitCast(kernel.pack(b, factors, isRight),
                         b.typeOf(wordType(), plan.lanes));
}

llvm::Value *DotEmitter::wordsAcross(llvm::Value *word, llvm::Value *column,
                                     int64_t count) {
  llvm::Type *type = b.typeOf(wordType(), count);
  llvm::Value *words = nullptr;
  for (int64_t place : llvm::seq(kernel.group)) {
    llvm::Value *k = b.step(b.index(place), word, b.index(kernel.group));
    llvm::Value *exists = plan.words * kernel.group == depth
                              ? b.getTrue()
                              : b.CreateICmpSLT(k, b.index(depth));
    llvm::Value *factors = e.evaluate(
        op.getB(),
        across(b.CreateSelect(exists, k, b.index(0)), column).narrowed(count));
    factors = b.CreateSelect(exists, factors,
                             llvm::Constant::getNullValue(factors->getType()));
    factors = kernel.pack(b, factors, /*isRight=*/true);
    unsigned bits = factors->getType()->getScalarSizeInBits();
    factors = b.CreateZExtOrBitCast(factors, type);
    words =
        words ? b.CreateOr(words, b.CreateShl(factors, place * bits)) : factors;
  }
  return padded(words, plan.lanes);
}

Buffer DotEmitter::packedLeftAt(llvm::Value *base) {
  return {
      base, {b.index(plan.leftPitch()), b.index(plan.wordBytes)}, wordType()};
}

llvm::Value *DotEmitter::packLeft(const Buffer &packed, llvm::Value *top,
                                  llvm::Value *count) {
  std::optional<SmallestFactor> smallest;
  if (kernel.flushesSubnormals)
    smallest.emplace(b);
  auto packRow = [&](llvm::Value *round, llvm::Value *row) {
    auto packVector = [&](llvm::Value *k, int64_t elements) {
      llvm::Value *words = wordsAlongDepth(
          /*isRight=*/false, across(b.CreateAdd(top, row), k), elements);
      if (smallest)
        smallest->see(words);
      llvm::Value *word = b.CreateExactUDiv(k, b.index(kernel.group));
      int64_t width =
          std::min(plan.lanes, plan.words - constantOf(word).value_or(0));
      e.write(
          packed,
          Lanes{{row, b.step(word, round, b.index(plan.words))}, 1}.narrowed(
              width),
          b.extract(words, 0, width));
    };
    forEachPiece(depth, plan.lanes * kernel.group, packVector);
  };
  b.loop(b.index(0), rounds, 1, [&](llvm::Value *round) {
    replay(layout.left, round, [&] {
      b.loop(b.index(0), count, 1,
             [&](llvm::Value *row) { packRow(round, row); });
    });
  });
  if (kernel.isBiased)
    correctBias(packed, count);
  return smallest ? smallest->exponent() : nullptr;
}

/// The last word of a packed row.
static Lanes placeOfCorrection(CodeBuilder &b, const DotPlan &plan,
                               llvm::Value *row) {
  return {{row, b.index(plan.leftPitch() / plan.wordBytes - 1)}};
}

void DotEmitter::correctBias(const Buffer &packed, llvm::Value *count) {
  llvm::Value *zeros = llvm::Constant::getNullValue(
      b.typeOf(op.getB().getType(), plan.lanes * kernel.group));
  llvm::Value *bias = b.CreateBitCast(kernel.pack(b, zeros, /*isRight=*/true),
                                      b.typeOf(wordType(), plan.lanes));
  llvm::AllocaInst *sum = b.variable(emptySum()->getType());
  b.loop(b.index(0), count, 1, [&](llvm::Value *row) {
    b.CreateStore(emptySum(), sum);
    e.forEachVector({{row, nullptr}, 1}, b.index(0),
                    b.CreateMul(rounds, b.index(plan.words)), plan.lanes,
                    [&](const Lanes &lanes) {
                      llvm::Value *words =
                          padded(e.read(packed, lanes), plan.lanes);
                      b.CreateStore(kernel.asLaneKernel()->addProducts(
                                        b, b.get(sum), words, bias),
                                    sum);
                    });
    e.write(packed, placeOfCorrection(b, plan, row),
            b.CreateNeg(b.CreateAddReduce(b.get(sum))));
  });
}

llvm::Value *DotEmitter::correctionOf(const Buffer &packed, llvm::Value *row) {
  return e.read(packed, placeOfCorrection(b, plan, row));
}

llvm::Value *DotEmitter::inPackedRight(llvm::Value *word, llvm::Value *column) {
  llvm::Value *width = b.index(plan.blockColumns);
  llvm::Value *panel = b.step(
      b.CreatePtrAdd(slot, b.index(layout.slotHeaderBytes())),
      b.CreateUDiv(column, width), b.index(plan.rightBytes() / plan.panels));
  return b.step(
      b.step(panel, b.CreateURem(column, width), b.index(plan.wordBytes)), word,
      b.index(plan.rightPitch()));
}

void DotEmitter::packTurned(llvm::Value *vector, SmallestFactor *smallest) {
  llvm::Value *first = b.CreateMul(vector, b.index(plan.lanes));
  auto packSquare = [&](llvm::Value *round, llvm::Value *k, int64_t elements) {
    SmallVector<llvm::Value *> square;
    for (int64_t lane : llvm::seq(plan.lanes)) {
      llvm::Value *column = b.CreateAdd(first, b.index(lane));
      // Lanes past the last column repeat it, and their sums are dropped.
      if (columns % plan.lanes != 0)
        column = b.min(column, b.index(columns - 1));
      square.push_back(
          wordsAlongDepth(/*isRight=*/true, down(k, column), elements));
      if (smallest)
        smallest->see(square.back());
    }
    square = b.transposeSquare(square);
    llvm::Value *word = b.CreateExactUDiv(k, b.index(kernel.group));
    square.truncate(
        std::min(plan.lanes, plan.words - constantOf(word).value_or(0)));
    llvm::Value *to =
        inPackedRight(b.step(word, round, b.index(plan.words)), first);
    for (auto [row, words] : llvm::enumerate(square))
      e.store(b.step(to, b.getInt64(row), b.index(plan.rightPitch())), words);
  };
  b.loop(b.index(0), rounds, 1, [&](llvm::Value *round) {
    replay(layout.right, round, [&] {
      forEachPiece(depth, plan.lanes * kernel.group,
                   [&](llvm::Value *k, int64_t elements) {
                     packSquare(round, k, elements);
                   });
    });
  });
}

void DotEmitter::packStraight(llvm::Value *round, SmallestFactor *smallest) {
  auto packPanel = [&](llvm::Value *word, llvm::Value *first, int64_t width) {
    llvm::Value *to =
        inPackedRight(b.step(word, round, b.index(plan.words)), first);
    for (int64_t column = 0; column < width; column += plan.lanes) {
      llvm::Value *words =
          wordsAcross(word, b.CreateAdd(first, b.index(column)),
                      std::min(plan.lanes, width - column));
      if (smallest)
        smallest->see(words);
      e.store(b.CreatePtrAdd(to, b.index(column * plan.wordBytes)), words);
    }
  };
  replay(layout.right, round, [&] {
    b.loop(b.index(0), b.index(plan.words), 1, [&](llvm::Value *word) {
      forEachPiece(columns, plan.blockColumns,
                   [&](llvm::Value *first, int64_t width) {
                     packPanel(word, first, width);
                   });
    });
  });
}

llvm::Value *DotEmitter::countRightParts() {
  return layout.right.isTurned
             ? b.index(llvm::divideCeilSigned(columns, plan.lanes))
             : rounds;
}

llvm::Value *DotEmitter::packRight(llvm::Value *first, llvm::Value *end) {
  std::unique_ptr<SmallestFactor> smallest;
  if (kernel.flushesSubnormals)
    smallest = std::make_unique<SmallestFactor>(b);
  b.loop(first, end, 1, [&](llvm::Value *part) {
    if (layout.right.isTurned)
      packTurned(part, smallest.get());
    else
      packStraight(part, smallest.get());
  });
  return smallest ? smallest->exponent() : nullptr;
}

} // namespace anytile::cpu
