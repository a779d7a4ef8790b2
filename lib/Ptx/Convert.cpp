// `cvt`.

#include "Ptx/Step.h"

namespace anytile::ptx {

/// The values of e2m1, by their lowest three bits.
constexpr std::array<double, 8> kFourBitValues = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

static void convertInteger(Step &step, DataType to, DataType from) {
  TileBuilder &b = step.b;
  Value x = fit(b, step.read(1), 64, from.isSigned());
  if (step.take("sat")) {
    if (from.isSigned())
      x = b.with<arith::MaxSIOp>(x, to.isSigned() ? llvm::minIntN(to.bits) : 0);
    if (to.isSigned() && from.isSigned())
      x = b.with<arith::MinSIOp>(x, llvm::maxIntN(to.bits));
    else if (to.isSigned())
      x = b.with<arith::MinUIOp>(x, llvm::maxIntN(to.bits));
    else
      x = b.with<arith::MinUIOp>(x,
                                 static_cast<int64_t>(llvm::maxUIntN(to.bits)));
  }
  step.write(fit(b, x, to.bits), to.isSigned());
}

static void integerToReal(Step &step, DataType to, DataType from) {
  TileBuilder &b = step.b;
  FloatType real = floatTypeOf(b, to);
  StringRef suffix = suffixOfRounding(step.takeOneOf({"rn", "rz", "rm", "rp"}));
  if (!real || to.lanes != 1 || to.bits < (suffix == "_rn" ? 16 : 32))
    return step.refuse();
  Value x = step.read(1), result;
  Type type = withElement(x.getType(), real);
  if (suffix != "_rn")
    result = step.call(Twine(from.isSigned() ? "ll2" : "ull2") +
                           (to.bits == 64 ? "double" : "float") + suffix,
                       real, fit(b, x, 64, from.isSigned()));
  else if (from.isSigned())
    result = b.make<arith::SIToFPOp>(type, x);
  else
    result = b.make<arith::UIToFPOp>(type, x);
  step.write(toBits(b, step.take("sat") ? saturate(b, result) : result));
}

static Value decodeFourBits(TileBuilder &b, Value byte, unsigned lane) {
  Value code = b.with<arith::ShRUIOp>(byte, int64_t{4} * lane);
  Type type = withElement(byte.getType(), b.getF32Type());
  auto equals = [&](int64_t mask, int64_t wanted) {
    return b.compare(arith::CmpIPredicate::eq,
                     b.with<arith::AndIOp>(code, mask), wanted);
  };
  Value size = b.zero(type);
  for (int64_t index = 1; index < std::ssize(kFourBitValues); ++index)
    size =
        b.select(equals(7, index), b.real(type, kFourBitValues[index]), size);
  return b.select(equals(8, 8), b.make<arith::NegFOp>(size), size);
}

/// To the nearest, with a tie to the even code. A NaN becomes 6.
static Value encodeFourBits(TileBuilder &b, Value real) {
  using Predicate = arith::CmpFPredicate;
  Type type = withElement(real.getType(), b.getI8Type());
  Value size = b.make<math::AbsFOp>(real), code = b.zero(type);
  for (int64_t index = 1; index < std::ssize(kFourBitValues); ++index) {
    double middle = (kFourBitValues[index - 1] + kFourBitValues[index]) / 2;
    Value isAbove =
        b.make<arith::CmpFOp>(index % 2 == 0 ? Predicate::UGE : Predicate::UGT,
                              size, b.real(size.getType(), middle));
    code = b.select(isAbove, b.integer(type, index), code);
  }
  Value isNegative =
      b.both(b.compare(arith::CmpIPredicate::slt, toBits(b, real), 0),
             b.make<arith::CmpFOp>(Predicate::ORD, real, real));
  return b.select(isNegative, b.with<arith::OrIOp>(code, 8), code);
}

/// Keeps 10 bits of the fraction, by the rounding mode `rna`, `rn` or `rz`.
static Value encodeTensorFloat(TileBuilder &b, Value real, StringRef mode) {
  constexpr int64_t kDropped = 13, kHalf = int64_t{1} << (kDropped - 1);
  Value bits = toBits(b, real), raised = bits;
  if (mode == "rna")
    raised = b.with<arith::AddIOp>(bits, kHalf);
  else if (mode == "rn")
    raised = b.make<arith::AddIOp>(
        b.with<arith::AddIOp>(bits, kHalf - 1),
        b.with<arith::AndIOp>(b.with<arith::ShRUIOp>(bits, kDropped), 1));
  Value isNan = b.make<arith::CmpFOp>(arith::CmpFPredicate::UNO, real, real);
  return b.with<arith::AndIOp>(
      b.select(isNan, b.integer(bits.getType(), INT32_MAX), raised),
      -2 * kHalf);
}

/// Each lane of the source, lowest first, as f32 or f64. Of two sources, the
/// first is the high lane.
static SmallVector<Value> readReals(Step &step, DataType to, DataType from) {
  TileBuilder &b = step.b;
  SmallVector<Value> lanes;
  for (unsigned operand = to.lanes / from.lanes; operand > 0; --operand)
    for (unsigned lane = 0; lane < from.lanes; ++lane) {
      Value bits = step.read(operand);
      Value real = from.format == "e2m1" ? decodeFourBits(b, bits, lane)
                                         : toReal(b, bits, lane, from);
      lanes.push_back(from.bits == 64 ? real : b.convert(real, b.getF32Type()));
    }
  if (step.take("ftz"))
    for (Value &lane : lanes)
      lane = flushSubnormals(b, lane);
  return lanes;
}

/// By the modifier `rni`, `rzi`, `rmi` or `rpi`, if there is one.
static Value roundToWhole(Step &step, Value real, StringRef mode) {
  if (mode.empty())
    return real;
  StringRef name = "rint";
  if (mode == "rzi")
    name = "trunc";
  else if (mode == "rmi")
    name = "floor";
  else if (mode == "rpi")
    name = "ceil";
  return step.call(name + (elementOf(real).isF32() ? "f" : ""), elementOf(real),
                   real);
}

/// Narrows or widens a float, and gives its bits.
static Value encode(Step &step, Value real, DataType to, StringRef mode,
                    bool staysFinite) {
  TileBuilder &b = step.b;
  bool isSingle = elementOf(real).isF32();
  if (to.format == "tf32" && isSingle && !staysFinite &&
      (mode == "rna" || mode == "rn" || mode == "rz"))
    return encodeTensorFloat(b, real, mode);
  if (to.format == "e2m1" && mode == "rn")
    return encodeFourBits(b, real);
  FloatType type = floatTypeOf(b, to);
  if (type && staysFinite) {
    double most =
        APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
    real = b.make<tt::ClampOp>(real, b.real(real.getType(), -most),
                               b.real(real.getType(), most),
                               tt::NanRule::Propagate);
  }
  if (type && (mode.empty() || mode == "rn"))
    return toBits(b, b.convert(real, type));
  if (to.format == "f32" && !isSingle && mode != "rna")
    return toBits(
        b, step.call("double2float" + suffixOfRounding(mode), type, real));
  if (to.bits == 16 && isSingle && mode == "rz")
    return toBits(
        b, b.make<tt::FpToFpOp>(withElement(real.getType(), type), real,
                                tt::RoundingAttr::get(
                                    b.getContext(), tt::Rounding::TowardZero)));
  step.refuse();
  return toBits(b, real);
}

static void convertReal(Step &step, DataType to, DataType from) {
  TileBuilder &b = step.b;
  if (from.format == "tf32" || to.lanes < from.lanes)
    return step.refuse();
  SmallVector<Value> lanes = readReals(step, to, from);
  StringRef whole = step.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  bool saturates = step.take("sat");
  if (to.kind != DataType::Real) {
    // These conversions always saturate.
    Value real = roundToWhole(step, lanes[0], whole);
    Type type = withElement(real.getType(), b.getIntegerType(to.bits));
    if (to.isSigned())
      return step.write(b.make<arith::FPToSIOp>(type, real), /*isSigned=*/true);
    return step.write(b.make<arith::FPToUIOp>(type, real));
  }
  StringRef mode = step.takeOneOf({"rn", "rna", "rz", "rm", "rp"});
  bool rectifies = step.take("relu"), staysFinite = step.take("satfinite");
  for (Value &lane : lanes) {
    lane = roundToWhole(step, lane, whole);
    if (saturates)
      lane = saturate(b, lane);
    if (rectifies)
      lane = b.make<arith::MaximumFOp>(lane, b.zero(lane.getType()));
    lane = encode(step, lane, to, mode, staysFinite);
  }
  if (to.format == "e2m1")
    return step.write(
        b.make<arith::OrIOp>(lanes[0], b.with<arith::ShLIOp>(lanes[1], 4)));
  step.write(packed(b, lanes, to.width()));
}

void convert(Step &step) {
  DataType to = step.types[0], from = step.types[1];
  if (from.kind == DataType::Real)
    convertReal(step, to, from);
  else if (to.kind == DataType::Real)
    integerToReal(step, to, from);
  else
    convertInteger(step, to, from);
}

} // namespace anytile::ptx
