// Conversions between float types, in integer arithmetic where the processor
// has no instruction.

#include "Target/Cpu/Elementwise.h"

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

static llvm::Value *decode(CodeBuilder &b, llvm::Value *values,
                           const Format &format) {
  llvm::Value *word =
      b.CreateZExt(values, b.vectorOf(b.getInt32Ty(), widthOf(values)));
  llvm::Value *magnitude = b.CreateAnd(word, format.magnitude());
  llvm::Value *normal =
      b.reinterpret(b.CreateAdd(b.CreateShl(magnitude, format.shift()),
                                b.integer(word, format.rebiasToSingle())),
                    b.getFloatTy());
  llvm::Value *tiny = b.CreateFMul(
      b.CreateSIToFP(magnitude, normal->getType()),
      b.real(normal, std::ldexp(1.0, 1 - format.bias - format.fraction)));
  llvm::Value *value = b.CreateSelect(
      b.CreateICmpSLT(magnitude, b.integer(word, 1 << format.fraction)), tiny,
      normal);
  value =
      b.CreateSelect(b.CreateICmpSGT(magnitude, b.integer(word, format.top)),
                     b.real(value, std::nan("")), value);
  if (format.hasInfinity)
    value = b.CreateSelect(
        b.CreateICmpEQ(magnitude, b.integer(word, format.top + 1)),
        b.real(value, HUGE_VAL), value);
  if (!format.hasNegativeZero)
    value = b.CreateSelect(
        b.CreateICmpEQ(word, b.integer(word, format.magnitude() + 1)),
        b.real(value, std::nan("")), value);
  llvm::Value *sign =
      b.CreateShl(b.CreateXor(word, magnitude), 32 - format.bits);
  return b.reinterpret(b.CreateOr(b.reinterpret(value, b.getInt32Ty()), sign),
                       b.getFloatTy());
}

/// The fields of an 8-bit float fit those of an f16, which then has the same
/// value but for a power of two, subnormals included.
static llvm::Value *decodeThroughHalf(CodeBuilder &b, llvm::Value *values,
                                      const Format &format) {
  constexpr int kHalfFraction = 10, kHalfBias = 15;
  constexpr int64_t kHalfSign = 0x8000;
  int shift = kHalfFraction - format.fraction;
  int64_t magnitude = format.magnitude() << shift;
  llvm::Value *half =
      b.CreateAnd(b.CreateShl(b.CreateSExt(values, b.vectorOf(b.getInt16Ty(),
                                                              widthOf(values))),
                              shift),
                  kHalfSign | magnitude);
  if (!format.hasInfinity) // Its largest magnitude is NaN.
    half = b.CreateSelect(b.CreateICmpEQ(b.CreateAnd(half, magnitude),
                                         b.integer(half, magnitude)),
                          b.CreateOr(half, kHalfSign - 1), half);
  llvm::Value *single =
      b.CreateFPExt(b.reinterpret(half, b.getHalfTy()),
                    b.vectorOf(b.getFloatTy(), widthOf(values)));
  return b.CreateFMul(single,
                      b.real(single, std::ldexp(1.0, kHalfBias - format.bias)));
}

llvm::Value *widenFloat(CodeBuilder &b, llvm::Value *values, Type from) {
  llvm::Type *single = b.vectorOf(b.getFloatTy(), widthOf(values));
  if (bitsOf(from) >= 32)
    return values;
  if (llvm::Value *known = b.exactSingles.lookup({values, from}))
    return known;
  if (from.isBF16())
    return b.CreateBitCast(
        b.CreateShl(
            b.CreateZExt(values, single->getWithNewType(b.getInt32Ty())), 16),
        single);
  if (from.isF16() && b.machine.convertsHalves)
    return b.CreateFPExt(b.reinterpret(values, b.getHalfTy()), single);
  if (isa<Float8E4M3FNType, Float8E5M2Type>(from) && b.machine.convertsHalves)
    return decodeThroughHalf(b, values, Format(from));
  return decode(b, values, Format(from));
}

static llvm::Value *encode(CodeBuilder &b, llvm::Value *single,
                           const Format &format, bool towardZero) {
  llvm::Value *word = b.reinterpret(single, b.getInt32Ty()),
              *magnitude = b.CreateAnd(word, kSingleMagnitude);
  llvm::Value *size = b.reinterpret(magnitude, b.getFloatTy());
  if (!towardZero) {
    llvm::Value *odd = b.CreateAnd(b.CreateLShr(magnitude, format.shift()), 1);
    magnitude = b.CreateAdd(
        magnitude,
        b.CreateAdd(odd, b.integer(word, (1 << (format.shift() - 1)) - 1)));
  }
  llvm::Value *code = b.CreateLShr(
      b.CreateSub(magnitude, b.integer(word, format.rebiasToSingle())),
      format.shift());
  if (format.bias != kSingleBias) {
    llvm::Value *units = b.CreateFMul(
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
  llvm::Value *isNan = b.CreateFCmpUNO(single, single),
              *signBit = b.integer(word, format.magnitude() + 1),
              *sign =
                  b.CreateAnd(b.CreateLShr(word, 32 - format.bits), signBit);
  if (format.hasNegativeZero) {
    code = b.CreateSelect(isNan, b.integer(word, format.magnitude()), code);
    code = b.CreateOr(code, sign);
  } else {
    code = b.CreateSelect(b.CreateIsNull(code), code, b.CreateOr(code, sign));
    code = b.CreateSelect(isNan, signBit, code);
  }
  return b.CreateTrunc(code, word->getType()->getWithNewBitWidth(format.bits));
}

/// A bf16 is the top half of an f32, so rounding is one sum.
llvm::Value *roundToBf16(CodeBuilder &b, llvm::Value *single,
                         bool hasShortNans) {
  llvm::Value *word = b.reinterpret(single, b.getInt32Ty());
  llvm::Value *odd = b.CreateAnd(b.CreateLShr(word, 16), 1);
  llvm::Value *rounded =
      b.CreateAdd(b.CreateAdd(word, b.integer(word, 0x7FFF)), odd);
  if (!hasShortNans)
    rounded = b.CreateSelect(b.CreateFCmpUNO(single, single),
                             b.CreateOr(word, kSingleMagnitude), rounded);
  return b.CreateTrunc(b.CreateLShr(rounded, 16),
                       word->getType()->getWithNewBitWidth(16));
}

/// Rounds f64 toward zero. With `sticky`, an inexact result is then made odd,
/// so that rounding it again gives what rounding once would have.
static llvm::Value *truncateDouble(CodeBuilder &b, llvm::Value *values,
                                   bool sticky) {
  llvm::Value *single =
      b.CreateFPTrunc(values, b.vectorOf(b.getFloatTy(), widthOf(values)));
  llvm::Value *back = b.CreateFPExt(single, values->getType()),
              *word = b.reinterpret(single, b.getInt32Ty());
  auto size = [&](llvm::Value *value) {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
  };
  word =
      b.CreateSub(word, b.CreateZExt(b.CreateFCmpOGT(size(back), size(values)),
                                     word->getType()));
  if (sticky)
    word = b.CreateOr(
        word, b.CreateZExt(b.CreateFCmpONE(back, values), word->getType()));
  return b.reinterpret(word, b.getFloatTy());
}

llvm::Value *narrowFloat(CodeBuilder &b, llvm::Value *values, Type to,
                         bool towardZero) {
  unsigned width = widthOf(values);
  bool fromDouble = values->getType()->getScalarType()->isDoubleTy();
  if (to.isF64() || (to.isF32() && !(fromDouble && towardZero)))
    return b.CreateFPCast(values, b.typeOf(to, width));
  if (fromDouble)
    values = truncateDouble(b, values, !to.isF32());
  if (to.isF32())
    return values;
  if (to.isF16() && !towardZero && b.machine.convertsHalves)
    return b.reinterpret(
        b.CreateFPTrunc(values, b.vectorOf(b.getHalfTy(), width)),
        b.getInt16Ty());
  if (to.isBF16() && !towardZero)
    return roundToBf16(b, values, /*hasShortNans=*/false);
  return encode(b, values, Format(to), towardZero);
}

/// Where an i64 has more digits than f64, its low bits become one sticky bit.
/// It then converts exactly, and stays on its side of every coarser tie.
static llvm::Value *fitToDouble(CodeBuilder &b, llvm::Value *values,
                                bool isSigned) {
  constexpr int64_t kLowBits = (1 << 11) - 1, kExact = int64_t{1} << 53;
  llvm::Value *carry =
      b.CreateAdd(b.CreateAnd(values, kLowBits), b.integer(values, kLowBits));
  llvm::Value *sticky =
      b.CreateAnd(b.CreateOr(values, carry), b.integer(values, ~kLowBits));
  llvm::Value *size = isSigned ? b.CreateBinaryIntrinsic(llvm::Intrinsic::abs,
                                                         values, b.getFalse())
                               : values;
  return b.CreateSelect(b.CreateICmpUGT(size, b.integer(size, kExact)), sticky,
                        values);
}

llvm::Value *integerToFloat(CodeBuilder &b, llvm::Value *values, Type to,
                            bool isSigned, unsigned digits) {
  unsigned bits = values->getType()->getScalarSizeInBits();
  // Of the narrow types, only bf16 reaches the integers that f32 must round.
  bool mayRoundTwice = to.isBF16() && digits > kSingleFraction + 1;
  if (mayRoundTwice && bits == 64)
    values = fitToDouble(b, values, isSigned);
  llvm::Type *wide = values->getType()->getWithNewType(
      to.isF64() || mayRoundTwice ? b.getDoubleTy() : b.getFloatTy());
  llvm::Value *real =
      isSigned ? b.CreateSIToFP(values, wide) : b.CreateUIToFP(values, wide);
  if (bitsOf(to) != 16 || std::cmp_greater(digits, Format(to).fraction + 1))
    return narrowFloat(b, real, to);
  llvm::Value *exact =
      to.isBF16()
          ? b.CreateTrunc(b.CreateLShr(b.reinterpret(real, b.getInt32Ty()), 16),
                          b.typeOf(to, widthOf(real)))
          : narrowFloat(b, real, to);
  b.exactSingles[{exact, to}] = real;
  return exact;
}

} // namespace anytile::cpu
