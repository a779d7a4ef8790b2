#include "Target/Cpu/Elementwise.h"

#include "Checking/Calls.h"
#include "Dialect/Tile/FloatFormat.h"
#include "Runtime/HostCalls.h"
#include "Runtime/Libdevice.h"
#include "Target/Cpu/KnownValues.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::cpu {

namespace Intrinsic = llvm::Intrinsic;

/// Divides by 1 where the true divisor would trap. For -1 that also gives the
/// right, wrapped answer.
static llvm::Value *emitDivision(CodeBuilder &b, Operation *op, llvm::Value *x,
                                 llvm::Value *y) {
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op),
       isQuotient = isa<arith::DivSIOp, arith::DivUIOp>(op);
  unsigned bits = x->getType()->getScalarSizeInBits();
  llvm::Value *traps = b.CreateICmpEQ(y, b.integer(y, 0));
  if (isSigned)
    traps = b.CreateOr(
        traps,
        b.CreateAnd(b.CreateICmpEQ(y, b.integer(y, -1)),
                    b.CreateICmpEQ(x, b.integer(x, llvm::minIntN(bits)))));
  if (bits == 1)
    return isQuotient ? x : b.integer(x, 0);
  bool isConstant = isa<llvm::Constant>(y);
  y = b.CreateSelect(traps, b.integer(y, 1), y);
  llvm::Value *quotient = nullptr;
  if (bits <= 32 && widthOf(x) > 1 && !isConstant) {
    // No processor divides vectors of integers, and f64 does it exactly.
    llvm::Type *real = x->getType()->getWithNewType(b.getDoubleTy());
    auto toReal = [&](llvm::Value *value) {
      return isSigned ? b.CreateSIToFP(value, real)
                      : b.CreateUIToFP(value, real);
    };
    llvm::Value *ratio = b.CreateFDiv(toReal(x), toReal(y));
    quotient = isSigned ? b.CreateFPToSI(ratio, x->getType())
                        : b.CreateFPToUI(ratio, x->getType());
  } else {
    quotient = isSigned ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
  }
  return isQuotient ? quotient : b.CreateSub(x, b.CreateMul(quotient, y));
}

static llvm::Value *emitInteger(CodeBuilder &b, Operation *op, llvm::Value *x,
                                llvm::Value *y) {
  if (isIntegerDivision(op))
    return emitDivision(b, op, x, y);
  unsigned bits = x->getType()->getScalarSizeInBits();
  auto shortShift = [&] {
    return b.CreateBinaryIntrinsic(Intrinsic::umin, y, b.integer(y, bits - 1));
  };
  auto orZero = [&](llvm::Value *shifted) {
    return b.CreateSelect(b.CreateICmpULE(y, b.integer(y, bits - 1)), shifted,
                          b.integer(x, 0));
  };
#define CASE(Op, value) .Case([&](Op) { return value; })
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      // clang-format off
      CASE(arith::AddIOp, b.CreateAdd(x, y))
      CASE(arith::SubIOp, b.CreateSub(x, y))
      CASE(arith::MulIOp, b.CreateMul(x, y))
      CASE(arith::AndIOp, b.CreateAnd(x, y))
      CASE(arith::OrIOp, b.CreateOr(x, y))
      CASE(arith::XOrIOp, b.CreateXor(x, y))
      CASE(arith::ShLIOp, orZero(b.CreateShl(x, y)))
      CASE(arith::ShRUIOp, orZero(b.CreateLShr(x, y)))
      CASE(arith::ShRSIOp, b.CreateAShr(x, shortShift()))
      CASE(arith::MinSIOp, b.min(x, y))
      CASE(arith::MaxSIOp, b.max(x, y))
      CASE(arith::MinUIOp, b.CreateBinaryIntrinsic(Intrinsic::umin, x, y))
      CASE(arith::MaxUIOp, b.CreateBinaryIntrinsic(Intrinsic::umax, x, y))
      CASE(math::AbsIOp, b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()))
                                  // clang-format on
                                  .Case([&](tt::MulHighOp) {
                                    llvm::Type *wide =
                                        x->getType()->getWithNewBitWidth(2 *
                                                                         bits);
                                    return b.CreateTrunc(
                                        b.CreateLShr(
                                            b.CreateMul(b.CreateZExt(x, wide),
                                                        b.CreateZExt(y, wide)),
                                            bits),
                                        x->getType());
                                  })
                                  .Case([&](arith::CmpIOp compare) {
                                    using enum llvm::CmpInst::Predicate;
                                    constexpr std::array kPredicates = {
                                        ICMP_EQ,  ICMP_NE,  ICMP_SLT, ICMP_SLE,
                                        ICMP_SGT, ICMP_SGE, ICMP_ULT, ICMP_ULE,
                                        ICMP_UGT, ICMP_UGE};
                                    return b.CreateICmp(
                                        kPredicates[static_cast<size_t>(
                                            compare.getPredicate())],
                                        x, y);
                                  })
                                  .Default(nullptr);
#undef CASE
}

/// Takes operands of f32 or f64.
static llvm::Value *emitReal(CodeBuilder &b, Operation *op,
                             ArrayRef<llvm::Value *> in, bool contract) {
  llvm::Value *x = in[0], *y = in.size() > 1 ? in[1] : nullptr;
  llvm::FastMathFlags flags;
  flags.setAllowContract(contract);
  auto library = [&](StringRef name) {
    bool isSingle = x->getType()->getScalarType()->isFloatTy();
    return emitLibdevice(b, ("__nv_" + name + (isSingle ? "f" : "")).str(),
                         x->getType(), in);
  };
  auto extreme = [&](llvm::Value *lhs, llvm::Value *rhs, bool larger,
                     bool keepsNan) {
    return keepsNan
               ? b.CreateBinaryIntrinsic(
                     larger ? Intrinsic::maximum : Intrinsic::minimum, lhs, rhs)
               : emitExtreme(b, lhs, rhs, larger);
  };
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      .Case([&](arith::AddFOp) { return b.CreateFAddFMF(x, y, flags); })
      .Case([&](arith::SubFOp) { return b.CreateFSubFMF(x, y, flags); })
      .Case([&](arith::MulFOp) { return b.CreateFMulFMF(x, y, flags); })
      .Case<arith::DivFOp, tt::PreciseDivOp>(
          [&](auto) { return b.CreateFDiv(x, y); })
      .Case<arith::MinNumFOp, arith::MaxNumFOp>(
          [&](auto) { return extreme(x, y, isa<arith::MaxNumFOp>(op), false); })
      .Case<arith::MinimumFOp, arith::MaximumFOp>(
          [&](auto) { return extreme(x, y, isa<arith::MaximumFOp>(op), true); })
      .Case([&](tt::ClampOp clamp) {
        bool keepsNan = clamp.getPropagateNan() == tt::NanRule::Propagate;
        return extreme(extreme(x, y, true, keepsNan), in[2], false, keepsNan);
      })
      .Case([&](arith::RemFOp) { return library("fmod"); })
      .Case([&](tt::PreciseSqrtOp) { return library("sqrt"); })
      .Case<math::FmaOp, math::FloorOp, math::CeilOp, math::SqrtOp,
            math::RsqrtOp, math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op,
            math::SinOp, math::CosOp, math::ErfOp, math::TanhOp>(
          [&](auto) { return library(op->getName().stripDialect()); })
      .Default(nullptr);
}

static llvm::Value *emitCast(CodeBuilder &b, Operation *op, llvm::Value *x,
                             Type from, Type to) {
  llvm::Type *type = b.typeOf(to, widthOf(x));
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && narrow.getRoundingmode())
    return nullptr;
  if (isa<arith::TruncFOp>(op) && from.isF32() && to.isBF16())
    return roundToBf16(b, x, hasShortNans(op->getOperand(0)));
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      .Case<arith::BitcastOp, tt::BitcastOp, tt::IntToPtrOp, tt::PtrToIntOp>(
          [&](auto) { return b.CreateBitCast(x, type); })
      .Case<arith::ExtUIOp, arith::TruncIOp, arith::IndexCastUIOp>(
          [&](auto) { return b.CreateZExtOrTrunc(x, type); })
      .Case<arith::ExtSIOp, arith::IndexCastOp>(
          [&](auto) { return b.CreateSExtOrTrunc(x, type); })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return narrowFloat(b, widenFloat(b, x, from), to); })
      .Case([&](tt::FpToFpOp conversion) {
        return narrowFloat(b, widenFloat(b, x, from), to,
                           conversion.getRounding() ==
                               tt::Rounding::TowardZero);
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) {
        bool isSigned = isa<arith::SIToFPOp>(op);
        return integerToFloat(b, x, to, isSigned,
                              countDigits(op->getOperand(0), isSigned));
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        // LLVM's own saturating conversions work one lane at a time.
        bool isSigned = isa<arith::FPToSIOp>(op);
        llvm::Value *real = widenFloat(b, x, from);
        double limit = std::ldexp(1.0, static_cast<int>(bitsOf(to)) - isSigned);
        llvm::Value *inside =
            isSigned ? b.CreateFPToSI(real, type) : b.CreateFPToUI(real, type);
        inside = b.CreateSelect(
            b.CreateFCmpOGE(real, b.real(real, limit)),
            b.integer(inside, isSigned ? llvm::maxIntN(bitsOf(to)) : -1),
            inside);
        inside = b.CreateSelect(
            b.CreateFCmpOLE(real, b.real(real, isSigned ? -limit : 0)),
            b.integer(inside, isSigned ? llvm::minIntN(bitsOf(to)) : 0),
            inside);
        return b.CreateSelect(b.CreateFCmpUNO(real, real), b.integer(inside, 0),
                              inside);
      })
      .Default(nullptr);
}

llvm::Value *emitElementwise(CodeBuilder &b, Operation *op,
                             ArrayRef<llvm::Value *> in, bool contract) {
  if (in.empty() || op->getNumResults() != 1)
    return nullptr;
  Type from = elementOf(op->getOperand(0)), to = elementOf(op->getResult(0));
  llvm::Value *x = in[0];
  if (isa<arith::SelectOp>(op))
    return b.CreateSelect(x, in[1], in[2]);
  if (isa<tt::AddPtrOp>(op))
    return b.CreateAdd(x, b.CreateMul(b.CreateSExt(in[1], x->getType()),
                                      b.integer(x, bytesOf(pointeeOf(from)))));
  if (auto call = dyn_cast<tt::ExternOp>(op)) {
    const auto &table = checking::functions().contains(call.getSymbol())
                            ? checking::functions()
                            : libdevice();
    bool matches = table.lookup(call.getSymbol()).signature == signatureOf(op);
    return matches ? emitLibdevice(b, call.getSymbol(),
                                   b.typeOf(to, widthOf(x)), in)
                   : nullptr;
  }
  if (llvm::Value *cast = emitCast(b, op, x, from, to))
    return cast;
  if (!isa<FloatType>(from))
    return emitInteger(b, op, x, in.back());
  if (isa<arith::NegFOp, math::AbsFOp>(op)) {
    llvm::Value *word = b.reinterpret(x, b.getIntNTy(bitsOf(from))),
                *sign = b.integer(word, llvm::minIntN(bitsOf(from)));
    if (!FloatFormat(from).hasNegativeZero) // Zero and NaN have no sign.
      sign = b.CreateSelect(b.CreateIsNull(b.CreateShl(word, 1)),
                            b.integer(word, 0), sign);
    return b.CreateBitCast(isa<arith::NegFOp>(op)
                               ? b.CreateXor(word, sign)
                               : b.CreateAnd(word, b.CreateNot(sign)),
                           x->getType());
  }
  if (llvm::any_of(op->getOperands(),
                   [&](Value operand) { return elementOf(operand) != from; }))
    return nullptr;
  auto wide = llvm::map_to_vector(
      in, [&](llvm::Value *operand) { return widenFloat(b, operand, from); });
  if (auto compare = dyn_cast<arith::CmpFOp>(op)) {
    using enum llvm::CmpInst::Predicate;
    constexpr std::array kPredicates = {
        FCMP_FALSE, FCMP_OEQ, FCMP_OGT, FCMP_OGE, FCMP_OLT, FCMP_OLE,
        FCMP_ONE,   FCMP_ORD, FCMP_UEQ, FCMP_UGT, FCMP_UGE, FCMP_ULT,
        FCMP_ULE,   FCMP_UNE, FCMP_UNO, FCMP_TRUE};
    return b.CreateFCmp(
        kPredicates[static_cast<size_t>(compare.getPredicate())], wide[0],
        wide[1]);
  }
  llvm::Value *result = emitReal(b, op, wide, contract);
  if (to.isBF16() && passesNansOn(op))
    return roundToBf16(b, result, /*hasShortNans=*/true);
  return result ? narrowFloat(b, result, to) : nullptr;
}

} // namespace anytile::cpu
