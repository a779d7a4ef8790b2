#include "Emulator/Hopper/Arithmetic.h"

#include "Reference/Element.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace anytile::emulator::hopper {

/// What `cvt` makes of any NaN.
constexpr uint16_t kNarrowNan = 0x7FFF;

/// Drops the low bits, rounding to the nearest and ties to even.
static uint32_t roundOff(uint32_t bits, unsigned dropped) {
  uint32_t isOdd = (bits >> dropped) & 1;
  return (bits + (1U << (dropped - 1)) - 1 + isOdd) >> dropped;
}

uint16_t roundToF16(float value) {
  if (std::isnan(value))
    return kNarrowNan;
  uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  float size = std::abs(value);
  if (size >= 0x1p16F)
    return sign | 0x7C00;
  if (size < 0x1p-14F)
    return sign | std::lrint(size * 0x1p24F);
  constexpr uint32_t kChangeOfBias = (127 - 15) << 23;
  return sign | roundOff(asBits(size) - kChangeOfBias, 13);
}

uint16_t roundToBf16(float value) {
  return std::isnan(value) ? kNarrowNan : roundOff(asBits(value), 16);
}

static std::vector<float> tabulate(const llvm::fltSemantics &semantics) {
  unsigned width = APFloat::semanticsSizeInBits(semantics);
  std::vector<float> values(1 << width);
  for (auto [bits, value] : llvm::enumerate(values))
    value = APFloat(semantics, APInt(width, bits)).convertToFloat();
  return values;
}

ArrayRef<float> valuesOfF16() {
  static const std::vector<float> values = tabulate(APFloat::IEEEhalf());
  return values;
}

ArrayRef<float> valuesOfBf16() {
  static const std::vector<float> values = tabulate(APFloat::BFloat());
  return values;
}

ArrayRef<float> valuesOfBytes(Type type) {
  static const std::vector<float> e4m3 = tabulate(APFloat::Float8E4M3FN()),
                                  e5m2 = tabulate(APFloat::Float8E5M2());
  static const auto integers =
      llvm::map_to_vector(llvm::seq(256), [](int bits) {
        return static_cast<float>(llvm::SignExtend32<8>(bits));
      });
  if (type.isInteger())
    return integers;
  return isa<Float8E5M2Type>(type) ? e5m2 : e4m3;
}

/// Takes a function of the bits of one, two or three operands.
template <typename Function>
static WarpFunction onBits(const Function &function) {
  return [=](Lanes &result, const Lanes &x, const Lanes &y, const Lanes &z) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if constexpr (std::is_invocable_v<Function, uint64_t>)
        result[lane] = function(x[lane]);
      else if constexpr (std::is_invocable_v<Function, uint64_t, uint64_t>)
        result[lane] = function(x[lane], y[lane]);
      else
        result[lane] = function(x[lane], y[lane], z[lane]);
    }
  };
}

template <typename Function>
static WarpFunction onFloats(Function function) {
  return onBits([=](uint64_t x, uint64_t y) {
    return asBits(function(asFloat(x), asFloat(y)));
  });
}

/// Ignores NaN, and puts +0 above -0.
static float larger(float x, float y) {
  if (x == y)
    return std::signbit(x) ? y : x;
  return x > y || std::isnan(y) ? x : y;
}

static WarpFunction f32Function(Operation *op) {
  return llvm::TypeSwitch<Operation *, WarpFunction>(op)
      .Case([](arith::AddFOp) { return onFloats(std::plus<>()); })
      .Case([](arith::SubFOp) { return onFloats(std::minus<>()); })
      .Case([](arith::MulFOp) { return onFloats(std::multiplies<>()); })
      .Case([](arith::DivFOp) { return onFloats(std::divides<>()); })
      .Case([](arith::MaxNumFOp) {
        return onFloats([](float x, float y) { return larger(x, y); });
      })
      .Case([](math::FmaOp) {
        return onBits([](uint64_t x, uint64_t y, uint64_t z) {
          return asBits(std::fma(asFloat(x), asFloat(y), asFloat(z)));
        });
      })
      .Case([](math::Exp2Op) {
        return onBits(
            [](uint64_t x) { return asBits(std::exp2(double{asFloat(x)})); });
      })
      .Case([](arith::TruncFOp narrow) -> WarpFunction {
        if (narrow.getRoundingmode() || bitsOf(narrow.getType()) != 16)
          return {};
        auto round = narrow.getType().isF16() ? roundToF16 : roundToBf16;
        return onBits([=](uint64_t x) { return round(asFloat(x)); });
      })
      .Default(WarpFunction());
}

static WarpFunction comparison(arith::CmpIPredicate predicate, unsigned width) {
  using enum arith::CmpIPredicate;
  // With their signs flipped, signed numbers are in the order of unsigned ones.
  uint64_t flip = llvm::is_contained({slt, sle, sgt, sge}, predicate)
                      ? uint64_t{1} << (width - 1)
                      : 0;
  bool ifBelow = llvm::is_contained({ne, slt, sle, ult, ule}, predicate),
       ifEqual = llvm::is_contained({eq, sle, sge, ule, uge}, predicate),
       ifAbove = llvm::is_contained({ne, sgt, sge, ugt, uge}, predicate);
  return onBits([=](uint64_t x, uint64_t y) {
    if (x == y)
      return ifEqual;
    return (x ^ flip) < (y ^ flip) ? ifBelow : ifAbove;
  });
}

static WarpFunction integerFunction(Operation *op, unsigned width) {
  auto kept =
      llvm::maskTrailingOnes<uint64_t>(bitsOf(op->getResult(0).getType()));
  auto wrapping = [=](auto function) {
    return onBits(
        [=](uint64_t x, uint64_t y) { return function(x, y) & kept; });
  };
  return llvm::TypeSwitch<Operation *, WarpFunction>(op)
      .Case([&](arith::AddIOp) { return wrapping(std::plus<>()); })
      .Case([&](arith::SubIOp) { return wrapping(std::minus<>()); })
      .Case([&](arith::MulIOp) { return wrapping(std::multiplies<>()); })
      .Case([&](arith::AndIOp) { return wrapping(std::bit_and<>()); })
      .Case([&](arith::OrIOp) { return wrapping(std::bit_or<>()); })
      .Case([&](arith::XOrIOp) { return wrapping(std::bit_xor<>()); })
      .Case([&](arith::ShLIOp) {
        return wrapping(
            [=](uint64_t x, uint64_t y) { return y < width ? x << y : 0; });
      })
      .Case([&](arith::ShRUIOp) {
        return wrapping(
            [=](uint64_t x, uint64_t y) { return y < width ? x >> y : 0; });
      })
      .Case<arith::ExtUIOp, arith::TruncIOp>(
          [&](auto) { return onBits([=](uint64_t x) { return x & kept; }); })
      .Case([&](arith::ExtSIOp) {
        return onBits(
            [=](uint64_t x) { return llvm::SignExtend64(x, width) & kept; });
      })
      .Case([&](arith::CmpIOp compare) {
        return comparison(compare.getPredicate(), width);
      })
      .Default(WarpFunction());
}

static WarpFunction fastFunction(Operation *op) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (isa<arith::BitcastOp>(op))
    return onBits([](uint64_t x) { return x; });
  if (isa<arith::SelectOp>(op))
    return onBits([](uint64_t x, uint64_t y, uint64_t z) { return x ? y : z; });
  if (isa<arith::ExtFOp>(op) && bitsOf(from) == 16 && to.isF32())
    return onBits([values = from.isF16() ? valuesOfF16() : valuesOfBf16()](
                      uint64_t x) { return asBits(values[x & 0xFFFF]); });
  if (from.isF32())
    return f32Function(op);
  return from.isInteger() ? integerFunction(op, bitsOf(from)) : WarpFunction();
}

WarpFunction warpFunction(Operation *op) {
  size_t count = op->getNumOperands();
  if (count == 0 || count > 3 || op->getNumResults() != 1 || !isElementwise(op))
    return {};
  if (WarpFunction fast = fastFunction(op))
    return fast;
  reference::ElementFunction function = reference::elementFunction(op);
  if (!function)
    return {};
  return onBits([=](uint64_t x, uint64_t y, uint64_t z) {
    std::array<reference::Element, 3> operands = {{{x}, {y}, {z}}};
    return function(ArrayRef(operands).take_front(count)).bits;
  });
}

} // namespace anytile::emulator::hopper
