// The register-blocked dot.
//
// The result is cut into panels a few vectors wide, and each panel into blocks
// of rows whose sums all stay in registers: 6 rows of 4 vectors with AVX-512.
// A panel of the right operand is packed, which runs any ops that are fused
// into it and frees it from the pitch that it had in memory. Each block packs a
// share of the next panel, and those of the first panel copy their rows of the
// left operand, so that the wait for memory passes while the products are being
// made.

#include "Target/Cpu/Emitter.h"

#include <numeric>

namespace anytile::cpu {

constexpr int64_t kMaxBlockRows = 12, kUnrolled = 4;
/// Addresses this far apart share a set of the first-level cache, of which a
/// panel may take so many ways.
constexpr int64_t kWayBytes = 4096, kMaxWays = 5;

static llvm::Value *addProduct(CodeBuilder &b, llvm::Value *sum,
                               llvm::Value *left, llvm::Value *right) {
  if (sum->getType()->isIntOrIntVectorTy())
    return b.CreateAdd(sum, b.CreateMul(left, right));
  if (left->getType()->isIntOrIntVectorTy())
    return addPairs(b, sum, left, right);
  return b.CreateIntrinsic(llvm::Intrinsic::fmuladd, sum->getType(),
                           {left, right, sum});
}

/// Computes `columns` columns of the result, for all rows, from `corner`. It is
/// one of a series of such panels, which begins at `first` and ends at `end`.
/// Given `smallest`, it multiplies pairs, and counts its depth in them.
void Emitter::emitPanel(tt::DotOp op, const Lanes &corner, int64_t columns,
                        int64_t first, int64_t end, ArrayRef<Fetch> fetches,
                        SmallestFactor *smallest) {
  Type elementType = elementOf(op.getType());
  unsigned columnAxis = corner.axis, rowAxis = columnAxis - 1,
           width = b.machine.vectorBytes / bytesOf(elementType);
  int64_t height = shapeOf(op.getType())[rowAxis], group = smallest ? 2 : 1,
          depth = shapeOf(op.getA()).back() / group;
  int64_t vectors = llvm::divideCeil(columns, width);
  int64_t blockRows = std::min(
      {height, kMaxBlockRows, (b.machine.vectorRegisters - 1) / vectors - 1});

  assert(blockRows > 0 && vectors <= kMaxPanelVectors &&
         "a panel fits the registers and its room in the arena");

  auto lanesAt = [&](llvm::Value *row, int64_t vector) {
    return corner.with(rowAxis, row)
        .with(columnAxis,
              b.CreateAdd(corner.at[columnAxis], b.index(vector * width)))
        .narrowed(std::min<int64_t>(width, columns - vector * width));
  };
  auto fullVector = [&](Value tile, const Lanes &lanes) {
    llvm::Value *values = smallest && tile == op.getB()
                              ? evaluatePairs(tile, lanes)
                              : evaluate(tile, lanes);
    llvm::Value *zero =
        llvm::Constant::getNullValue(values->getType()->getScalarType());
    return lanes.width == width
               ? values
               : b.shuffle(values, zero, width, [&](int64_t at) {
                   return std::min<int64_t>(at, lanes.width);
                 });
  };
  int64_t pitch = shapeOf(op.getType()).back() * bytesOf(elementType);
  bool isReady = !plan.isRecomputed(op.getB()) &&
                 !plan.borrowed.contains(op.getB()) && columns % width == 0 &&
                 depth * std::gcd(pitch, kWayBytes) <= kMaxWays * kWayBytes;
  bool packs = smallest || (height > blockRows && !isReady);
  auto asFactors = [&](const Buffer &buffer) {
    return smallest ? asPairs(buffer) : buffer;
  };
  llvm::Value *column = corner.at[columnAxis];
  // Two panels take turns.
  auto panelAt = [&](int64_t later) {
    llvm::Value *turn = b.CreateAnd(
        b.CreateAdd(b.CreateUDiv(column, b.index(columns)), b.index(later)), 1);
    return asFactors(
        bufferAt(b.step(inArena(plan.scratch.at(&op.getBMutable())), turn,
                        b.index(depth * vectors * b.machine.vectorBytes)),
                 {depth, vectors * width}, elementType));
  };
  Buffer panel = panelAt(0), nextPanel = panelAt(1);
  auto inPanel = [&](llvm::Value *k, int64_t vector) {
    return Lanes{{k, b.index(vector * width)}, 1, width};
  };
  auto pack = [&](llvm::Value *from, llvm::Value *to, bool isNext) {
    b.loop(from, to, 1, [&](llvm::Value *k) {
      for (int64_t vector : llvm::seq(vectors)) {
        Lanes lanes = lanesAt(k, vector);
        lanes.at[columnAxis] =
            b.CreateAdd(lanes.at[columnAxis], b.index(isNext * columns));
        llvm::Value *values = fullVector(op.getB(), lanes);
        write(isNext ? nextPanel : panel, inPanel(k, vector), values);
        if (smallest)
          smallest->see(values);
        llvm::Value *later =
            b.CreateAdd(k, b.index(2 * blockRows * depth / height));
        if (isNext && vector == 0 && plan.borrowed.contains(op.getB()))
          for (int64_t row : llvm::seq(group))
            prefetchLanes(bufferOf(op.getB()),
                          lanes.with(rowAxis, b.step(b.index(row), later,
                                                     b.index(group))),
                          /*isNear=*/true);
      }
    });
  };
  if (packs)
    b.branch(b.CreateICmpEQ(column, b.index(first)),
             [&] { pack(b.index(0), b.index(depth), false); });

  bool copies = plan.copiedByDot.contains(op.getA());
  Buffer left = asFactors(copies ? ownBuffer(op.getA()) : bufferOf(op.getA()));
  auto prepare = [&](llvm::Value *top, int64_t rows) {
    llvm::Value *bottom = b.CreateAdd(top, b.index(rows));
    auto take = [&](const Lanes &lanes) {
      Buffer source = asFactors(bufferOf(op.getA()));
      llvm::Value *values = read(source, lanes);
      if (smallest)
        smallest->see(values);
      if (!copies)
        return;
      write(left, lanes, values);
      prefetchLanes(source,
                    lanes.with(0, b.CreateAdd(lanes.at[0], b.index(rows))),
                    /*isNear=*/true);
    };
    if ((copies || smallest) && first == 0)
      b.branch(b.CreateIsNull(column), [&] {
        b.loop(top, bottom, 1, [&](llvm::Value *row) {
          forEachVector(corner.with(rowAxis, row), b.index(0), b.index(depth),
                        4 * width, take);
        });
      });
    auto share = [&](llvm::Value *row) {
      return b.CreateUDiv(b.CreateMul(row, b.index(depth)), b.index(height));
    };
    if (packs && end - first > columns)
      b.branch(b.CreateICmpSLT(column, b.index(end - columns)),
               [&] { pack(share(top), share(bottom), true); });
  };
  auto emitBlock = [&](llvm::Value *top, int64_t rows) {
    auto rowAt = [&](int64_t index) {
      return b.CreateAdd(top, b.index(index / vectors));
    };
    prepare(top, rows);
    auto addendAt = [&](int64_t index) {
      return fullVector(op.getC(), lanesAt(rowAt(index), index % vectors));
    };
    // An addend may be subnormal, so it joins a sum of pairs last.
    SmallVector<llvm::Value *> sums;
    for (int64_t index : llvm::seq(rows * vectors))
      sums.push_back(smallest ? llvm::ConstantFP::getNegativeZero(
                                    b.typeOf(elementType, width))
                              : addendAt(index));
    int64_t unrolled =
        rows == blockRows && packs ? std::gcd(depth, kUnrolled) : 1;
    int64_t rounds = depth / unrolled,
            blocks =
                std::max<int64_t>(1, height / blockRows) *
                std::max<int64_t>(1, shapeOf(op.getType()).back() / columns);
    SmallVector<Fetch> shares =
        fetchShare(fetches, blocks, unrolled > 1 ? rounds : 0);
    if (height * pitch > kMaxWays * kWayBytes)
      for (int64_t row : llvm::seq(rows, 2 * rows))
        prefetch(addressOf(ownBuffer(op), lanesAt(rowAt(row * vectors), 0).at),
                 /*isNear=*/true);
    auto multiply = [&](llvm::Value *from, int64_t k, const Buffer &factors,
                        const Buffer &packed, bool splits,
                        SmallVector<llvm::Value *> &next) {
      SmallVector<llvm::Value *> right;
      for (int64_t vector : llvm::seq(vectors))
        right.push_back(
            packs ? read(packed, inPanel(b.index(k), vector))
                  : fullVector(op.getB(),
                               lanesAt(b.CreateAdd(from, b.index(k)), vector)));
      for (int half : llvm::seq(splits ? 2 : 1)) {
        auto part = [&](llvm::Value *values) {
          return splits ? halfOfPairs(b, values, half == 0) : values;
        };
        llvm::Value *factor = nullptr;
        for (auto [index, sum] : llvm::enumerate(next)) {
          if (index % vectors == 0)
            factor = part(b.splat(
                read(factors, {{b.getInt64(index / vectors), b.index(k)}}),
                width));
          sum = addProduct(b, sum, factor, part(right[index % vectors]));
        }
      }
    };
    auto sumUp = [&](int64_t steps, bool splits) {
      return b.loop(
          b.index(0), b.index(depth), steps, sums,
          [&](llvm::Value *from, SmallVector<llvm::Value *> next) {
            Buffer factors{
                b.opaque(addressOf(
                    left, corner.with(rowAxis, top).with(columnAxis, from).at)),
                SmallVector<llvm::Value *>(ArrayRef(left.strides).take_back(2)),
                left.elementType},
                packed{b.opaque(addressOf(panel, inPanel(from, 0).at)),
                       panel.strides, panel.elementType};
            for (const Fetch &share : shares)
              fetchRound(share, b.CreateUDiv(from, b.index(steps)),
                         depth / steps);
            for (int64_t k : llvm::seq(steps))
              multiply(from, k, factors, packed, splits, next);
            return next;
          });
    };
    sums = b.choose(
        smallest ? smallest->isSafe() : b.getTrue(),
        [&] { return sumUp(unrolled, false); }, [&] { return sumUp(1, true); });
    for (int64_t index : llvm::seq(rows * vectors)) {
      Lanes lanes = lanesAt(rowAt(index), index % vectors);
      llvm::Value *sum =
          smallest ? b.CreateFAdd(sums[index], addendAt(index)) : sums[index];
      write(ownBuffer(op), lanes, b.extract(sum, 0, lanes.width));
    }
  };
  // Too few sums cannot hide the latency of a product, so a short last block
  // shares out the one before it.
  int64_t rest = height % blockRows, last = rest;
  if (rest > 0 && 2 * rest <= blockRows && (blockRows + rest) % 2 == 0) {
    rest += blockRows;
    last = rest / 2;
  }
  b.loop(b.index(0), b.index(height - rest), blockRows,
         [&](llvm::Value *top) { emitBlock(top, blockRows); });
  if (rest > 0)
    b.loop(b.index(height - rest), b.index(height), last,
           [&](llvm::Value *top) { emitBlock(top, last); });
}

void Emitter::emitDot(tt::DotOp op) {
  Shape batches(shapeOf(op.getType()));
  unsigned columnAxis = batches.size() - 1;
  int64_t width = b.machine.vectorBytes / bytesOf(op.getType()),
          columns = batches.back();
  int64_t vectors = llvm::divideCeil(columns, width),
          most = b.machine.vectorRegisters / 8;
  // Panels are of even size, and one vector is not left to make a panel alone.
  int64_t panels = vectors == most + 1 ? 1 : llvm::divideCeil(vectors, most);
  int64_t size =
              static_cast<int64_t>(llvm::divideCeil(vectors, panels)) * width,
          rest = columns % size;
  batches[columnAxis - 1] = 1;
  SmallVector<Fetch> fetches = planFetches(op);
  forEachLine(batches, columnAxis, [&](const Lanes &batch) {
    std::unique_ptr<SmallestFactor> smallest;
    if (takesPairs(op, b.machine))
      smallest = std::make_unique<SmallestFactor>(b);
    b.loop(b.index(0), b.index(columns - rest), size, [&](llvm::Value *first) {
      emitPanel(op, batch.with(columnAxis, first), size, 0, columns - rest,
                fetches, smallest.get());
    });
    if (rest > 0)
      emitPanel(op, batch.with(columnAxis, b.index(columns - rest)), rest,
                columns - rest, columns, fetches, smallest.get());
  });
}

} // namespace anytile::cpu
