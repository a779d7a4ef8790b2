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

void Lowering::emitDot(tt::DotOp op) {
  const Distribution &layout = layouts.ops.at(op);
  bool byDpas = suitsDpas(op, layout, geometry);
  uint32_t depth = shapeOf(op.getA()).back();
  constexpr int64_t kMaxProducts = 1 << 18;
  if (!byDpas && int64_t{depth} * layout.registers() > kMaxProducts) {
    refuse(op) << "DPAS cannot do this dot, and it is too large to do "
                  "otherwise; use smaller tiles, or more warps";
    return;
  }
  ThreadTile lhs = get(op.getA(), operandOf(op, 0, layout, geometry)),
             rhs = get(op.getB(), operandOf(op, 1, layout, geometry)),
             sums = get(op.getC(), layout);
  if (byDpas) {
    emitDpas(op, lhs, rhs, sums);
    return define(op, sums);
  }
  Type elementType = elementOf(op.getA());
  for (Value &element : llvm::concat<Value>(lhs.registers, rhs.registers))
    element = elementType.isInteger() ? b.resize(element, bitsOf(op.getType()))
                                      : widenFloat(b, element, elementType);
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  AxisBits rows(shape, shape.size() - 2), columns(shape, shape.size() - 1);
  for (uint32_t k : llvm::seq(depth))
    for (auto [reg, sum] : llvm::enumerate(sums.registers)) {
      uint32_t index = layout.indexOf(reg);
      Value x = lhs.at(columns.replace(index, depth, k)),
            y = rhs.at(rows.replace(index, depth, k));
      sum = elementType.isInteger()
                ? Value(b.make<arith::AddIOp>(b.make<arith::MulIOp>(x, y), sum))
                : b.make<math::FmaOp>(x, y, sum);
    }
  define(op, sums);
}

} // namespace anytile::xe
