#include "Simt/Distribution.h"

#include "Analysis/AddressAnalysis.h"

namespace anytile::simt {

std::optional<Distribution> Distribution::of(const LinearLayout &layout) {
  Distribution result;
  for (const LinearLayout::Output &output : layout.getOutputs())
    result.size *= output.size;
  for (const LinearLayout::Point &basis :
       llvm::concat<const LinearLayout::Point>(layout.bases(kLane),
                                               layout.bases(kWarp))) {
    uint32_t index = 0;
    for (auto [coordinate, output] : llvm::zip(basis, layout.getOutputs()))
      index = index * output.size + coordinate;
    if (llvm::popcount(index) > 1 || (index & result.threadMask()) != 0)
      return std::nullopt;
    result.threads.push_back(index);
  }
  return result;
}

uint32_t Distribution::threadMask() const {
  uint32_t mask = 0;
  for (uint32_t bit : threads)
    mask |= bit;
  return mask;
}

uint32_t Distribution::indexOf(uint32_t reg) const {
  uint32_t index = 0;
  for (uint32_t rest = registerMask(); reg != 0; rest &= rest - 1, reg /= 2)
    index |= reg % 2 * (rest & -rest);
  return index;
}

uint32_t Distribution::registerOf(uint32_t index) const {
  uint32_t reg = 0;
  for (uint32_t rest = registerMask(), bit = 1; rest != 0;
       rest &= rest - 1, bit *= 2)
    reg |= index & rest & -rest ? bit : 0;
  return reg;
}

SmallVector<uint32_t>
Distribution::liveRegisters(ArrayRef<int64_t> shape) const {
  bool isWhole = countElements(shape) == size;
  return llvm::filter_to_vector(llvm::seq(registers()), [&](uint32_t reg) {
    return isWhole || isLive(shape, indexOf(reg));
  });
}

Distribution Distribution::mapped(uint32_t newSize, const IndexMap &map) const {
  return {newSize, llvm::map_to_vector<10>(threads, map)};
}

LinearLayout
Distribution::layout(Geometry geometry, const LinearLayout::Outputs &outputs,
                     function_ref<LinearLayout::Point(uint32_t)> place) const {
  LinearLayout::Inputs inputs = {
      {kRegister.str()}, {kLane.str()}, {kWarp.str()}};
  for (uint32_t reg = 1; reg < registers(); reg *= 2)
    inputs[0].bases.push_back(place(indexOf(reg)));
  for (auto [bit, index] : llvm::enumerate(threads))
    inputs[bit < geometry.laneBits() ? 1 : 2].bases.push_back(place(index));
  return {inputs, outputs};
}

uint32_t sizeOf(ArrayRef<int64_t> shape) {
  uint32_t size = 1;
  for (int64_t extent : shape)
    size *= llvm::PowerOf2Ceil(extent);
  return size;
}

SmallVector<uint32_t> bitsAlong(ArrayRef<int64_t> shape, unsigned axis) {
  SmallVector<uint32_t> bits;
  AxisBits along(shape, axis);
  for (uint32_t bit = 1; bit < along.extent; bit *= 2)
    bits.push_back(bit << along.shift);
  return bits;
}

bool isLive(ArrayRef<int64_t> shape, uint32_t index) {
  for (int64_t extent : llvm::reverse(shape)) {
    uint32_t rounded = llvm::PowerOf2Ceil(extent);
    if (index % rounded >= extent)
      return false;
    index /= rounded;
  }
  return true;
}

IndexMap viewOf(Operation *op) {
  if (isa<tt::ReshapeOp, tt::UnsplatOp>(op))
    return std::identity();
  if (isa<tt::SplatOp>(op))
    return [](uint32_t) { return 0; };
  if (isa<tt::SplitOp>(op))
    return [](uint32_t index) { return 2 * index; };
  if (isa<tt::JoinOp>(op))
    return [](uint32_t index) { return index / 2; };
  std::optional<SmallVector<int>> places = axisPlaces(op);
  if (!places)
    return nullptr;
  return [places = *places, from = shapeOf(op->getOperand(0)),
          to = shapeOf(op->getResult(0))](uint32_t index) {
    uint32_t source = 0;
    for (auto [place, extent] : llvm::zip(places, from)) {
      uint32_t rounded = llvm::PowerOf2Ceil(extent);
      source =
          source * rounded + AxisBits(to, place).coordinate(index) % rounded;
    }
    return source;
  };
}

} // namespace anytile::simt
