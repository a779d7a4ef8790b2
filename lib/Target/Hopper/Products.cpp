// Matrix products, in the code of one thread.

#include "Target/Hopper/Lowering.h"

namespace anytile::hopper {

/// Two words for each step of K. `first` is the place on the other axis.
Values Lowering::descriptorsOf(Value slot, Value base, bool sumsAlongRows,
                               int64_t first) {
  constexpr int64_t kAddressMask = (1 << 14) - 1;
  SharedTile tile = sharedTileOf(slot);
  Value start =
      b.with<arith::AndIOp>(b.with<arith::ShRUIOp>(base, 4), kAddressMask);
  Values words;
  for (int64_t k = 0; k < (sumsAlongRows ? tile.rows : tile.columns);
       k += kMmaDepthBytes / tile.elementBytes) {
    SharedTile::Descriptor descriptor = sumsAlongRows
                                            ? tile.descriptorAt(k, first)
                                            : tile.descriptorAt(first, k);
    words.append({b.with<arith::AddIOp>(start, descriptor.low),
                  b.i32(static_cast<int32_t>(descriptor.high))});
  }
  return words;
}

Values Lowering::leftOperandOf(sm90::MmaOp op, int64_t slab) {
  Value a = op.getA();
  Values words;
  if (isTile(a)) {
    ThreadTile part = getMatrix(a);
    int64_t depth = shapeOf(a)[1];
    int64_t padded = llvm::alignTo(depth, kMmaDepth);
    for (int64_t column = 0; column < padded; column += 8)
      for (int64_t row : {slab * kMmaRows, slab * kMmaRows + 8}) {
        uint32_t index = indexOf(a, row, column);
        words.push_back(column < depth
                            ? b.pack({part.at(index), part.at(index + 1)})
                            : b.i32(0));
      }
    return words;
  }
  // Each warpgroup starts at its own rows, by a distance that goes with the
  // pitch of the strip.
  SharedTile tile = sharedTileOf(a);
  bool isTransposed = op.getTransposedA();
  int64_t groupRows = fragments.slabs() * kMmaRows;
  words = descriptorsOf(a, scalar(a), isTransposed, slab * kMmaRows);
  for (size_t step = 0; step < words.size() / 2; ++step) {
    int64_t distance = isTransposed
                           ? tile.offsetOf(0, groupRows)
                           : groupRows * tile.pitchAt(step * kMmaDepthBytes /
                                                      tile.elementBytes);
    words[2 * step] = b.make<arith::AddIOp>(
        words[2 * step], b.with<arith::MulIOp>(warpgroup, distance / 16));
  }
  return words;
}

void Lowering::emitProduct(sm90::MmaOp op) {
  Distribution layout = layoutOf(op);
  ThreadTile sums = op.getC() ? get(op.getC(), layout)
                              : ThreadTile{layout, Values(layout.registers())};
  // `wgmma` calls an operand transposed if K is not its contiguous axis.
  bool sumsAlongRowsOfB = !op.getTransposedB();
  Values right =
      descriptorsOf(op.getB(), scalar(op.getB()), sumsAlongRowsOfB, 0);
  Type operand = elementOf(sm90::ringOf(op.getB()).getTile());
  TypeAttr byteType =
      bitsOf(operand) == 8 ? TypeAttr::get(operand) : TypeAttr();
  SmallVector<Values, 2> lefts;
  for (int64_t slab : llvm::seq(fragments.slabs()))
    lefts.push_back(leftOperandOf(op, slab));
  for (auto [slab, left] : llvm::enumerate(lefts)) {
    SmallVector<uint32_t> registers;
    for (int64_t column = 0; column < shapeOf(op.getType())[1]; column += 8)
      for (int64_t row : {0, 8})
        for (int64_t next : {0, 1})
          registers.push_back(layout.registerOf(
              indexOf(op, slab * kMmaRows + row, column + next)));
    Values inputs;
    if (op.getC())
      inputs = llvm::map_to_vector(
          registers, [&](uint32_t reg) { return sums.registers[reg]; });
    auto product = b.make<sm90::WgmmaOp>(
        SmallVector<Type>(registers.size(), elementOf(op)), inputs, left, right,
        operand.isBF16(), isTile(op.getA()), op.getTransposedA(),
        sumsAlongRowsOfB, byteType);
    for (auto [reg, output] : llvm::zip(registers, product.getOutputs()))
      sums.registers[reg] = output;
  }
  emit(Instruction::WgmmaCommit, 0);
  define(op, sums);
}

void Lowering::emitPinned(Instruction kind, int64_t immediate, ValueRange tiles,
                          ValueRange results) {
  Values inputs = send(tiles, results);
  receive(results,
          emit(kind, immediate, inputs, ValueRange(inputs).getTypes()));
}

} // namespace anytile::hopper
