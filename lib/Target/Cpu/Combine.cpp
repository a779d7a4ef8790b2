// Reductions, scans and maps.
//
// Across an outer axis, whole vectors are combined in order. Along the inner
// axis the lanes of a vector must meet, which keeps their order unless the
// combiner is proved commutative.

#include "Analysis/Combiner.h"
#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

/// Independent vectors in flight, to hide the latency of the combiner.
constexpr unsigned kChains = 4;

SmallVector<llvm::Value *> Emitter::evaluateAll(ValueRange tiles,
                                                const Lanes &lanes) {
  Memo memo;
  return llvm::map_to_vector(
      tiles, [&](Value tile) { return evaluate(tile, lanes, memo); });
}

SmallVector<llvm::Value *> Emitter::combine(Operation *op,
                                            ArrayRef<llvm::Value *> lhs,
                                            ArrayRef<llvm::Value *> rhs) {
  return apply(op->getRegion(0),
               llvm::to_vector(llvm::concat<llvm::Value *const>(lhs, rhs)));
}

static SmallVector<llvm::Value *>
shuffleAll(CodeBuilder &b, const SmallVector<llvm::Value *> &vectors,
           unsigned width, function_ref<int64_t(int64_t)> source) {
  return llvm::map_to_vector(vectors, [&](llvm::Value *vector) {
    return b.shuffle(vector, nullptr, width, source);
  });
}

/// Reduces vectors whose width is a power of two to scalars.
SmallVector<llvm::Value *>
Emitter::fold(Operation *op, SmallVector<llvm::Value *> vectors, bool inOrder) {
  assert(llvm::isPowerOf2_32(widthOf(vectors[0])) && "each step halves them");
  for (unsigned half = widthOf(vectors[0]) / 2; half > 0; half /= 2) {
    auto side = [&](int64_t which) {
      return shuffleAll(b, vectors, half, [&](int64_t lane) {
        return inOrder ? 2 * lane + which : lane + which * half;
      });
    };
    vectors = combine(op, side(0), side(1));
  }
  return vectors;
}

SmallVector<llvm::Value *> Emitter::reduceLine(tt::ReduceOp op,
                                               const Lanes &line) {
  uint64_t extent = shapeOf(op.getSrcs()[0])[line.axis];
  bool inOrder = !isCommutative(op.getCombiner());
  unsigned width =
      isStraightLine(op.getCombiner())
          ? std::min<uint64_t>(kChains * vectorWidth(), llvm::bit_floor(extent))
          : 1;
  auto take = [&](llvm::Value *first, unsigned count) {
    Lanes lanes = line.with(line.axis, first).narrowed(count);
    fetchAhead(lanes);
    SmallVector<llvm::Value *> vectors = evaluateAll(op.getSrcs(), lanes);
    return inOrder ? fold(op, vectors, true) : vectors;
  };
  unsigned rest = extent % width;
  auto done = static_cast<int64_t>(extent - rest);
  SmallVector<llvm::Value *> totals =
      b.loop(b.index(width), b.index(done), width, take(b.index(0), width),
             [&](llvm::Value *first, const SmallVector<llvm::Value *> &sums) {
               return combine(op, sums, take(first, width));
             });
  // What remains is a sum of powers of two, and each joins at its own width.
  for (width /= 2; width > 0; width /= 2) {
    if (!inOrder) {
      auto side = [&](int64_t first) {
        return shuffleAll(b, totals, width,
                          [&](int64_t lane) { return first + lane; });
      };
      totals = combine(op, side(0), side(width));
    }
    if (rest & width) {
      totals = combine(op, totals, take(b.index(done), width));
      done += width;
    }
  }
  return totals;
}

void Emitter::emitReduce(tt::ReduceOp op) {
  Shape shape(shapeOf(op.getSrcs()[0]));
  unsigned axis = op.getAxis();
  auto finish = [&](Lanes lanes, const SmallVector<llvm::Value *> &totals) {
    lanes.at.erase(lanes.at.begin() + axis);
    lanes.axis -= lanes.axis > axis;
    for (auto [result, total] : llvm::zip(op.getResults(), totals)) {
      if (isTile(result))
        write(ownBuffer(result), lanes, total);
      else
        scalars[result] = total;
    }
  };
  if (axis == innerAxis(shape))
    return forEachLine(shape, axis, [&](const Lanes &line) {
      finish(line, reduceLine(op, line));
    });
  int64_t extent = std::exchange(shape[axis], 1);
  forEachVector(
      shape, isStraightLine(op.getCombiner()) ? kChains * vectorWidth() : 1,
      [&](const Lanes &lanes) {
        finish(lanes,
               b.loop(b.index(1), b.index(extent), 1,
                      evaluateAll(op.getSrcs(), lanes),
                      [&](llvm::Value *at,
                          const SmallVector<llvm::Value *> &sums) {
                        return combine(
                            op, sums,
                            evaluateAll(op.getSrcs(), lanes.with(axis, at)));
                      }));
      });
}

/// Scans along the op's axis from `line`. If that is also the axis of its
/// lanes, each step takes `line.width` lanes and first scans within them.
void Emitter::scanLine(tt::ScanOp op, const Lanes &line) {
  unsigned axis = op.getAxis();
  int64_t extent = shapeOf(op.getSrcs()[0])[axis];
  bool within = line.axis == axis, reverse = op.getReverse();
  auto advance = [&](llvm::Value *done, unsigned count,
                     const SmallVector<llvm::Value *> &before) {
    Lanes lanes =
        line.with(axis,
                  reverse ? b.CreateSub(b.index(extent - count), done) : done)
            .narrowed(within ? count : line.width);
    auto inScanOrder = [&](const SmallVector<llvm::Value *> &vectors) {
      return reverse && count > 1
                 ? shuffleAll(b, vectors, count,
                              [&](int64_t lane) { return count - 1 - lane; })
                 : vectors;
    };
    SmallVector<llvm::Value *> sums =
        inScanOrder(evaluateAll(op.getSrcs(), lanes));
    for (int64_t reach = 1; reach < count; reach *= 2) {
      SmallVector<llvm::Value *> joined =
          combine(op,
                  shuffleAll(b, sums, count,
                             [&](int64_t lane) {
                               return std::max<int64_t>(lane - reach, 0);
                             }),
                  sums);
      for (auto [sum, longer] : llvm::zip(sums, joined))
        sum = b.shuffle(sum, longer, count, [&](int64_t lane) {
          return lane < reach ? lane : count + lane;
        });
    }
    if (!before.empty())
      sums = combine(
          op,
          llvm::map_to_vector(
              before, [&](llvm::Value *last) { return b.splat(last, count); }),
          sums);
    for (auto [result, values] : llvm::zip(op.getResults(), inScanOrder(sums)))
      write(ownBuffer(result), lanes, values);
    return count > 1
               ? shuffleAll(b, sums, 1, [&](int64_t) { return count - 1; })
               : sums;
  };
  unsigned stride = within ? std::min<int64_t>(line.width, extent) : 1,
           rest = extent % stride;
  SmallVector<llvm::Value *> last =
      b.loop(b.index(stride), b.index(extent - rest), stride,
             advance(b.index(0), stride, {}),
             [&](llvm::Value *done, const SmallVector<llvm::Value *> &before) {
               return advance(done, stride, before);
             });
  if (rest > 0)
    advance(b.index(extent - rest), rest, last);
}

void Emitter::emitScan(tt::ScanOp op) {
  Shape shape(shapeOf(op.getSrcs()[0]));
  unsigned width = isStraightLine(op.getCombiner()) ? vectorWidth() : 1;
  if (op.getAxis() == innerAxis(shape))
    return forEachLine(shape, op.getAxis(), [&](const Lanes &line) {
      scanLine(op, line.narrowed(width));
    });
  shape[op.getAxis()] = 1;
  forEachVector(shape, width, [&](const Lanes &lanes) { scanLine(op, lanes); });
}

void Emitter::emitMap(tt::MapOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getSrcs()[0]);
  int64_t pack = op.getPack(), count = countElements(shape);
  if (pack == 1)
    return forEachVector(
        shape, isStraightLine(op.getBody()) ? vectorWidth() : 1,
        [&](const Lanes &lanes) {
          for (auto [result, values] :
               llvm::zip(op.getResults(),
                         apply(op.getBody(), evaluateAll(op.getSrcs(), lanes))))
            write(ownBuffer(result), lanes, values);
        });
  b.loop(b.index(0), b.index(count), pack, [&](llvm::Value *first) {
    // A last, short group repeats its last element.
    SmallVector<Lanes> group(pack);
    for (auto [index, element] : llvm::enumerate(group))
      for (auto [extent, stride] : llvm::zip(shape, rowMajorStrides(shape))) {
        llvm::Value *position =
            b.min(b.CreateAdd(first, b.getInt64(index)), b.index(count - 1));
        element.at.push_back(b.CreateURem(
            b.CreateUDiv(position, b.index(stride)), b.index(extent)));
      }
    SmallVector<llvm::Value *> arguments;
    for (Value source : op.getSrcs())
      for (const Lanes &element : group)
        arguments.push_back(evaluate(source, element));
    SmallVector<llvm::Value *> mapped = apply(op.getBody(), arguments);
    for (int64_t index : llvm::reverse(llvm::seq(std::ssize(mapped))))
      write(ownBuffer(op.getResults()[index / pack]), group[index % pack],
            mapped[index]);
  });
}

} // namespace anytile::cpu
