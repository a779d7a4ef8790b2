#include "Reference/Element.h"

#include "Runtime/HostCalls.h"
#include "Runtime/Libdevice.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

namespace anytile::reference {

double toReal(uint64_t bits, Type type) {
  if (type.isF32())
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.isF64())
    return std::bit_cast<double>(bits);
  return APFloat(cast<FloatType>(type).getFloatSemantics(),
                 APInt(bitsOf(type), bits))
      .convertToDouble();
}

uint64_t fromReal(double value, Type type, bool towardZero) {
  if (type.isF64())
    return std::bit_cast<uint64_t>(value);
  if (type.isF32() && !towardZero)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  const llvm::fltSemantics &semantics =
      cast<FloatType>(type).getFloatSemantics();
  if (bitsOf(type) == 8 && !std::isnan(value)) {
    double largest = APFloat::getLargest(semantics).convertToDouble();
    value = std::clamp(value, -largest, largest);
  }
  APFloat result(value);
  bool inexact = false;
  result.convert(semantics,
                 towardZero ? APFloat::rmTowardZero
                            : APFloat::rmNearestTiesToEven,
                 &inexact);
  return result.bitcastToAPInt().getZExtValue();
}

namespace {

using Operands = ArrayRef<Element>;

/// Makes an element function from a function of bits.
template <typename Function>
ElementFunction onBits(Type result, Function function) {
  return [=](Operands in) {
    Element out{truncate(function(in), result)};
    for (const Element &element : in)
      out.validity = std::max(out.validity, element.validity);
    return out;
  };
}

ElementFunction integerFunction(Operation *op, Type from, Type to) {
  unsigned width = bitsOf(from);
  auto wide = [=](const Element &element) {
    return APInt(width, element.bits);
  };
  auto unary = [&](auto f) {
    return onBits(to,
                  [=](Operands in) { return f(wide(in[0])).getZExtValue(); });
  };
  auto binary = [&](auto f) {
    return onBits(to, [=](Operands in) {
      return APInt(f(wide(in[0]), wide(in[1]))).getZExtValue();
    });
  };
  auto division = [&](auto f) -> ElementFunction {
    ElementFunction divide = binary([=](const APInt &x, const APInt &y) {
      return y.isZero() ? y : f(x, y);
    });
    return [=](Operands in) {
      Element out = divide(in);
      if (in[1].bits == 0)
        out.validity = std::max(out.validity, Validity::Undefined);
      return out;
    };
  };
#define CASE(Op, kind, value)                                                  \
  .Case([&](Op) {                                                              \
    return kind([=](const APInt &x, const APInt &y) { return value; });        \
  })
  return llvm::TypeSwitch<Operation *, ElementFunction>(op)
      // clang-format off
      CASE(arith::AddIOp, binary, x + y)
      CASE(arith::SubIOp, binary, x - y)
      CASE(arith::MulIOp, binary, x * y)
      CASE(arith::AndIOp, binary, x & y)
      CASE(arith::OrIOp, binary, x | y)
      CASE(arith::XOrIOp, binary, x ^ y)
      CASE(arith::ShLIOp, binary, x.shl(y))
      CASE(arith::ShRSIOp, binary, x.ashr(y))
      CASE(arith::ShRUIOp, binary, x.lshr(y))
      CASE(arith::MinSIOp, binary, llvm::APIntOps::smin(x, y))
      CASE(arith::MaxSIOp, binary, llvm::APIntOps::smax(x, y))
      CASE(arith::MinUIOp, binary, llvm::APIntOps::umin(x, y))
      CASE(arith::MaxUIOp, binary, llvm::APIntOps::umax(x, y))
      CASE(tt::MulHighOp, binary, llvm::APIntOps::mulhu(x, y))
      CASE(arith::DivSIOp, division, x.sdiv(y))
      CASE(arith::DivUIOp, division, x.udiv(y))
      CASE(arith::RemSIOp, division, x.srem(y))
      CASE(arith::RemUIOp, division, x.urem(y))
      .Case([&](math::AbsIOp) { return unary([](const APInt &x) { return x.abs(); }); })
                              // clang-format on
                              .Case([&](arith::CmpIOp compare) {
                                return binary(
                                    [predicate = compare.getPredicate()](
                                        const APInt &x, const APInt &y) {
                                      return APInt(1, arith::applyCmpPredicate(
                                                          predicate, x, y));
                                    });
                              })
                              .Default(ElementFunction());
#undef CASE
}

/// The smaller or larger of two reals, with -0 below +0.
double extreme(double x, double y, bool larger, bool propagateNan) {
  if (std::isnan(x) || std::isnan(y))
    return std::isnan(x) == propagateNan ? x : y;
  bool below = x == y ? std::signbit(x) : x < y;
  return below == larger ? y : x;
}

/// Double has more than twice the digits of any narrower type, so computing in
/// it and rounding again gives the correctly rounded basic operations.
ElementFunction realFunction(Operation *op, Type from, Type to) {
  auto real = [&](auto f) {
    return onBits(to, [=](Operands in) {
      auto at = [&](size_t index) {
        return index < in.size() ? toReal(in[index].bits, from) : 0;
      };
      return fromReal(f(at(0), at(1), at(2)), to);
    });
  };
  uint64_t sign = uint64_t{1} << (bitsOf(from) - 1);
  // In these formats, zero and NaN have no sign.
  bool isFnuz = isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(from);
  auto signOf = [=](uint64_t bits) {
    return isFnuz && (bits & ~sign) == 0 ? 0 : sign;
  };
#define CASE(Op, value)                                                        \
  .Case([&](Op) {                                                              \
    return real([=](double x, double y, double z) { return value; });          \
  })
  return llvm::TypeSwitch<Operation *, ElementFunction>(op)
      // clang-format off
      CASE(arith::AddFOp, x + y)
      CASE(arith::SubFOp, x - y)
      CASE(arith::MulFOp, x * y)
      CASE(arith::DivFOp, x / y)
      CASE(tt::PreciseDivOp, x / y)
      CASE(arith::RemFOp, std::fmod(x, y))
      CASE(arith::MinNumFOp, extreme(x, y, false, false))
      CASE(arith::MaxNumFOp, extreme(x, y, true, false))
      CASE(arith::MinimumFOp, extreme(x, y, false, true))
      CASE(arith::MaximumFOp, extreme(x, y, true, true))
      CASE(math::FmaOp, from.isF32() ? std::fmaf(x, y, z) : std::fma(x, y, z))
      CASE(math::FloorOp, std::floor(x))
      CASE(math::CeilOp, std::ceil(x))
      CASE(math::SqrtOp, std::sqrt(x))
      CASE(tt::PreciseSqrtOp, std::sqrt(x))
      CASE(math::RsqrtOp, 1 / std::sqrt(x))
      CASE(math::ExpOp, std::exp(x))
      CASE(math::Exp2Op, std::exp2(x))
      CASE(math::LogOp, std::log(x))
      CASE(math::Log2Op, std::log2(x))
      CASE(math::SinOp, std::sin(x))
      CASE(math::CosOp, std::cos(x))
      CASE(math::ErfOp, std::erf(x))
      CASE(math::TanhOp, std::tanh(x))
      .Case([&](arith::NegFOp) { return onBits(to, [=](Operands in) { return in[0].bits ^ signOf(in[0].bits); }); })
                                  // clang-format on
                                  .Case([&](math::AbsFOp) {
                                    return onBits(to, [=](Operands in) {
                                      return in[0].bits & ~signOf(in[0].bits);
                                    });
                                  })
                                  .Case([&](tt::ClampOp clamp) {
                                    return real(
                                        [nan = clamp.getPropagateNan() ==
                                               tt::NanRule::Propagate](
                                            double x, double low, double high) {
                                          return extreme(
                                              extreme(x, low, true, nan), high,
                                              false, nan);
                                        });
                                  })
                                  .Case([&](arith::CmpFOp compare) {
                                    return onBits(
                                        to,
                                        [=, predicate = compare.getPredicate()](
                                            Operands in) {
                                          return arith::applyCmpPredicate(
                                              predicate,
                                              APFloat(toReal(in[0].bits, from)),
                                              APFloat(
                                                  toReal(in[1].bits, from)));
                                        });
                                  })
                                  .Default(ElementFunction());
#undef CASE
}

ElementFunction castFunction(Operation *op, Type from, Type to) {
  auto convert = [&](auto f) {
    return onBits(to, [=](Operands in) { return f(in[0].bits); });
  };
  bool isSigned = isa<arith::SIToFPOp, arith::FPToSIOp>(op);
  auto fpToFp = dyn_cast<tt::FpToFpOp>(op);
  bool towardZero = fpToFp && fpToFp.getRounding() == tt::Rounding::TowardZero;
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && narrow.getRoundingmode())
    return {};
  return llvm::TypeSwitch<Operation *, ElementFunction>(op)
      .Case<arith::ExtUIOp, arith::TruncIOp, arith::BitcastOp,
            arith::IndexCastUIOp, tt::BitcastOp, tt::IntToPtrOp,
            tt::PtrToIntOp>(
          [&](auto) { return convert([](uint64_t x) { return x; }); })
      .Case<arith::ExtSIOp, arith::IndexCastOp>([&](auto) {
        return convert([=](uint64_t x) { return toSigned(x, from); });
      })
      .Case<arith::ExtFOp, arith::TruncFOp, tt::FpToFpOp>([&](auto) {
        return convert([=](uint64_t x) {
          return fromReal(toReal(x, from), to, towardZero);
        });
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) {
        return convert([=](uint64_t x) {
          APFloat result(bitsOf(to) == 8
                             ? APFloat::IEEEdouble()
                             : cast<FloatType>(to).getFloatSemantics());
          result.convertFromAPInt(APInt(bitsOf(from), x), isSigned,
                                  APFloat::rmNearestTiesToEven);
          return fromReal(result.convertToDouble(), to);
        });
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        // Saturates, and takes NaN to zero, as a GPU does.
        return convert([=](uint64_t x) {
          llvm::APSInt result(bitsOf(to), !isSigned);
          bool exact = false;
          APFloat(toReal(x, from))
              .convertToInteger(result, APFloat::rmTowardZero, &exact);
          return result.getZExtValue();
        });
      })
      .Default(ElementFunction());
}

/// In a compound mask, a defined operand that equals `decisive` settles the
/// result alone. Poison still spreads.
ElementFunction shortCircuit(ElementFunction function, bool decisive) {
  return [function = std::move(function), decisive](Operands in) {
    Element out = function(in);
    bool isSettled = llvm::any_of(in, [&](const Element &element) {
      return element.isDefined() && (element.bits != 0) == decisive;
    });
    if (isSettled && out.validity == Validity::Undefined)
      out.validity = Validity::Defined;
    return out;
  };
}

ElementFunction externFunction(tt::ExternOp op) {
  HostFunction function = libdevice().lookup(op.getSymbol());
  if (function.signature != signatureOf(op))
    return {};
  return onBits(op.getType(), [call = function.call](Operands in) {
    auto at = [&](size_t index) {
      return index < in.size() ? in[index].bits : 0;
    };
    return call(at(0), at(1), at(2), at(3));
  });
}

} // namespace

ElementFunction elementFunction(Operation *op) {
  if (auto call = dyn_cast<tt::ExternOp>(op))
    return externFunction(call);
  if (op->getNumOperands() == 0)
    return {};
  Type from = elementOf(op->getOperand(0)), to = elementOf(op->getResult(0));
  if (isa<arith::SelectOp>(op))
    return [](Operands in) {
      Element out = in[0].bits ? in[1] : in[2];
      out.validity = std::max(out.validity, in[0].validity);
      return out;
    };
  if (auto add = dyn_cast<tt::AddPtrOp>(op))
    return onBits(to, [size = uint64_t{bytesOf(pointeeOf(from))},
                       offset = elementOf(add.getOffset())](Operands in) {
      return in[0].bits + toSigned(in[1].bits, offset) * size;
    });
  if (ElementFunction function = castFunction(op, from, to))
    return function;
  if (isa<arith::AndIOp, arith::OrIOp>(op) && to.isInteger(1))
    return shortCircuit(integerFunction(op, from, to), isa<arith::OrIOp>(op));
  return isa<FloatType>(from) ? realFunction(op, from, to)
                              : integerFunction(op, from, to);
}

} // namespace anytile::reference
