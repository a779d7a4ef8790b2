// Conversions between float types, in integer arithmetic where the processor
// has no instruction.

#include "Target/Cpu/Lanewise.h"

#include "Dialect/Tile/FloatFormat.h"

#include <cmath>

namespace anytile::cpu {
namespace {

constexpr int kSingleFraction = 23, kSingleBias = 127;
constexpr int64_t kSingleMagnitude = 0x7FFFFFFF;

/// A format as it relates to f32.
struct Format : FloatFormat {
  using FloatFormat::FloatFormat;

  int shift() const { return kSingleFraction - fraction; }

  /// What to add to an exponent field, in its place in an f32, to change bias.
  int64_t rebiasToSingle() const {
    return int64_t{kSingleBias - bias} << kSingleFraction;
  }
};

} // namespace

static Code decode(CodeBuilder &b, Code lanes, const Format &format) {
  Code word = b.CreateZExt(lanes, b.vectorOf(b.getInt32Ty(), widthOf(lanes)));
  Code magnitude = b.CreateAnd(word, format.magnitude());
  Code normal =
      b.reinterpret(b.CreateAdd(b.CreateShl(magnitude, format.shift()),
                                b.integer(word, format.rebiasToSingle())),
                    b.getFloatTy());
  Code tiny = b.CreateFMul(
      b.CreateSIToFP(magnitude, normal->getType()),
      b.real(normal, std::ldexp(1.0, 1 - format.bias - format.fraction)));
  Code value = b.CreateSelect(
      b.CreateICmpSLT(magnitude, b.integer(word, 1 << format.fraction)), tiny,
      normal);
  value =
      b.CreateSelect(b.CreateICmpSGT(magnitude, b.integer(word, format.top)),
                     b.real(value, std::nan("")), value);
  if (format.hasInfinity)
    value = b.CreateSelect(
        b.CreateICmpEQ(magnitude, b.integer(word, format.top + 1)),
        b.real(value, HUGE_VAL), value);
  Code sign = b.CreateShl(b.CreateXor(word, magnitude), 32 - format.bits);
  return b.reinterpret(b.CreateOr(b.reinterpret(value, b.getInt32Ty()), sign),
                       b.getFloatTy());
}

Code widenFloat(CodeBuilder &b, Code lanes, Type from) {
  llvm::Type *single = b.vectorOf(b.getFloatTy(), widthOf(lanes));
  if (bitsOf(from) >= 32)
    return lanes;
  if (from.isBF16())
    return b.CreateBitCast(
        b.CreateShl(b.CreateZExt(lanes, single->getWithNewType(b.getInt32Ty())),
                    16),
        single);
  if (from.isF16() && b.machine.convertsHalves)
    return b.CreateFPExt(b.reinterpret(lanes, b.getHalfTy()), single);
  return decode(b, lanes, Format(from));
}

static Code encode(CodeBuilder &b, Code single, const Format &format,
                   bool towardZero) {
  Code word = b.reinterpret(single, b.getInt32Ty()),
       magnitude = b.CreateAnd(word, kSingleMagnitude);
  Code size = b.reinterpret(magnitude, b.getFloatTy());
  if (!towardZero) {
    Code odd = b.CreateAnd(b.CreateLShr(magnitude, format.shift()), 1);
    magnitude = b.CreateAdd(
        magnitude,
        b.CreateAdd(odd, b.integer(word, (1 << (format.shift() - 1)) - 1)));
  }
  Code code = b.CreateLShr(
      b.CreateSub(magnitude, b.integer(word, format.rebiasToSingle())),
      format.shift());
  if (format.bias != kSingleBias) {
    Code units = b.CreateFMul(
        size, b.real(size, std::ldexp(1.0, format.bias - 1 + format.fraction)));
    if (!towardZero)
      units = b.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, units);
    code = b.CreateSelect(
        b.CreateFCmpOLT(size, b.real(size, std::ldexp(1.0, 1 - format.bias))),
        b.CreateFPToSI(units, word->getType()), code);
    code = b.min(
        code, b.integer(word, format.top + (format.bits > 8 && !towardZero)));
    if (format.bits > 8 && towardZero)
      code = b.CreateSelect(b.CreateFCmpOEQ(size, b.real(size, HUGE_VAL)),
                            b.integer(word, format.top + 1), code);
  }
  code = b.CreateSelect(b.CreateFCmpUNO(single, single),
                        b.integer(word, format.magnitude()), code);
  code = b.CreateOr(code, b.CreateAnd(b.CreateLShr(word, 32 - format.bits),
                                      format.magnitude() + 1));
  return b.CreateTrunc(code, word->getType()->getWithNewBitWidth(format.bits));
}

/// Rounds f64 toward zero. With `sticky`, an inexact result is then made odd,
/// so that rounding it again gives what rounding once would have.
static Code truncateDouble(CodeBuilder &b, Code lanes, bool sticky) {
  Code single =
      b.CreateFPTrunc(lanes, b.vectorOf(b.getFloatTy(), widthOf(lanes)));
  Code back = b.CreateFPExt(single, lanes->getType()),
       word = b.reinterpret(single, b.getInt32Ty());
  auto size = [&](Code value) {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
  };
  word =
      b.CreateSub(word, b.CreateZExt(b.CreateFCmpOGT(size(back), size(lanes)),
                                     word->getType()));
  if (sticky)
    word = b.CreateOr(
        word, b.CreateZExt(b.CreateFCmpONE(back, lanes), word->getType()));
  return b.reinterpret(word, b.getFloatTy());
}

Code narrowFloat(CodeBuilder &b, Code lanes, Type to, bool towardZero) {
  unsigned width = widthOf(lanes);
  bool fromDouble = lanes->getType()->getScalarType()->isDoubleTy();
  if (to.isF64() || (to.isF32() && !(fromDouble && towardZero)))
    return b.CreateFPCast(lanes, b.typeOf(to, width));
  if (fromDouble)
    lanes = truncateDouble(b, lanes, !to.isF32());
  if (to.isF32())
    return lanes;
  if (to.isF16() && !towardZero && b.machine.convertsHalves)
    return b.reinterpret(
        b.CreateFPTrunc(lanes, b.vectorOf(b.getHalfTy(), width)),
        b.getInt16Ty());
  return encode(b, lanes, Format(to), towardZero);
}

} // namespace anytile::cpu
