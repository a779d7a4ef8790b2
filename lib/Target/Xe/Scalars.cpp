// Elementwise ops on one element, in the types and ops that SPIR-V has.

#include "Runtime/HostCalls.h"
#include "Runtime/Libdevice.h"
#include "Scalar/Conversions.h"
#include "Scalar/Integers.h"
#include "Target/Xe/ItemBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::xe {

using Predicate = arith::CmpIPredicate;

Value widenFloat(ItemBuilder &b, Value element, Type from) {
  if (bitsOf(from) >= 32)
    return element;
  if (from.isF16())
    return b.make<arith::ExtFOp>(b.getF32Type(), element);
  return scalar::decodeFloat(b, element, from);
}

Value narrowFloat(ItemBuilder &b, Value element, Type to, bool towardZero) {
  Type from = element.getType();
  if (from == to)
    return element;
  if (to.isF64())
    return b.make<arith::ExtFOp>(to, element);
  if (!towardZero && (to.isF32() || (to.isF16() && from.isF32())))
    return b.make<arith::TruncFOp>(to, element);
  return b.fromBits(scalar::encodeFloat(b, element, to, towardZero),
                    b.storageOf(to));
}

std::string builtinFor(Operation *op) {
  constexpr std::array kNames = {
      "acos",      "acosh",  "asin",      "asinh", "atan",  "atan2",  "atanh",
      "cbrt",      "ceil",   "copysign",  "cos",   "cosh",  "cospi",  "erf",
      "erfc",      "exp",    "exp10",     "exp2",  "expm1", "fabs",   "fdim",
      "floor",     "fma",    "fmax",      "fmin",  "fmod",  "hypot",  "ilogb",
      "ldexp",     "lgamma", "log",       "log10", "log1p", "log2",   "logb",
      "nextafter", "pow",    "remainder", "rint",  "round", "rsqrt",  "sin",
      "sinh",      "sinpi",  "sqrt",      "tan",   "tanh",  "tgamma", "trunc"};
  std::string signature = signatureOf(op);
  StringRef name = op->getName().stripDialect();
  if (auto call = dyn_cast<tt::ExternOp>(op)) {
    name = call.getSymbol();
    if (libdevice().lookup(name).signature != signature ||
        !name.consume_front("__nv_"))
      return {};
    name.consume_front("fast_");
    if (signature[1] == 'f')
      name.consume_back("f");
    name = llvm::StringSwitch<StringRef>(name)
               .Case("nearbyint", "rint")
               .Case("scalbn", "ldexp")
               .Case("powi", "pown")
               .Default(name);
  } else if (!isa<math::MathDialect>(op->getDialect())) {
    return {};
  }
  if (name != "pown" && !llvm::is_contained(kNames, name))
    return {};
  return ("_Z" + Twine(name.size()) + name + signature.substr(1)).str();
}

/// The high half of a product, from the products of halves.
static Value multiplyHigh(ItemBuilder &b, Value x, Value y) {
  unsigned half = bitsOf(x.getType()) / 2;
  auto low = [&](Value value) {
    return b.with<arith::AndIOp>(value, llvm::maxUIntN(half));
  };
  auto high = [&](Value value) { return b.with<arith::ShRUIOp>(value, half); };
  auto multiplyAdd = [&](Value p, Value q, Value r) -> Value {
    return b.make<arith::AddIOp>(b.make<arith::MulIOp>(p, q), r);
  };
  Value first =
      multiplyAdd(high(x), low(y), high(b.make<arith::MulIOp>(low(x), low(y))));
  Value second = multiplyAdd(low(x), high(y), low(first));
  return multiplyAdd(high(x), high(y),
                     b.make<arith::AddIOp>(high(first), high(second)));
}

static Value emitInteger(ItemBuilder &b, Operation *op, Values in) {
  Type result = b.storageOf(op->getResult(0).getType());
  // SPIR-V's booleans have no arithmetic. Sign-extending keeps both of their
  // orders.
  if (in[0].getType().isInteger(1) &&
      !isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    for (Value &operand : in)
      operand = b.resize(operand, 8);
  Value value =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](math::AbsIOp) {
            return b.make<arith::MaxSIOp>(
                in[0], b.make<arith::SubIOp>(b.zero(in[0].getType()), in[0]));
          })
          .Case([&](tt::MulHighOp) { return multiplyHigh(b, in[0], in[1]); })
          .Case([&](arith::CmpIOp) {
            return b.recreate(op, in, result)->getResult(0);
          })
          .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
                arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
              [&](auto) { return scalar::divideOrShift(b, op, in[0], in[1]); })
          .Case<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp,
                arith::OrIOp, arith::XOrIOp, arith::MinSIOp, arith::MaxSIOp,
                arith::MinUIOp, arith::MaxUIOp>([&](auto) {
            return b.recreate(op, in, in[0].getType())->getResult(0);
          })
          .Default(Value());
  return value ? b.resize(value, bitsOf(result)) : value;
}

/// OpenCL's own minimum and maximum always pass over a NaN, and may take either
/// of two zeros.
static Value extreme(ItemBuilder &b, Value x, Value y, bool larger,
                     bool keepsNan) {
  auto holds = [&](arith::CmpFPredicate predicate) {
    return b.make<arith::CmpFOp>(predicate, x, y);
  };
  Value chosen = larger ? Value(b.make<arith::MaxNumFOp>(x, y))
                        : b.make<arith::MinNumFOp>(x, y);
  Value ofEquals = larger
                       ? Value(b.make<arith::AndIOp>(b.toBits(x), b.toBits(y)))
                       : b.make<arith::OrIOp>(b.toBits(x), b.toBits(y));
  chosen = b.select(holds(arith::CmpFPredicate::OEQ),
                    b.fromBits(ofEquals, x.getType()), chosen);
  return keepsNan ? b.select(holds(arith::CmpFPredicate::UNO),
                             b.real(x.getType(), std::nan("")), chosen)
                  : chosen;
}

/// Takes operands of f32 or f64.
static Value emitReal(ItemBuilder &b, Operation *op, const Values &in) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case(
          [&](tt::PreciseDivOp) { return b.make<arith::DivFOp>(in[0], in[1]); })
      .Case([&](tt::PreciseSqrtOp) { return b.make<math::SqrtOp>(in[0]); })
      .Case<arith::MinimumFOp, arith::MaximumFOp>([&](auto) {
        return extreme(b, in[0], in[1], isa<arith::MaximumFOp>(op), true);
      })
      .Case<arith::MinNumFOp, arith::MaxNumFOp>([&](auto) {
        return extreme(b, in[0], in[1], isa<arith::MaxNumFOp>(op), false);
      })
      .Case([&](tt::ClampOp clamp) {
        bool keepsNan = clamp.getPropagateNan() == tt::NanRule::Propagate;
        return extreme(b, extreme(b, in[0], in[1], true, keepsNan), in[2],
                       false, keepsNan);
      })
      .Case<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
            arith::RemFOp, math::FmaOp, math::FloorOp, math::CeilOp,
            math::SqrtOp, math::RsqrtOp, math::ExpOp, math::Exp2Op, math::LogOp,
            math::Log2Op, math::SinOp, math::CosOp, math::ErfOp, math::TanhOp>(
          [&](auto) {
            return b.recreate(op, in, in[0].getType())->getResult(0);
          })
      .Default(Value());
}

static Value emitCast(ItemBuilder &b, Operation *op, Value x, Type from,
                      Type to) {
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && narrow.getRoundingmode())
    return {};
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<arith::BitcastOp, tt::BitcastOp, tt::IntToPtrOp, tt::PtrToIntOp>(
          [&](auto) { return b.fromBits(b.toBits(x), b.storageOf(to)); })
      .Case<arith::ExtUIOp, arith::TruncIOp, arith::IndexCastUIOp>(
          [&](auto) { return b.extend(x, bitsOf(to)); })
      .Case<arith::ExtSIOp, arith::IndexCastOp>(
          [&](auto) { return b.resize(x, bitsOf(to)); })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return narrowFloat(b, widenFloat(b, x, from), to); })
      .Case([&](tt::FpToFpOp conversion) {
        return narrowFloat(b, widenFloat(b, x, from), to,
                           conversion.getRounding() ==
                               tt::Rounding::TowardZero);
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) {
        bool isSigned = isa<arith::SIToFPOp>(op);
        return narrowFloat(b, scalar::integerToWideFloat(b, x, to, isSigned),
                           to);
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        return scalar::floatToInteger(b, widenFloat(b, x, from), to,
                                      isa<arith::FPToSIOp>(op));
      })
      .Default(Value());
}

/// The functions of libdevice that ask about a float's bits.
static Value classify(ItemBuilder &b, tt::ExternOp op, Value x) {
  StringRef name = op.getSymbol();
  if (libdevice().lookup(name).signature != signatureOf(op) ||
      !isa<FloatType>(x.getType()))
    return {};
  Value word = b.toBits(x);
  int64_t infinity =
      APFloat::getInf(cast<FloatType>(x.getType()).getFloatSemantics())
          .bitcastToAPInt()
          .getSExtValue();
  auto magnitudeIs = [&](Predicate predicate) {
    return b.extend(b.compare(predicate,
                              b.with<arith::AndIOp>(
                                  word, llvm::maxIntN(bitsOf(x.getType()))),
                              infinity),
                    32);
  };
  if (name.contains("isnan") || name.contains("isinf"))
    return magnitudeIs(name.contains("isnan") ? Predicate::sgt : Predicate::eq);
  if (name.contains("finite"))
    return magnitudeIs(Predicate::slt);
  return name.contains("signbit")
             ? b.extend(b.compare(Predicate::slt, word, 0), 32)
             : Value();
}

Value emitScalar(ItemBuilder &b, Operation *op, ArrayRef<Value> in) {
  if (in.empty() || op->getNumResults() != 1)
    return {};
  Type from = elementOf(op->getOperand(0)), to = elementOf(op->getResult(0));
  if (isa<arith::SelectOp>(op))
    return b.select(in[0], in[1], in[2]);
  if (isa<tt::AddPtrOp>(op))
    return b.createOrFold<arith::AddIOp>(
        in[0],
        b.fold<arith::MulIOp>(b.resize(in[1], 64), bytesOf(pointeeOf(from))));
  if (auto call = dyn_cast<tt::ExternOp>(op))
    return builtinFor(op).empty() ? classify(b, call, in[0])
                                  : b.recreate(op, in, to)->getResult(0);
  if (Value cast = emitCast(b, op, in[0], from, to))
    return cast;
  if (!isa<FloatType>(from))
    return emitInteger(b, op, Values(in));
  if (isa<arith::NegFOp, math::AbsFOp>(op))
    return b.fromBits(
        scalar::changeSign(b, b.toBits(in[0]), from, isa<arith::NegFOp>(op)),
        in[0].getType());
  if (llvm::any_of(op->getOperands(),
                   [&](Value operand) { return elementOf(operand) != from; }))
    return {};
  Values wide = llvm::map_to_vector(
      in, [&](Value element) { return widenFloat(b, element, from); });
  if (isa<arith::CmpFOp>(op))
    return b.recreate(op, wide, to)->getResult(0);
  Value result = emitReal(b, op, wide);
  return result ? narrowFloat(b, result, to) : result;
}

} // namespace anytile::xe
