// Multiplies a few rows by a right operand whose neighbours lie along K, such
// as weights that are stored by rows.
//
// The lanes of a vector run along K too, so the weights are read once, in the
// order of memory, and never packed. The lanes of each sum are added up last.

#include "Target/Cpu/Dot/DotEmitter.h"

namespace anytile::cpu {

/// How far ahead of the products memory is asked for, over all of its streams.
constexpr int64_t kBytesAhead = 4096;
constexpr int64_t kMaxFetchedLines = 64;
/// Fewer sums than this would each wait for their last product.
constexpr int64_t kLeastChains = 4;

void DotEmitter::fetchColumns(llvm::Value *round, llvm::Value *column,
                              int64_t width) {
  Value matrix = layout.right.matrix;
  if (!matrix || rankOf(op) != 2 || shapeOf(matrix)[0] != columns)
    return;
  int64_t bytes = bytesOfTile(matrix) / columns,
          lines = llvm::divideCeilSigned(bytes, kLineBytes),
          ahead = llvm::divideCeilSigned(kBytesAhead, width * bytes);
  if (width * lines > kMaxFetchedLines)
    return;
  Buffer source = plan.isDeferred() ? Buffer() : e.bufferOf(matrix);
  llvm::Value *panels = b.index(ahead);
  if (plan.isDeferred()) {
    // After the last round come the first rounds of the next columns.
    llvm::Value *later = b.CreateAdd(round, b.index(ahead)),
                *wraps = b.CreateICmpSGE(later, rounds);
    later = b.CreateSelect(wraps, b.CreateSub(later, rounds), later);
    source = recordedBuffer(layout.right, matrix,
                            b.min(later, b.CreateSub(rounds, b.index(1))));
    panels = b.CreateZExt(wraps, b.getInt64Ty());
  }
  llvm::Value *first =
      b.step(source.base, b.step(column, panels, b.index(plan.blockColumns)),
             source.strides[0]);
  for (int64_t line : llvm::seq(lines))
    for (int64_t row : llvm::seq(width))
      e.prefetch(b.CreatePtrAdd(b.step(first, b.index(row), source.strides[0]),
                                b.index(line * kLineBytes)),
                 /*isNear=*/true);
}

/// A vector with one lane for each of `sums`, which holds the total of its
/// lanes. Each level adds neighbours, and so halves the lanes that each sum
/// takes.
static llvm::Value *
totalOfEach(CodeBuilder &b, Sums sums,
            function_ref<llvm::Value *(llvm::Value *, llvm::Value *)> add) {
  unsigned width = widthOf(sums[0]);
  for (unsigned level = 1; level < width; level *= 2) {
    Sums halved;
    for (size_t index = 0; index < sums.size(); index += 2) {
      llvm::Value *next = sums[std::min(index + 1, sums.size() - 1)];
      auto alternate = [&](int64_t first) {
        return b.shuffle(sums[index], next, width,
                         [&](int64_t lane) { return first + 2 * lane; });
      };
      halved.push_back(add(alternate(0), alternate(1)));
    }
    sums = halved;
  }
  return b.concatenate(sums);
}

/// A step takes one vector of each row and each column. There may be several
/// sets of sums, and the steps add to them in turn.
Sums DotEmitter::sumRound(const RowsAndColumns &block, llvm::Value *round,
                          Sums sums) {
  Buffer left = packedLeftAt(inScratch(layout.packedLeft));
  int64_t step = plan.lanes * kernel.group, rest = depth % step;
  int64_t steps = plan.stepsInTurn(depth), taken = 0;
  auto rightLanes = [&](llvm::Value *k, int64_t at) {
    return down(k, b.CreateAdd(block.column, b.index(at)));
  };
  auto addStep = [&](llvm::Value *k, ArrayRef<llvm::Value *> right, Sums &all) {
    llvm::Value *word = b.step(b.CreateExactUDiv(k, b.index(kernel.group)),
                               round, b.index(plan.words));
    int64_t first = taken++ * block.height * block.width % std::ssize(all);
    for (int64_t row : llvm::seq(block.height)) {
      Lanes lanes{{b.CreateAdd(block.top, b.index(row)), word}, 1};
      llvm::Value *factors = e.read(left, lanes.narrowed(plan.lanes));
      for (auto [at, words] : llvm::enumerate(right)) {
        llvm::Value *&sum = all[first + row * block.width + at];
        sum = kernel.asLaneKernel()->addProducts(b, sum, factors, words);
      }
    }
  };
  auto takeStep = [&](llvm::Value *k, int64_t elements, Sums &all) {
    auto right = llvm::map_to_vector(llvm::seq(block.width), [&](int64_t at) {
      return wordsAlongDepth(/*isRight=*/true, rightLanes(k, at), elements);
    });
    addStep(k, right, all);
  };
  // One lookup serves the steps that take the same digit of their bytes.
  auto takeLookedUpSteps = [&](llvm::Value *k, int64_t digit, Sums &all) {
    auto found = llvm::map_to_vector(llvm::seq(block.width), [&](int64_t at) {
      Lanes lanes = rightLanes(b.CreateAdd(k, b.index(digit)), at);
      lanes.step = plan.stride;
      return lookUpBytes(lanes);
    });
    for (int64_t vector : llvm::seq(kVectorsInLookup))
      addStep(b.CreateAdd(k, b.index((vector * plan.stride + digit) * step)),
              llvm::map_to_vector(
                  found, [&](const auto &vectors) { return vectors[vector]; }),
              all);
  };
  auto takeTurn = [&](llvm::Value *turn, Sums all) {
    llvm::Value *k = b.CreateMul(b.opaque(turn), b.index(steps * step));
    for (int64_t next : llvm::seq(plan.looksUpBytes ? plan.stride : steps)) {
      if (plan.looksUpBytes)
        takeLookedUpSteps(k, next, all);
      else
        takeStep(b.CreateAdd(k, b.index(next * step)), step, all);
    }
    return all;
  };
  fetchColumns(round, block.column, block.width);
  replay(layout.right, round, [&] {
    sums = b.loop(b.index(0), b.index(depth / step / steps), 1, sums, takeTurn);
    if (rest > 0)
      takeStep(b.index(depth - rest), rest, sums);
  });
  return sums;
}

void DotEmitter::multiplyRows(const RowsAndColumns &block) {
  auto [top, column, height, width] = block;
  Buffer left = packedLeftAt(inScratch(layout.packedLeft));
  auto rowAt = [&](int64_t row) { return b.CreateAdd(top, b.index(row)); };
  int64_t count = height * width,
          sets = std::clamp<int64_t>(kLeastChains / count, 1,
                                     plan.stepsInTurn(depth));
  Sums sums = b.loop(b.index(0), rounds, 1, Sums(sets * count, emptySum()),
                     [&](llvm::Value *round, const Sums &before) {
                       return sumRound(block, round, before);
                     });
  for (int64_t index : llvm::seq(count, sets * count))
    sums[index % count] = addSums(sums[index % count], sums[index]);
  sums.truncate(count);

  llvm::Value *totals = totalOfEach(
      b, sums, [&](llvm::Value *x, llvm::Value *y) { return addSums(x, y); });
  for (int64_t row : llvm::seq(height)) {
    Lanes lanes = across(rowAt(row), column).narrowed(width);
    llvm::Value *sum = addSums(b.extract(totals, row * width, width),
                               e.evaluate(op.getC(), lanes));
    if (kernel.isBiased)
      sum = addSums(sum, b.splat(correctionOf(left, rowAt(row)), width));
    e.write(e.ownBuffer(op), lanes, sum);
  }
}

void DotEmitter::multiplyPanels(llvm::Value *first, llvm::Value *end) {
  auto multiplyPanel = [&](llvm::Value *column, int64_t width) {
    for (const Fetch &fetch : fetches)
      e.fetchShare(fetch, b.CreateUDiv(column, b.index(plan.blockColumns)),
                   plan.panels);
    forEachPiece(rows, plan.blockRows, [&](llvm::Value *top, int64_t height) {
      multiplyRows({top, column, height, width});
    });
  };
  forEachPiece(columns, plan.blockColumns, first, end, multiplyPanel);
}

} // namespace anytile::cpu
