#include "Transforms/Legalize/Unsupported.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Passes.h"

namespace anytile::legalize {

/// Triton counts only integers of 32 bits.
static void widenHistogram(tt::HistogramOp op) {
  TileBuilder b(op);
  Value elements = op.getSrc();
  if (bitsOf(elements.getType()) < 32)
    elements = b.make<arith::ExtUIOp>(
        withElement(elements.getType(), b.getI32Type()), elements);
  Value counted =
      b.compare(arith::CmpIPredicate::ult, elements, shapeOf(op.getType())[0]);
  if (Value mask = op.getMask())
    counted = b.select(mask, counted, b.boolean(shapeOf(mask), false));
  op.getSrcMutable().set(b.resize(elements, 32));
  op.getMaskMutable().assign(counted);
}

/// How many bits the elements of a tile need, as signed integers.
static unsigned signedBitsOf(Value tile) {
  if (auto extension = tile.getDefiningOp<arith::ExtSIOp>())
    return bitsOf(extension.getIn().getType());
  if (auto extension = tile.getDefiningOp<arith::ExtUIOp>())
    return bitsOf(extension.getIn().getType()) + 1;
  return bitsOf(tile.getType());
}

/// The digits of a tile in base 256, lowest first, as far as a result of `bits`
/// depends on them. Each is from -128 to 127, so 200 is -56 + 1 * 256.
static SmallVector<Value> digitsOf(TileBuilder &b, Value tile, unsigned bits) {
  unsigned needed = signedBitsOf(tile);
  size_t count = std::min(needed <= 8 ? 1 : needed / 8 + 1, bits / 8);
  Value rest = b.resize(tile, bits);
  SmallVector<Value> digits = {b.resize(rest, 8)};
  while (digits.size() < count) {
    rest = b.with<arith::ShRSIOp>(
        b.make<arith::SubIOp>(rest, b.resize(digits.back(), bits)), 8);
    digits.push_back(b.resize(rest, 8));
  }
  return digits;
}

/// Matrix units multiply only signed bytes, so this is long multiplication,
/// with one dot for each pair of digits.
static void multiplyByDigits(tt::DotOp op) {
  TileBuilder b(op);
  unsigned bits = std::max(bitsOf(op.getType()), 32U);
  SmallVector<Value> left = digitsOf(b, op.getA(), bits),
                     right = digitsOf(b, op.getB(), bits);
  Type partial = withElement(op.getType(), b.getI32Type());
  Value sum = b.resize(op.getC(), bits);
  for (auto [i, x] : llvm::enumerate(left))
    for (auto [j, y] : llvm::enumerate(right)) {
      auto shift = static_cast<int64_t>(8 * (i + j));
      if (shift >= bits)
        continue;
      Value product = b.make<tt::DotOp>(partial, x, y, b.zero(partial));
      sum = b.make<arith::AddIOp>(
          sum, b.with<arith::ShLIOp>(b.resize(product, bits), shift));
    }
  op.replaceAllUsesWith(b.resize(sum, bitsOf(op.getType())));
  op.erase();
}

/// The matrix units that take scales came after Hopper, in the GPUs that have
/// its block copies and not its warpgroups.
static bool scalesInHardware(const Device &device) {
  return device.blockCopy && !device.hasWarpgroups;
}

bool hasUnsupportedTypes(Operation *op, const Device &device) {
  if (auto histogram = dyn_cast<tt::HistogramOp>(op))
    return bitsOf(histogram.getSrc().getType()) != 32;
  if (auto dot = dyn_cast<tt::DotOp>(op))
    return elementOf(dot).isInteger() && !(elementOf(dot.getA()).isInteger(8) &&
                                           elementOf(dot.getB()).isInteger(8) &&
                                           elementOf(dot).isInteger(32));
  auto isFloat = [](Value scales) {
    return scales && isa<FloatType>(elementOf(scales));
  };
  auto scaled = dyn_cast<tt::DotScaledOp>(op);
  return scaled && !scalesInHardware(device) &&
         (isFloat(scaled.getAScale()) || isFloat(scaled.getBScale()));
}

void replaceUnsupportedTypes(ModuleOp module, const Device &device) {
  module.walk([&](Operation *op) {
    if (!hasUnsupportedTypes(op, device))
      return;
    if (auto histogram = dyn_cast<tt::HistogramOp>(op))
      widenHistogram(histogram);
    else if (auto dot = dyn_cast<tt::DotOp>(op))
      multiplyByDigits(dot);
    else
      expandScaledDot(cast<tt::DotScaledOp>(op));
  });
}

bool isStridedDescriptor(Operation *op) {
  auto make = dyn_cast<tt::MakeDescriptorOp>(op);
  return make && !make.getStrides().empty() &&
         uniformInteger(make.getStrides().back()) != 1;
}

/// Triton shares the source's columns out among the warps, and lays the warps
/// that are left over along the axis. It then asserts that no column of the
/// result spans two warps.
static bool mayCrashTriton(tt::GatherOp op, const Device &device) {
  ArrayRef<int64_t> source = shapeOf(op.getSrc());
  int64_t length = source[op.getAxis()],
          columns = countElements(source) / length,
          lanesAlong = std::max(device.warpSize / columns, length);
  return source.size() > 1 && !op.getEfficientLayout() &&
         shapeOf(op.getType())[op.getAxis()] > lanesAlong &&
         columns * std::min(length, device.warpSize) < device.threadsPerBlock;
}

bool protectWideningGathers(ModuleOp module, const Device &device) {
  bool found = false;
  module.walk([&](tt::GatherOp op) {
    if (mayCrashTriton(op, device)) {
      op.setEfficientLayout(true);
      found = true;
    }
  });
  return found;
}

} // namespace anytile::legalize
