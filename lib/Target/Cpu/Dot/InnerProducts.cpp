// Multiplies a few rows by a right operand whose neighbours lie along K, such
// as weights that are stored by rows.
//
// The lanes of a vector run along K too, so the weights are read once, in the
// order of memory, and never packed. The lanes of each sum are added up last.

#include "Target/Cpu/Dot/DotEmitter.h"

#include <numeric>

namespace anytile::cpu {

/// How far ahead of the products memory is asked for, over all of its streams.
constexpr int64_t kBytesAhead = 4096;
constexpr int64_t kMaxFetchedLines = 64, kUnrolledSteps = 2;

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

void DotEmitter::multiplyRows(llvm::Value *top, int64_t height,
                              llvm::Value *column, int64_t width) {
  Buffer left = packedLeftAt(inScratch(layout.packedLeft));
  auto rowAt = [&](int64_t row) { return b.CreateAdd(top, b.index(row)); };
  auto takeStep = [&](llvm::Value *round, llvm::Value *k, int64_t elements,
                      Sums sums) {
    auto right = llvm::map_to_vector(llvm::seq(width), [&](int64_t at) {
      return wordsAlongDepth(/*isRight=*/true,
                             down(k, b.CreateAdd(column, b.index(at))),
                             elements);
    });
    llvm::Value *word = b.step(b.CreateExactUDiv(k, b.index(kernel.group)),
                               round, b.index(plan.words));
    for (int64_t row : llvm::seq(height)) {
      llvm::Value *factors =
          e.read(left, Lanes{{rowAt(row), word}, 1}.narrowed(plan.lanes));
      for (auto [at, words] : llvm::enumerate(right))
        sums[row * width + at] = kernel.asLaneKernel()->addProducts(
            b, sums[row * width + at], factors, words);
    }
    return sums;
  };
  auto takeRound = [&](llvm::Value *round, Sums sums) {
    int64_t step = plan.lanes * kernel.group, rest = depth % step,
            unrolled =
                std::max(plan.stride, std::gcd(depth / step, kUnrolledSteps));
    fetchColumns(round, column, width);
    replay(layout.right, round, [&] {
      sums = b.loop(b.index(0), b.index(depth / step / unrolled), 1, sums,
                    [&](llvm::Value *turn, Sums inner) {
                      for (int64_t next : llvm::seq(unrolled))
                        inner = takeStep(round,
                                         b.step(b.index(next * step), turn,
                                                b.index(unrolled * step)),
                                         step, inner);
                      return inner;
                    });
      if (rest > 0)
        sums = takeStep(round, b.index(depth - rest), rest, sums);
    });
    return sums;
  };
  Sums sums = b.loop(b.index(0), rounds, 1, Sums(height * width, emptySum()),
                     takeRound);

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
      multiplyRows(top, height, column, width);
    });
  };
  forEachPiece(columns, plan.blockColumns, first, end, multiplyPanel);
}

} // namespace anytile::cpu
