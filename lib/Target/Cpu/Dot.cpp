// The register-blocked dot.
//
// The result is cut into panels a few vectors wide, and each panel into blocks
// of rows whose sums all stay in registers: 6 rows of 4 vectors with AVX-512.
// A panel of the right operand is first packed, which applies its recipe and
// frees it from the pitch that it had in memory.

#include "Target/Cpu/Emitter.h"

#include <numeric>

namespace anytile::cpu {

constexpr int64_t kMaxBlockRows = 12, kUnrolled = 4;
/// Addresses this far apart share a set of the first-level cache, of which a
/// panel may take so many ways.
constexpr int64_t kWayBytes = 4096, kMaxWays = 5;

/// Computes `columns` columns of the result, for all rows, from `corner`.
void Emitter::emitPanel(tt::DotOp op, const Lanes &corner, int64_t columns,
                        ArrayRef<Fetch> fetches) {
  Type lane = elementOf(op.getType());
  unsigned columnAxis = corner.axis, rowAxis = columnAxis - 1,
           width = b.machine.vectorBytes / bytesOf(lane);
  int64_t height = shapeOf(op.getType())[rowAxis],
          depth = shapeOf(op.getA()).back();
  int64_t vectors = llvm::divideCeil(columns, width);
  int64_t blockRows = std::min(
      {height, kMaxBlockRows, (b.machine.vectorRegisters - 1) / vectors - 1});

  auto lanesAt = [&](Code row, int64_t vector) {
    Code column = b.CreateAdd(corner.at[columnAxis], b.index(vector * width));
    return corner.with(rowAxis, row)
        .with(columnAxis, column)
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
  Buffer panel = bufferAt(inArena(plan.scratch.at(&op.getBMutable())),
                          {depth, vectors * width}, lane);
  auto inPanel = [&](Code k, int64_t vector) {
    return Lanes{{k, b.index(vector * width)}, 1, width};
  };
  if (packs)
    b.loop(b.index(0), b.index(depth), 1, [&](Code k) {
      for (int64_t vector : llvm::seq(vectors))
        write(panel, inPanel(k, vector),
              fullVector(op.getB(), lanesAt(k, vector)));
    });

  Buffer left = bufferOf(op.getA());
  auto emitBlock = [&](Code top, int64_t rows) {
    auto rowAt = [&](int64_t index) {
      return b.CreateAdd(top, b.index(index / vectors));
    };
    Codes sums;
    for (int64_t index : llvm::seq(rows * vectors))
      sums.push_back(
          fullVector(op.getC(), lanesAt(rowAt(index), index % vectors)));
    fetchShare(fetches, std::max<int64_t>(1, height / blockRows) *
                            std::max<int64_t>(1, shapeOf(op.getType()).back() /
                                                     columns));
    if (height * pitch > kMaxWays * kWayBytes)
      for (int64_t row : llvm::seq(rows, 2 * rows))
        prefetch(addressOf(ownBuffer(op), lanesAt(rowAt(row * vectors), 0).at),
                 /*isNear=*/true);
    auto multiply = [&](Code first, int64_t k, const Buffer &factors,
                        const Buffer &packed, Codes &next) {
      Codes right;
      for (int64_t vector : llvm::seq(vectors))
        right.push_back(
            packs
                ? read(packed, inPanel(b.index(k), vector))
                : fullVector(op.getB(),
                             lanesAt(b.CreateAdd(first, b.index(k)), vector)));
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
    int64_t unrolled =
        rows == blockRows && packs ? std::gcd(depth, kUnrolled) : 1;
    sums = b.loop(
        b.index(0), b.index(depth), unrolled, sums,
        [&](Code first, Codes next) {
          Buffer factors{
              b.opaque(addressOf(
                  left, corner.with(rowAxis, top).with(columnAxis, first).at)),
              Codes(ArrayRef(left.strides).take_back(2)), left.lane},
              packed{b.opaque(addressOf(panel, inPanel(first, 0).at)),
                     panel.strides, lane};
          for (int64_t k : llvm::seq(unrolled))
            multiply(first, k, factors, packed, next);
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
      emitPanel(op, batch.with(columnAxis, first), size, fetches);
    });
    if (rest > 0)
      emitPanel(op, batch.with(columnAxis, b.index(columns - rest)), rest,
                fetches);
  });
}

} // namespace anytile::cpu
