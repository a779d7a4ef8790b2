// Packs the operands of a dot into words, which also runs any ops that are
// fused into them.

#include "Target/Cpu/Dot/DotEmitter.h"

namespace anytile::cpu {

Type DotEmitter::wordType() const {
  Type sum = elementOf(op->getResult(0));
  return kernel.wordBytes
             ? IntegerType::get(sum.getContext(), 8 * kernel.wordBytes)
             : sum;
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
