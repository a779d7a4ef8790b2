// The register-blocked dot.
//
// The result is cut into panels a few vectors wide, and each panel into blocks
// of rows whose sums all stay in registers: 6 rows of 4 vectors with AVX-512.
// A panel of the right operand is packed, which applies its recipe and frees it
// from the pitch that it had in memory. Each block packs a share of the next
// panel, and those of the first panel copy their rows of the left operand, so
// that the wait for memory passes while the products are being made.

#include "Target/Cpu/Emitter.h"

#include <numeric>

namespace anytile::cpu {

constexpr int64_t kMaxBlockRows = 12, kUnrolled = 4;
/// Addresses this far apart share a set of the first-level cache, of which a
/// panel may take so many ways.
constexpr int64_t kWayBytes = 4096, kMaxWays = 5;

/// Computes `columns` columns of the result, for all rows, from `corner`. It is
/// one of a series of such panels, which begins at `first` and ends at `end`.
void Emitter::emitPanel(tt::DotOp op, const Lanes &corner, int64_t columns,
                        int64_t first, int64_t end, ArrayRef<Fetch> fetches) {
  Type lane = elementOf(op.getType());
  unsigned columnAxis = corner.axis, rowAxis = columnAxis - 1,
           width = b.machine.vectorBytes / bytesOf(lane);
  int64_t height = shapeOf(op.getType())[rowAxis],
          depth = shapeOf(op.getA()).back();
  int64_t vectors = llvm::divideCeil(columns, width);
  int64_t blockRows = std::min(
      {height, kMaxBlockRows, (b.machine.vectorRegisters - 1) / vectors - 1});

  auto lanesAt = [&](Code row, int64_t vector) {
    return corner.with(rowAxis, row)
        .with(columnAxis,
              b.CreateAdd(corner.at[columnAxis], b.index(vector * width)))
        .narrowed(std::min<int64_t>(width, columns - vector * width));
  };
  auto fullVector = [&](Value tile, const Lanes &lanes) {
    Code values = evaluate(tile, lanes);
    Code zero = llvm::Constant::getNullValue(b.typeOf(lane));
    return lanes.width == width
               ? values
               : b.shuffle(values, zero, width, [&](int64_t at) {
                   return std::min<int64_t>(at, lanes.width);
                 });
  };
  int64_t pitch = shapeOf(op.getType()).back() * bytesOf(lane);
  bool isReady = !plan.isRecipe(op.getB()) &&
                 !plan.borrowed.contains(op.getB()) && columns % width == 0 &&
                 depth * std::gcd(pitch, kWayBytes) <= kMaxWays * kWayBytes;
  bool packs = height > blockRows && !isReady;
  Code column = corner.at[columnAxis];
  // Two panels take turns.
  auto panelAt = [&](int64_t later) {
    Code turn = b.CreateAnd(
        b.CreateAdd(b.CreateUDiv(column, b.index(columns)), b.index(later)), 1);
    return bufferAt(b.step(inArena(plan.scratch.at(&op.getBMutable())), turn,
                           b.index(depth * vectors * b.machine.vectorBytes)),
                    {depth, vectors * width}, lane);
  };
  Buffer panel = panelAt(0), nextPanel = panelAt(1);
  auto inPanel = [&](Code k, int64_t vector) {
    return Lanes{{k, b.index(vector * width)}, 1, width};
  };
  auto pack = [&](Code from, Code to, bool isNext) {
    b.loop(from, to, 1, [&](Code k) {
      for (int64_t vector : llvm::seq(vectors)) {
        Lanes lanes = lanesAt(k, vector);
        lanes.at[columnAxis] =
            b.CreateAdd(lanes.at[columnAxis], b.index(isNext * columns));
        write(isNext ? nextPanel : panel, inPanel(k, vector),
              fullVector(op.getB(), lanes));
        Code later = b.CreateAdd(k, b.index(2 * blockRows * depth / height));
        if (isNext && vector == 0 && plan.borrowed.contains(op.getB()))
          prefetchLanes(bufferOf(op.getB()), lanes.with(rowAxis, later),
                        /*isNear=*/true);
      }
    });
  };
  if (packs)
    b.branch(b.CreateICmpEQ(column, b.index(first)),
             [&] { pack(b.index(0), b.index(depth), false); });

  bool copies = plan.copiedByDot.contains(op.getA());
  Buffer left = copies ? ownBuffer(op.getA()) : bufferOf(op.getA());
  auto prepare = [&](Code top, int64_t rows) {
    Code bottom = b.CreateAdd(top, b.index(rows));
    if (copies && first == 0)
      b.branch(b.CreateIsNull(column), [&] {
        Buffer source = bufferOf(op.getA());
        forEachLine(
            {top, b.index(0)}, {bottom, b.index(depth)}, 1,
            [&](const Lanes &line) {
              forEachVector(
                  line, b.index(0), b.index(depth), 4 * width,
                  [&](const Lanes &lanes) {
                    write(left, lanes, read(source, lanes));
                    prefetchLanes(
                        source,
                        lanes.with(0, b.CreateAdd(lanes.at[0], b.index(rows))),
                        /*isNear=*/true);
                  });
            });
      });
    auto share = [&](Code row) {
      return b.CreateUDiv(b.CreateMul(row, b.index(depth)), b.index(height));
    };
    if (packs && end - first > columns)
      b.branch(b.CreateICmpSLT(column, b.index(end - columns)),
               [&] { pack(share(top), share(bottom), true); });
  };
  auto emitBlock = [&](Code top, int64_t rows) {
    auto rowAt = [&](int64_t index) {
      return b.CreateAdd(top, b.index(index / vectors));
    };
    prepare(top, rows);
    Codes sums;
    for (int64_t index : llvm::seq(rows * vectors))
      sums.push_back(
          fullVector(op.getC(), lanesAt(rowAt(index), index % vectors)));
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
    auto multiply = [&](Code from, int64_t k, const Buffer &factors,
                        const Buffer &packed, Codes &next) {
      Codes right;
      for (int64_t vector : llvm::seq(vectors))
        right.push_back(
            packs ? read(packed, inPanel(b.index(k), vector))
                  : fullVector(op.getB(),
                               lanesAt(b.CreateAdd(from, b.index(k)), vector)));
      Code factor = nullptr;
      for (auto [index, sum] : llvm::enumerate(next)) {
        if (index % vectors == 0)
          factor = b.splat(
              read(factors, {{b.getInt64(index / vectors), b.index(k)}}),
              width);
        Code other = right[index % vectors];
        sum = isa<FloatType>(lane)
                  ? b.CreateIntrinsic(llvm::Intrinsic::fmuladd, sum->getType(),
                                      {factor, other, sum})
                  : b.CreateAdd(sum, b.CreateMul(factor, other));
      }
    };
    sums = b.loop(
        b.index(0), b.index(depth), unrolled, sums, [&](Code from, Codes next) {
          Buffer factors{
              b.opaque(addressOf(
                  left, corner.with(rowAxis, top).with(columnAxis, from).at)),
              Codes(ArrayRef(left.strides).take_back(2)), left.lane},
              packed{b.opaque(addressOf(panel, inPanel(from, 0).at)),
                     panel.strides, lane};
          for (const Fetch &share : shares)
            fetchRound(share, b.CreateUDiv(from, b.index(unrolled)), rounds);
          for (int64_t k : llvm::seq(unrolled))
            multiply(from, k, factors, packed, next);
          return next;
        });
    for (int64_t index : llvm::seq(rows * vectors)) {
      Lanes lanes = lanesAt(rowAt(index), index % vectors);
      write(ownBuffer(op), lanes, b.extract(sums[index], 0, lanes.width));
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
         [&](Code top) { emitBlock(top, blockRows); });
  if (rest > 0)
    b.loop(b.index(height - rest), b.index(height), last,
           [&](Code top) { emitBlock(top, last); });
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
    b.loop(b.index(0), b.index(columns - rest), size, [&](Code first) {
      emitPanel(op, batch.with(columnAxis, first), size, 0, columns - rest,
                fetches);
    });
    if (rest > 0)
      emitPanel(op, batch.with(columnAxis, b.index(columns - rest)), rest,
                columns - rest, columns, fetches);
  });
}

} // namespace anytile::cpu
