// A dot, by DPAS where its types and its distribution allow, else by products
// of scalars.

#include "Target/Xe/Lowering.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"

namespace anytile::xe {

/// One DPAS has this many rows, and this many 32-bit words of depth.
constexpr uint32_t kRows = 8, kDepthWords = 8;

static xevm::ElemType dpasTypeOf(Type elementType) {
  if (elementType.isInteger())
    return xevm::ElemType::S8;
  if (elementType.isF32())
    return xevm::ElemType::TF32;
  return elementType.isF16() ? xevm::ElemType::F16 : xevm::ElemType::BF16;
}

void Lowering::emitDpas(tt::DotOp op, const ThreadTile &lhs,
                        const ThreadTile &rhs, ThreadTile &sums) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  AxisBits rows(shape, shape.size() - 2), columns(shape, shape.size() - 1);
  Type elementType = elementOf(op.getA());
  uint32_t depth = shapeOf(op.getA()).back(),
           perWord = 32 / bitsOf(elementType), step = kDepthWords * perWord;
  xevm::ElemType total =
      elementType.isInteger() ? xevm::ElemType::S32 : xevm::ElemType::F32;
  auto size = xevm::MMAShapeAttr::get(b.getContext(), kRows, kSubGroup,
                                      static_cast<int>(step));
  auto types =
      xevm::MMATypesAttr::get(b.getContext(), total, dpasTypeOf(elementType),
                              dpasTypeOf(elementType), total);
  auto word = [&](uint32_t count, function_ref<Value(uint32_t)> part) {
    return elementType.isF32()
               ? part(0)
               : b.pack(llvm::map_to_vector(llvm::seq(count), part));
  };
  auto vector = [&](uint32_t count, function_ref<Value(uint32_t)> element) {
    return b.vector(llvm::map_to_vector(llvm::seq(count), element));
  };
  // Many instructions share each operand.
  DenseMap<uint32_t, Value> lefts, rights;
  for (uint32_t reg : llvm::seq(sums.layout.registers())) {
    if (mustStop())
      return;
    uint32_t corner = sums.layout.indexOf(reg);
    if (rows.coordinate(corner) % kRows != 0)
      continue;
    // A tile with fewer rows than the instruction repeats them.
    auto inRow = [&](uint32_t row) {
      return corner | (row % rows.extent) << rows.shift;
    };
    Value sum =
        vector(kRows, [&](uint32_t row) { return sums.at(inRow(row)); });
    for (uint32_t k = 0; k < depth; k += step) {
      Value &left = lefts[columns.replace(corner, depth, k)],
            &right = rights[rows.replace(corner, depth, k)];
      uint32_t apart = elementType.isF32() ? 2 : 1;
      if (!left)
        left = vector(kRows / apart, [&](uint32_t row) {
          return word(perWord / 2, [&](uint32_t part) {
            return lhs.at(columns.replace(inRow(row * apart), depth, k + part));
          });
        });
      if (!right)
        right = vector(kDepthWords, [&](uint32_t place) {
          return word(perWord, [&](uint32_t part) {
            return rhs.at(
                rows.replace(corner, depth, k + place * perWord + part));
          });
        });
      sum = b.make<xevm::MMAOp>(sum.getType(), left, right, sum, size, types);
    }
    for (auto [row, element] : llvm::enumerate(b.elements(sum)))
      if (row < rows.extent)
        sums.registers[sums.layout.registerOf(inRow(row))] = element;
  }
}

/// An operand's element in the type of the sums.
static Value widen(ItemBuilder &b, tt::DotOp op, Value element) {
  Type elementType = elementOf(op.getA());
  return elementType.isInteger() ? b.resize(element, bitsOf(op.getType()))
                                 : widenFloat(b, element, elementType);
}

static Value multiplyAdd(ItemBuilder &b, Value x, Value y, Value sum) {
  if (sum.getType().isInteger())
    return b.make<arith::AddIOp>(b.make<arith::MulIOp>(x, y), sum);
  return b.make<math::FmaOp>(x, y, sum);
}

void Lowering::emitUnrolledDot(tt::DotOp op, const ThreadTile &lhs,
                               const ThreadTile &rhs, ThreadTile &sums) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  AxisBits rows(shape, shape.size() - 2), columns(shape, shape.size() - 1);
  uint32_t depth = shapeOf(op.getA()).back();
  for (uint32_t k = 0; k < depth && !mustStop(); ++k)
    for (auto [reg, sum] : llvm::enumerate(sums.registers)) {
      uint32_t index = sums.layout.indexOf(reg);
      Value x = widen(b, op, lhs.at(columns.replace(index, depth, k))),
            y = widen(b, op, rhs.at(rows.replace(index, depth, k)));
      sum = multiplyAdd(b, x, y, sum);
    }
}

void Lowering::stage(const ThreadTile &part, AxisBits k, uint32_t first,
                     uint32_t length, uint32_t start) {
  const Distribution &layout = part.layout;
  auto place = [&](uint32_t index) {
    return k.replace(index, length, k.coordinate(index) % length);
  };
  uint32_t size = layout.size / k.extent * length;
  // The bits of an index that say which stretch it is in, and what they must
  // be.
  uint32_t which = (k.extent - length) << k.shift, wanted = first << k.shift;
  Value own = ownIndex(layout.mapped(size, place));
  Value isHere = b.hasBits(ownIndex(layout), which & layout.threadMask(),
                           wanted & layout.threadMask());
  b.when(isHere, [&] {
    for (auto [reg, element] : llvm::enumerate(part.registers))
      if (uint32_t index = layout.indexOf(reg);
          (index & which) == (wanted & layout.registerMask()))
        b.write(shared(b.fold<arith::AddIOp>(own, start + place(index)),
                       bytesOf(element.getType()), start + size),
                element);
  });
}

/// Unrolled, a work-item would hold whole rows and columns of the operands, and
/// a driver would take minutes to compile their products.
void Lowering::emitStagedDot(tt::DotOp op, const ThreadTile &lhs,
                             const ThreadTile &rhs, ThreadTile &sums) {
  const Distribution &layout = sums.layout;
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  unsigned last = shape.size() - 1;
  AxisBits rows(shape, last - 1), columns(shape, last),
      leftK(shapeOf(op.getA()), last), rightK(shapeOf(op.getB()), last - 1);
  uint32_t depth = leftK.extent, length = stagedDepth(op, layout, geometry),
           leftSize = lhs.layout.size / depth * length,
           size = leftSize + rhs.layout.size / depth * length;
  Type type = b.storageOf(op.getA().getType());

  // For each sum, the element of one operand at step `k` of the stretch.
  auto read = [&](AxisBits replaced, uint32_t start, Value k) {
    auto place = [&](uint32_t index) {
      return replaced.replace(index, length);
    };
    Value own = b.make<arith::AddIOp>(ownIndex(layout.mapped(size, place)),
                                      b.fold<arith::ShLIOp>(k, replaced.shift));
    DenseMap<uint32_t, Value> known;
    return llvm::map_to_vector(
        llvm::seq(layout.registers()), [&](uint32_t reg) {
          uint32_t offset = start + place(layout.indexOf(reg));
          if (!known.contains(offset))
            known[offset] =
                widen(b, op,
                      b.read(shared(b.fold<arith::AddIOp>(own, offset),
                                    bytesOf(type), size),
                             type));
          return known[offset];
        });
  };
  auto step = [&](OpBuilder &, Location, Value k, ValueRange before) {
    Values left = read(columns, 0, k), right = read(rows, leftSize, k), after;
    for (auto [x, y, sum] : llvm::zip(left, right, before))
      after.push_back(multiplyAdd(b, x, y, sum));
    b.make<scf::YieldOp>(after);
  };
  for (uint32_t first = 0; first < depth; first += length) {
    countCarried(layout.registers());
    if (mustStop())
      return;
    barrier();
    stage(lhs, leftK, first, length, 0);
    stage(rhs, rightK, first, length, leftSize);
    barrier();
    Value zero = b.i32(0), end = b.i32(length), one = b.i32(1);
    sums.registers = Values(
        b.make<scf::ForOp>(zero, end, one, sums.registers, step).getResults());
  }
}

void Lowering::emitDot(tt::DotOp op) {
  const Distribution &layout = layouts.ops.at(op);
  bool isStaged = stagedDepth(op, layout, geometry) > 0;
  // Shared memory takes an operand however it is held.
  auto operand = [&](unsigned number) {
    Value tile = op->getOperand(number);
    return get(tile, isStaged && layouts.tiles.contains(tile)
                         ? layoutOf(tile)
                         : operandOf(op, number, layout, geometry));
  };
  ThreadTile lhs = operand(0), rhs = operand(1), sums = get(op.getC(), layout);
  if (isStaged)
    emitStagedDot(op, lhs, rhs, sums);
  else if (suitsDpas(op, layout, geometry))
    emitDpas(op, lhs, rhs, sums);
  else
    emitUnrolledDot(op, lhs, rhs, sums);
  define(op, sums);
}

} // namespace anytile::xe
