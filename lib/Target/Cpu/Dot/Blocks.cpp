// Multiplies a dot block by block. Each block of the left operand's rows is
// packed once, and then meets every panel of the right operand. Meanwhile the
// next block and the next chunk are fetched, a few lines at a time.

#include "Target/Cpu/Dot/DotEmitter.h"

#include <numeric>

namespace anytile::cpu {

constexpr int64_t kUnrolled = 4, kWordsBetweenFetches = 16;

namespace {

/// `whole` blocks of the planned size, then up to two of `last` rows.
struct RowBlocks {
  int64_t whole, others, last;

  RowBlocks(int64_t rows, const DotPlan &plan)
      : whole(rows / plan.blockRows), others(rows % plan.blockRows > 0 ? 1 : 0),
        last(rows % plan.blockRows) {
    // Too few sums cannot hide the latency of a product, so a short last block
    // shares out the one before it.
    if (plan.kernel->asLaneKernel() && last > 0 && 2 * last <= plan.blockRows &&
        (plan.blockRows + last) % 2 == 0) {
      --whole;
      ++others;
      last = (plan.blockRows + last) / 2;
    }
  }
};

} // namespace

int64_t DotEmitter::countBlocks() const {
  return llvm::divideCeilSigned(rows, plan.blockRows);
}

llvm::Value *DotEmitter::countLiveBlocks() {
  if (!e.plan.liveRows.contains(op))
    return b.index(countBlocks());
  llvm::Value *live = b.max(get(e.inArena(e.plan.liveRows.at(op))), b.index(1));
  llvm::Value *blocks = b.CreateAdd(
      b.CreateUDiv(b.CreateSub(live, b.index(1)), b.index(plan.blockRows)),
      b.index(1));
  return b.CreateSelect(
      b.CreateICmpSLE(blocks, b.index(RowBlocks(rows, plan).whole)), blocks,
      b.index(countBlocks()));
}

void DotEmitter::passOnAddend(llvm::Value *firstBlock) {
  if (constantOf(firstBlock) == countBlocks())
    return;
  llvm::Value *top = b.CreateMul(firstBlock, b.index(plan.blockRows));
  b.loop(top, b.index(rows), 1, [&](llvm::Value *row) {
    e.forEachVector(across(row, nullptr), b.index(0), b.index(columns),
                    plan.lanes, [&](const Lanes &lanes) {
                      e.write(e.ownBuffer(op), lanes,
                              e.evaluate(op.getC(), lanes));
                    });
  });
}

Lanes DotEmitter::resultLanes(const Place &place, llvm::Value *row,
                              int64_t vector) const {
  int64_t first = vector * plan.lanes;
  return across(b.CreateAdd(place.top, row),
                b.CreateAdd(place.column, b.index(first)))
      .narrowed(std::min(plan.lanes, place.columns - first));
}

Sums DotEmitter::sumSteps(const Place &place, RegisterBlock block,
                          const Sums &start) {
  int64_t unrolled = kernel.wordsInStep;
  if (unrolled == 1 && place.rows == plan.blockRows && rows > kFewRows)
    unrolled = std::gcd(plan.words, kUnrolled);
  // Few rows get through the right operand much faster.
  int64_t stretch = std::gcd(plan.words, rows > kFewRows || kernel.sumsInTiles
                                             ? kWordsBetweenFetches
                                             : kUnrolled);
  int64_t stretches = plan.rounds * plan.words / stretch;

  std::optional<Fetch> nextRows;
  if (plan.isDeferred() && layout.left.matrix && countBlocks() > 1) {
    nextRows =
        chunkFetch(layout.left.matrix, /*isAlongDepth=*/true, plan.blockRows);
    Buffer matrix = recordedBuffer(layout.left, layout.left.matrix, b.index(0));
    nextRows->pitch = matrix.strides[0];
    nextRows->base =
        b.step(matrix.base, b.CreateAdd(place.top, b.index(place.rows)),
               nextRows->pitch);
  }
  auto fetchSome = [&](llvm::Value *word) {
    int64_t inBlock = plan.panels * stretches;
    llvm::Value *share = b.step(b.CreateUDiv(word, b.index(stretch)),
                                place.panel, b.index(stretches));
    if (nextRows)
      e.fetchShare(*nextRows, share, inBlock);
    for (const Fetch &fetch : fetches)
      e.fetchShare(fetch, b.step(share, place.block, b.index(inBlock)),
                   countBlocks() * inBlock);
  };

  llvm::Value *panel =
      plan.packsRight ? inPackedRight(b.index(0), place.column) : nullptr;
  auto takeSteps = [&](llvm::Value *first, Sums sums) {
    llvm::Value *left = b.opaque(e.addressOf(place.left, {b.index(0), first})),
                *right = nullptr;
    if (panel)
      right = b.opaque(b.step(panel, first, b.index(plan.rightPitch())));
    for (int64_t word = 0; word < unrolled; word += kernel.wordsInStep) {
      auto rightWords = [&](int64_t vector) {
        int64_t column = vector * plan.lanes;
        if (!panel)
          return wordsAcross(b.CreateAdd(first, b.index(word)),
                             b.CreateAdd(place.column, b.index(column)),
                             std::min(plan.lanes, place.columns - column));
        int64_t offset = word * plan.rightPitch() + column * plan.wordBytes;
        return e.load(b.CreatePtrAdd(right, b.index(offset)), wordType(),
                      plan.lanes);
      };
      Step step{b.typeOf(wordType()),
                b.CreatePtrAdd(left, b.index(word * plan.wordBytes)),
                *constantOf(place.left.strides[0]),
                right,
                plan.rightPitch(),
                rightWords};
      kernel.multiply(b, block, step, sums);
    }
    return sums;
  };

  llvm::Value *words = b.CreateMul(rounds, b.index(plan.words));
  if (!nextRows && fetches.empty())
    return b.loop(b.index(0), words, unrolled, start, takeSteps);
  return b.loop(b.index(0), words, stretch, start,
                [&](llvm::Value *first, const Sums &sums) {
                  fetchSome(first);
                  return b.loop(b.index(0), b.index(stretch), unrolled, sums,
                                [&](llvm::Value *word, const Sums &inner) {
                                  return takeSteps(b.CreateAdd(first, word),
                                                   inner);
                                });
                });
}

/// An addend may be subnormal, so it joins the kernel's sums last.
void DotEmitter::addFromMemory(const Place &place, RegisterBlock block) {
  Type sumType = elementOf(op.getType());
  Buffer memory = e.bufferAt(block.memory,
                             {block.rows, block.vectors * plan.lanes}, sumType);
  b.loop(b.index(0), b.index(block.rows), 1, [&](llvm::Value *row) {
    Sums sums, addends;
    for (int64_t vector : llvm::seq(block.vectors)) {
      sums.push_back(e.read(
          memory,
          Lanes{{row, b.index(vector * plan.lanes)}, 1}.narrowed(plan.lanes)));
      addends.push_back(padded(
          e.evaluate(op.getC(), resultLanes(place, row, vector)), plan.lanes));
    }
    if (kernel.flushesSubnormals)
      sums = keepExact(place, row, sums, addends);
    for (int64_t vector : llvm::seq(block.vectors)) {
      Lanes lanes = resultLanes(place, row, vector);
      e.write(
          e.ownBuffer(op), lanes,
          b.extract(addSums(sums[vector], addends[vector]), 0, lanes.width));
    }
  });
}

void DotEmitter::multiplyBlock(const Place &place) {
  RegisterBlock block{place.rows,
                      llvm::divideCeilSigned(place.columns, plan.lanes)};
  if (kernel.flushesSubnormals || kernel.sumsInTiles)
    block.memory =
        b.stackRoom(plan.blockRows * block.vectors * b.machine.vectorBytes);
  int64_t count = kernel.sumsInTiles ? 0 : block.rows * block.vectors;
  auto rowOf = [&](int64_t index) { return b.index(index / block.vectors); };

  Sums sums(count, emptySum());
  for (int64_t index : llvm::seq(block.memory ? 0 : count)) {
    Lanes lanes = resultLanes(place, rowOf(index), index % block.vectors);
    sums[index] = padded(e.evaluate(op.getC(), lanes), plan.lanes);
    if (kernel.isBiased)
      sums[index] =
          addSums(sums[index],
                  b.splat(correctionOf(place.left, rowOf(index)), plan.lanes));
  }
  kernel.start(b, block, sums);
  sums = sumSteps(place, block, sums);
  kernel.finish(b, block, sums);
  for (int64_t index : llvm::seq(count)) {
    Lanes lanes = resultLanes(place, rowOf(index), index % block.vectors);
    if (block.memory)
      e.store(
          b.CreatePtrAdd(block.memory, b.index(index * b.machine.vectorBytes)),
          sums[index]);
    else
      e.write(e.ownBuffer(op), lanes, b.extract(sums[index], 0, lanes.width));
  }
  if (block.memory)
    addFromMemory(place, block);
}

void DotEmitter::multiplyBlocks(llvm::Value *first, llvm::Value *end,
                                llvm::Value *rightExponent) {
  RowBlocks blocks(rows, plan);
  Buffer left = packedLeftAt(
      plan.isDeferred() ? b.stackRoom(plan.blockRows * plan.leftPitch())
                        : inScratch(layout.packedLeft));
  auto multiplyPanels = [&](Place place) {
    forEachPiece(
        columns, plan.blockColumns, [&](llvm::Value *column, int64_t width) {
          place.column = column;
          place.columns = width;
          place.panel = b.CreateUDiv(column, b.index(plan.blockColumns));
          multiplyBlock(place);
        });
  };
  kernel.enter(b);
  b.loop(first, end, 1, [&](llvm::Value *block) {
    llvm::Value *whole = b.index(blocks.whole);
    llvm::Value *isWhole = blocks.others == 0 || blocks.whole == 0
                               ? b.getInt1(blocks.others == 0)
                               : b.CreateICmpSLT(block, whole);
    llvm::Value *top =
        b.CreateSelect(isWhole, b.CreateMul(block, b.index(plan.blockRows)),
                       b.step(b.index(blocks.whole * plan.blockRows),
                              b.CreateSub(block, whole), b.index(blocks.last)));
    Place place{.left = left,
                .top = top,
                .block = block,
                .rightExponent = rightExponent};
    if (plan.packsLeft) {
      place.leftExponent =
          packLeft(left, top,
                   b.CreateSelect(isWhole, b.index(plan.blockRows),
                                  b.index(blocks.last)));
    } else {
      Buffer own = e.ownBuffer(op.getA());
      place.left.base = e.addressOf(own, across(top, b.index(0)).at);
      place.left.strides[0] = own.strides[batch.axis - 1];
    }
    auto withRows = [&](int64_t count) {
      place.rows = count;
      multiplyPanels(place);
    };
    b.branch(
        isWhole, [&] { withRows(plan.blockRows); },
        [&] { withRows(blocks.last); });
  });
  kernel.leave(b);
}

} // namespace anytile::cpu
