#include "Target/Xe/Distribution.h"

#include "Analysis/AddressAnalysis.h"

namespace anytile::xe {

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
    if (llvm::popcount(index) > 1 || (index & result.itemMask()) != 0)
      return std::nullopt;
    result.items.push_back(index);
  }
  return result;
}

uint32_t Distribution::itemMask() const {
  uint32_t mask = 0;
  for (uint32_t bit : items)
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

Distribution Distribution::mapped(uint32_t newSize, const IndexMap &map) const {
  return {newSize, llvm::map_to_vector<10>(items, map)};
}

LinearLayout
Distribution::layout(Geometry geometry, const LinearLayout::Outputs &outputs,
                     function_ref<LinearLayout::Point(uint32_t)> place) const {
  LinearLayout::Inputs inputs = {
      {kRegister.str()}, {kLane.str()}, {kWarp.str()}};
  for (uint32_t reg = 1; reg < registers(); reg *= 2)
    inputs[0].bases.push_back(place(indexOf(reg)));
  for (auto [bit, index] : llvm::enumerate(items))
    inputs[bit < geometry.laneBits() ? 1 : 2].bases.push_back(place(index));
  return {inputs, outputs};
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
    for (auto [place, extent] : llvm::zip(places, from))
      source = source * extent + AxisBits(to, place).coordinate(index) % extent;
    return source;
  };
}

} // namespace anytile::xe
