#include "Target/Xe/Layouts.h"

#include "Dialect/TritonGPU/TritonGPU.h"
#include "Simt/Lowering.h"
#include "Target/Xe/BlockPlan.h"

namespace anytile::xe {

using simt::bitsAlong;
using simt::sizeOf;

FailureOr<Geometry> chooseGeometry(tt::FuncOp kernel, unsigned warps,
                                   int64_t maxItems) {
  constexpr int64_t kWantedRegisters = 64, kLeastWarps = 4, kMostWarps = 32;
  int64_t largest = 1, lanes = kSubGroup, count = warps;
  kernel.walk([&](Operation *op) {
    for (Value result : op->getResults())
      largest = std::max<int64_t>(largest, sizeOf(result));
    // TTGIR cut out of its module still says how many items it is for.
    Attribute encoding = op->getDiscardableAttr(ttg::kEncoding);
    if (!encoding)
      return;
    Value tile = op->getNumResults() > 0 ? op->getResult(0) : op->getOperand(0);
    if (auto layout =
            llvm::expectedToOptional(layoutOf(encoding, shapeOf(tile)))) {
      lanes = 1 << layout->bases(kLane).size();
      count = 1 << layout->bases(kWarp).size();
    }
  });
  for (auto [name, number] :
       {std::pair(ttg::kLanes, &lanes), {ttg::kWarps, &count}})
    if (auto stated = kernel->getParentOp()->getAttrOfType<IntegerAttr>(name))
      *number =
          static_cast<int64_t>(stated.getValue().getLimitedValue(INT32_MAX));
  if (count == 0) {
    count = std::clamp(largest / kSubGroup / kWantedRegisters, kLeastWarps,
                       kMostWarps);
    while (count > 1 && lanes * count > maxItems)
      count /= 2;
  }
  if (!llvm::is_contained({16, 32}, lanes) || !llvm::isPowerOf2_64(count) ||
      lanes * count > maxItems)
    return emitError(kernel.getLoc())
           << "Xe runs a power of two of sub-groups, of 16 or 32 lanes, with "
              "at most "
           << maxItems << " lanes in all; this has " << count << " of "
           << lanes;
  return Geometry{static_cast<unsigned>(lanes), static_cast<unsigned>(count)};
}

/// Lanes run along one axis, and sub-groups divide the outermost.
static Distribution spread(ArrayRef<int64_t> shape, unsigned axis, bool inPairs,
                           Geometry geometry) {
  Distribution result = Distribution::copies(countElements(shape), geometry);
  if (shape.empty())
    return result;
  SmallVector<uint32_t> bits = bitsAlong(shape, axis);
  if (inPairs && bits.size() > geometry.laneBits())
    bits.erase(bits.begin());
  for (unsigned other = shape.size(); other-- > 0;)
    if (other != axis)
      llvm::append_range(bits, bitsAlong(shape, other));
  if (bits.size() > result.threads.size())
    bits.erase(bits.begin() + geometry.laneBits(),
               bits.end() - llvm::Log2_32(geometry.warps));
  llvm::copy(bits, result.threads.begin());
  return result;
}

/// A lane for each column. Sub-groups divide the rows first, so that reducing a
/// row stays within one.
static Distribution accumulator(ArrayRef<int64_t> shape, Geometry geometry) {
  unsigned last = shape.size() - 1;
  SmallVector<uint32_t> columns = bitsAlong(shape, last),
                        rows = bitsAlong(shape, last - 1), bits;
  auto takeTop = [&](SmallVector<uint32_t> &from, size_t kept) {
    while (from.size() > kept)
      bits.push_back(from.pop_back_val());
  };
  for (unsigned batch : llvm::seq(last - 1))
    llvm::append_range(bits, bitsAlong(shape, batch));
  takeTop(rows, 4);
  takeTop(columns, geometry.laneBits() + 1);
  takeTop(rows, 3);
  takeTop(columns, geometry.laneBits());
  columns.resize(geometry.laneBits());
  bits.resize(llvm::Log2_32(geometry.warps));
  return {static_cast<uint32_t>(countElements(shape)),
          llvm::to_vector<10>(llvm::concat<uint32_t>(columns, bits))};
}

bool hasDpasTypes(tt::DotOp op) {
  Type elementType = elementOf(op.getA());
  if (elementType != elementOf(op.getB()) || bitsOf(op.getType()) != 32 ||
      shapeOf(op.getA()).back() * bitsOf(elementType) < 256)
    return false;
  return elementType.isF16() || elementType.isBF16() ||
         elementType.isInteger(8) ||
         (elementType.isF32() && op.getInputPrecision() == tt::Precision::Tf32);
}

bool suitsDpas(tt::DotOp op, const Distribution &result, Geometry geometry) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  SmallVector<uint32_t> columns = bitsAlong(shape, shape.size() - 1);
  columns.resize(geometry.laneBits());
  AxisBits rows(shape, shape.size() - 2);
  return geometry.lanes == kSubGroup && hasDpasTypes(op) &&
         llvm::equal(columns,
                     ArrayRef(result.threads).take_front(columns.size())) &&
         rows.coordinate(result.threadMask()) % 8 == 0;
}

uint32_t stagedDepth(tt::DotOp op, const Distribution &result,
                     Geometry geometry) {
  constexpr int64_t kMaxUnrolledProducts = 64;
  uint32_t depth = shapeOf(op.getA()).back();
  if (suitsDpas(op, result, geometry) ||
      int64_t{depth} * result.registers() <= kMaxUnrolledProducts)
    return 0;
  uint32_t stepBytes = (sizeOf(op.getA()) + sizeOf(op.getB())) / depth *
                       bytesOf(elementOf(op.getA()));
  return std::min(depth, llvm::bit_floor(simt::kSharedBytes / stepBytes));
}

Distribution operandOf(tt::DotOp op, unsigned operand,
                       const Distribution &result, Geometry geometry) {
  if (stagedDepth(op, result, geometry) > 0) {
    ArrayRef<int64_t> own = shapeOf(op->getOperand(operand));
    return spread(own, innerAxis(own), false, geometry);
  }
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  uint32_t depth = shapeOf(op.getA()).back();
  AxisBits other(shape, shape.size() - 1 - operand);
  Distribution wanted =
      result.mapped(sizeOf(op->getOperand(operand)), [&](uint32_t index) {
        return other.replace(index, depth);
      });
  if (operand == 1 || !suitsDpas(op, result, geometry))
    return wanted;
  // The lanes of A run along K, with two bytes each. A row of tf32 takes
  // only 8.
  unsigned bits = bitsOf(op.getA().getType());
  for (unsigned lane : llvm::seq(geometry.laneBits()))
    wanted.threads[lane] = (bits == 8 ? 2 : 1) << lane;
  if (bits == 32)
    wanted.threads[3] = shape[shape.size() - 2] > 1 ? depth : 0;
  return wanted;
}

namespace {

class Rules : public simt::LayoutRules {
public:
  Rules(AddressAnalysis &analysis, Geometry geometry)
      : analysis(analysis), geometry(geometry) {}

  LogicalResult anchor(Operation *op,
                       std::optional<Distribution> &layout) override {
    Attribute encoding = op->getDiscardableAttr(ttg::kEncoding);
    if (encoding && isa<tt::LoadOp, tt::StoreOp, tt::DotOp>(op)) {
      llvm::Expected<LinearLayout> linear = layoutOf(
          encoding, shapeOf(op->getOperand(isa<tt::DotOp>(op) ? 2 : 0)));
      if (!linear)
        return emitError(op->getLoc()) << toString(linear.takeError());
      size_t lanes = 1 << linear->bases(kLane).size(),
             warps = 1 << linear->bases(kWarp).size();
      if (lanes != geometry.lanes || warps != geometry.warps)
        return emitError(op->getLoc())
               << "this layout is for " << warps << " sub-groups of " << lanes
               << " lanes, and the kernel has " << geometry.warps << " of "
               << geometry.lanes;
      layout = Distribution::of(*linear);
    }
    if (!layout && isa<tt::DotOp>(op))
      layout = accumulator(shapeOf(op->getResult(0)), geometry);
    return success();
  }

  std::optional<Distribution> forOperand(OpOperand &use,
                                         const Distribution &own) override {
    auto dot = dyn_cast<tt::DotOp>(use.getOwner());
    if (!dot)
      return std::nullopt;
    if (&use == &dot.getCMutable())
      return own;
    return operandOf(dot, use.getOperandNumber(), own, geometry);
  }

  Distribution forAccess(const Access &access) override {
    ArrayRef<int64_t> shape = shapeOf(access.pointers);
    if (shape.empty())
      return plain(access.pointers);
    bool inPairs = bitsOf(pointeeOf(elementOf(access.pointers))) == 8;
    return spread(shape,
                  View(analysis, access).runAxis.value_or(innerAxis(shape)),
                  inPairs, geometry);
  }

  Distribution plain(Value value) override {
    return spread(shapeOf(value), innerAxis(shapeOf(value)), false, geometry);
  }

private:
  AddressAnalysis &analysis;
  Geometry geometry;
};

} // namespace

FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, AddressAnalysis &analysis,
                                 Geometry geometry) {
  Rules rules(analysis, geometry);
  return simt::chooseLayouts(kernel, rules);
}

} // namespace anytile::xe
