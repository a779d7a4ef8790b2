// Elementary functions of f32 vectors. Each reduces its argument and applies a
// polynomial, fitted by least squares at Chebyshev nodes over the stated range.
// Every other function calls the host, one lane at a time.

#include "Target/Cpu/Elementwise.h"

#include "llvm/IR/IntrinsicsX86.h"

#include <numbers>

namespace anytile::cpu {
namespace {

using llvm::Intrinsic::ID;
namespace Intrinsic = llvm::Intrinsic;

constexpr unsigned kAvx512Singles = 16;

bool fillsAvx512(CodeBuilder &b, llvm::Value *x) {
  return b.machine.hasAvx512 && x->getType()->getScalarType()->isFloatTy() &&
         widthOf(x) % kAvx512Singles == 0;
}

/// A two-operand AVX-512 instruction, unmasked and in the current rounding
/// mode.
llvm::Value *avx512(CodeBuilder &b, ID id, llvm::Value *x, llvm::Value *y,
                    std::optional<int> control = {}) {
  return b.inGroups({x, y}, kAvx512Singles, [&](ArrayRef<llvm::Value *> in) {
    SmallVector<llvm::Value *> arguments(in);
    if (control)
      arguments.push_back(b.getInt32(*control));
    constexpr int kCurrentRounding = 4;
    arguments.append({b.real(in[0], 0), b.getInt16(UINT16_MAX),
                      b.getInt32(kCurrentRounding)});
    return b.CreateIntrinsic(id, {}, arguments);
  });
}

llvm::Value *callHost(CodeBuilder &b, StringRef symbol, llvm::Type *result,
                      ArrayRef<llvm::Value *> in) {
  return b.inGroups(in, 1, [&](ArrayRef<llvm::Value *> lanes) {
    SmallVector<llvm::Value *> bits(4, b.index(0));
    for (auto [slot, lane] : llvm::zip(bits, lanes))
      slot = b.CreateZExt(
          b.CreateBitCast(lane,
                          b.getIntNTy(lane->getType()->getScalarSizeInBits())),
          b.getInt64Ty());
    llvm::Value *out =
        b.CreateTrunc(b.call(symbol, b.getInt64Ty(), bits),
                      b.getIntNTy(result->getScalarSizeInBits()));
    return b.CreateBitCast(out, result->getScalarType());
  });
}

class Math {
public:
  explicit Math(CodeBuilder &b) : b(b) {}

  llvm::Value *exp(llvm::Value *x) {
    llvm::Value *limited = atMost(x, 89);
    llvm::Value *n = round(mul(limited, std::numbers::log2e));
    // ln 2 in two parts, the first short enough for its product to be exact.
    constexpr double kHigh = 0.693359375;
    llvm::Value *r = fma(n, kHigh - std::numbers::ln2, fma(n, -kHigh, limited));
    // |r| <= ln 2 / 2
    llvm::Value *e = polynomial(
        r, {0.00139336435, 0.00836317557, 0.041666465, 0.16666577, 0.5, 1, 1});
    return b.CreateSelect(below(x, -104), b.real(x, 0), scale(e, n));
  }

  llvm::Value *exp2(llvm::Value *x) {
    llvm::Value *limited = atMost(x, 129), *n = round(limited);
    // |r| <= 1/2
    llvm::Value *e = polynomial(b.CreateFSub(limited, n),
                                {0.000154614475, 0.00133908674, 0.00961805667,
                                 0.055503571, 0.240226509, 0.693147188, 1});
    return b.CreateSelect(below(x, -151), b.real(x, 0), scale(e, n));
  }

  llvm::Value *log(llvm::Value *x, bool binary) {
    llvm::Value *subnormal = below(x, 0x1p-126);
    llvm::Value *word = bits(b.CreateSelect(subnormal, mul(x, 0x1p23), x));
    constexpr int64_t kRootHalf = 0x3F3504F3;
    llvm::Value *power =
        b.CreateAShr(b.CreateSub(word, b.integer(word, kRootHalf)), kFraction);
    llvm::Value *f =
        b.CreateFSub(fromBits(b.CreateSub(word, b.CreateShl(power, kFraction))),
                     b.real(x, 1));
    llvm::Value *n =
        b.CreateFSub(b.CreateSIToFP(power, x->getType()),
                     b.CreateSelect(subnormal, b.real(x, 23), b.real(x, 0)));
    // sqrt(1/2) <= 1 + f < sqrt(2)
    llvm::Value *tail = polynomial(
        f, {0.0694197229, -0.116565787, 0.117889063, -0.124027494, 0.142330141,
            -0.166685818, 0.200014524, -0.249999913, 0.333333226, -0.5});
    llvm::Value *near = fma(b.CreateFMul(f, f), tail, f);
    llvm::Value *y = binary ? fma(near, std::numbers::log2e, n)
                            : fma(n, std::numbers::ln2, near);
    y = b.CreateSelect(below(x, HUGE_VAL), y, x);
    y = b.CreateSelect(below(x, 0), b.real(x, std::nan("")), y);
    return b.CreateSelect(b.CreateFCmpOEQ(x, b.real(x, 0)),
                          b.real(x, -HUGE_VAL), y);
  }

  /// The sine or, a quarter turn on, the cosine.
  llvm::Value *sine(llvm::Value *x, bool cosine) {
    llvm::Value *huge = b.CreateNot(below(abs(x), 1e6));
    auto exact = [&] {
      return SmallVector<llvm::Value *>{
          callHost(b, cosine ? "__nv_cosf" : "__nv_sinf", x->getType(), x)};
    };
    auto reduced = [&] {
      llvm::Value *wide =
          b.CreateFPExt(x, x->getType()->getWithNewType(b.getDoubleTy()));
      llvm::Value *n = round(mul(wide, 2 * std::numbers::inv_pi));
      // pi / 2 in two parts, as for ln 2.
      constexpr double kHigh = 0x1.921FB544p0, kLow = 0x1.0B4611A626331p-34;
      llvm::Value *r = b.CreateFPTrunc(fma(n, -kLow, fma(n, -kHigh, wide)),
                                       x->getType()),
                  *z = b.CreateFMul(r, r);
      // |r| <= pi / 4
      llvm::Value *odd =
          fma(b.CreateFMul(r, z),
              polynomial(z, {-0.000195876573, 0.00833274715, -0.166666647}), r);
      llvm::Value *even = polynomial(
          z, {2.44634473e-05, -0.00138875864, 0.0416666506, -0.5, 1});
      llvm::Value *quarter = b.CreateFPToSI(n, bits(x)->getType());
      quarter = b.CreateAdd(quarter, b.integer(quarter, cosine));
      llvm::Value *y =
          b.CreateSelect(b.CreateTrunc(quarter, huge->getType()), even, odd);
      y = fromBits(
          b.CreateXor(bits(y), b.CreateShl(b.CreateAnd(quarter, 2), 30)));
      return SmallVector<llvm::Value *>{
          cosine ? y : b.CreateSelect(b.CreateFCmpOEQ(x, b.real(x, 0)), x, y)};
    };
    return b.choose(widthOf(x) == 1 ? huge : b.CreateOrReduce(huge), exact,
                    reduced)[0];
  }

  llvm::Value *tanh(llvm::Value *x) {
    llvm::Value *size = abs(x), *z = b.CreateFMul(x, x);
    // |x| < 5/8
    llvm::Value *small =
        fma(b.CreateFMul(size, z),
            polynomial(z, {-0.00610434769, 0.0210031135, -0.0538523429,
                           0.133327806, -0.333333291}),
            size);
    llvm::Value *large = b.CreateFSub(
        b.real(x, 1),
        b.CreateFDiv(b.real(x, 2), b.CreateFAdd(exp(mul(atMost(size, 10), 2)),
                                                b.real(x, 1))));
    return b.CreateCopySign(b.CreateSelect(below(size, 0.625), small, large),
                            x);
  }

  llvm::Value *erf(llvm::Value *x) {
    llvm::Value *size = atMost(abs(x), 4);
    // |x| < 1
    llvm::Value *small =
        fma(size,
            polynomial(b.CreateFMul(size, size),
                       {7.88249361e-05, -0.000801885385, 0.0051893118,
                        -0.0268543287, 0.112835975, -0.376126269, 0.128379166}),
            size);
    // log2(erfc(|x|)) for 1 <= |x| <= 4
    llvm::Value *power = polynomial(
        b.CreateFSub(size, b.real(x, 1)),
        {2.32859869e-06, -4.71445758e-05, 0.000459972883, -0.00295842037,
         0.0145314899, -0.0599749863, -1.21634544, -3.80722525, -2.6684167});
    return b.CreateCopySign(
        b.CreateSelect(below(size, 1), small,
                       b.CreateFSub(b.real(x, 1), exp2(power))),
        x);
  }

private:
  static constexpr int kFraction = 23;

  llvm::Value *bits(llvm::Value *x) { return b.reinterpret(x, b.getInt32Ty()); }
  llvm::Value *fromBits(llvm::Value *x) {
    return b.reinterpret(x, b.getFloatTy());
  }
  llvm::Value *abs(llvm::Value *x) {
    return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  }
  llvm::Value *round(llvm::Value *x) {
    return b.CreateUnaryIntrinsic(Intrinsic::roundeven, x);
  }
  llvm::Value *mul(llvm::Value *x, double y) {
    return b.CreateFMul(x, b.real(x, y));
  }
  llvm::Value *below(llvm::Value *x, double y) {
    return b.CreateFCmpOLT(x, b.real(x, y));
  }
  /// Keeps a NaN.
  llvm::Value *atMost(llvm::Value *x, double y) {
    return b.CreateSelect(b.CreateFCmpOGT(x, b.real(x, y)), b.real(x, y), x);
  }
  llvm::Value *fma(llvm::Value *x, llvm::Value *y, llvm::Value *z) {
    return b.CreateIntrinsic(Intrinsic::fmuladd, x->getType(), {x, y, z});
  }
  llvm::Value *fma(llvm::Value *x, double y, llvm::Value *z) {
    return fma(x, b.real(x, y), z);
  }

  /// Takes the coefficient of the highest power first.
  llvm::Value *polynomial(llvm::Value *x, ArrayRef<double> coefficients) {
    llvm::Value *sum = b.real(x, coefficients[0]);
    for (double coefficient : coefficients.drop_front())
      sum = fma(sum, x, b.real(x, coefficient));
    return sum;
  }

  /// `x * 2^n`, for a whole `n` below 250 in size.
  llvm::Value *scale(llvm::Value *x, llvm::Value *n) {
    if (fillsAvx512(b, x))
      return avx512(b, Intrinsic::x86_avx512_mask_scalef_ps_512, x, n);
    // Adding this leaves the integer in the low bits.
    llvm::Value *shifter = b.real(x, 0x1.8p23);
    llvm::Value *whole =
                    b.CreateSub(bits(b.CreateFAdd(n, shifter)), bits(shifter)),
                *half = b.CreateAShr(whole, 1);
    for (llvm::Value *power : {half, b.CreateSub(whole, half)})
      x = b.CreateFMul(x, fromBits(b.CreateAdd(b.CreateShl(power, kFraction),
                                               bits(b.real(x, 1)))));
    return x;
  }

  CodeBuilder &b;
};

} // namespace

llvm::Value *emitExtreme(CodeBuilder &b, llvm::Value *x, llvm::Value *y,
                         bool larger) {
  // The control word picks the minimum or maximum, and keeps the winner's sign.
  if (fillsAvx512(b, x))
    return avx512(b, Intrinsic::x86_avx512_mask_range_ps_512, x, y, 4 + larger);
  return b.CreateBinaryIntrinsic(
      larger ? Intrinsic::maximumnum : Intrinsic::minimumnum, x, y);
}

llvm::Value *emitLibdevice(CodeBuilder &b, StringRef symbol, llvm::Type *result,
                           ArrayRef<llvm::Value *> in) {
  StringRef name = symbol;
  name.consume_front("__nv_");
  name.consume_front("fast_");
  bool isSingle =
      in[0]->getType()->getScalarType()->isFloatTy() && name.consume_back("f");
  ID native = llvm::StringSwitch<ID>(name)
                  .Case("floor", Intrinsic::floor)
                  .Case("ceil", Intrinsic::ceil)
                  .Case("trunc", Intrinsic::trunc)
                  .Cases({"rint", "nearbyint"}, Intrinsic::roundeven)
                  .Case("fabs", Intrinsic::fabs)
                  .Cases({"sqrt", "rsqrt"}, Intrinsic::sqrt)
                  .Case("copysign", Intrinsic::copysign)
                  .Case("fma", Intrinsic::fma)
                  .Default(Intrinsic::not_intrinsic);
  if (native != Intrinsic::not_intrinsic) {
    llvm::Value *y = b.CreateIntrinsic(native, result, in);
    return name == "rsqrt" ? b.CreateFDiv(b.real(y, 1), y) : y;
  }
  Math math(b);
  if (isSingle && (name == "exp" || name == "exp2"))
    return name == "exp" ? math.exp(in[0]) : math.exp2(in[0]);
  if (isSingle && (name == "log" || name == "log2"))
    return math.log(in[0], name == "log2");
  if (isSingle && (name == "sin" || name == "cos"))
    return math.sine(in[0], name == "cos");
  if (isSingle && (name == "tanh" || name == "erf"))
    return name == "tanh" ? math.tanh(in[0]) : math.erf(in[0]);
  return callHost(b, symbol, result, in);
}

} // namespace anytile::cpu
