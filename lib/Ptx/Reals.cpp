// Arithmetic on floats. An approximation is computed as closely as the same
// function of Triton's is.

#include "Ptx/Step.h"

#include "llvm/ADT/StringSwitch.h"

namespace anytile::ptx {

using RealPredicate = arith::CmpFPredicate;

FloatType floatTypeOf(Builder &b, DataType type) {
  return llvm::StringSwitch<FloatType>(type.format)
      .Case("e4m3", Float8E4M3FNType::get(b.getContext()))
      .Case("e5m2", Float8E5M2Type::get(b.getContext()))
      .Case("f16", b.getF16Type())
      .Case("bf16", b.getBF16Type())
      .Case("f32", b.getF32Type())
      .Case("f64", b.getF64Type())
      .Default({});
}

Value toReal(TileBuilder &b, Value bits, unsigned lane, DataType type) {
  return b.make<tt::BitcastOp>(
      withElement(bits.getType(), floatTypeOf(b, type)),
      field(b, bits, lane, type.bits));
}

Value toBits(TileBuilder &b, Value real) {
  return b.make<tt::BitcastOp>(
      withElement(real.getType(), b.getIntegerType(bitsOf(real.getType()))),
      real);
}

Value flushSubnormals(TileBuilder &b, Value real) {
  Type type = real.getType();
  double least = APFloat::getSmallestNormalized(
                     cast<FloatType>(elementOf(type)).getFloatSemantics())
                     .convertToDouble();
  Value isSubnormal = b.make<arith::CmpFOp>(
      RealPredicate::OLT, b.make<math::AbsFOp>(real), b.real(type, least));
  Value sign =
      b.with<arith::AndIOp>(toBits(b, real), llvm::minIntN(bitsOf(type)));
  return b.select(isSubnormal, b.make<tt::BitcastOp>(type, sign), real);
}

Value saturate(TileBuilder &b, Value real) {
  Type type = real.getType();
  return b.make<arith::MinNumFOp>(b.make<arith::MaxNumFOp>(real, b.zero(type)),
                                  b.real(type, 1));
}

StringRef suffixOfRounding(StringRef mode) {
  return llvm::StringSwitch<StringRef>(mode)
      .Case("rz", "_rz")
      .Case("rm", "_rd")
      .Case("rp", "_ru")
      .Default("_rn");
}

static bool isArithmetic(Step &step) {
  return floatTypeOf(step.b, step.type) && step.type.bits >= 16;
}

/// One lane of each of so many sources.
static SmallVector<Value> readLane(Step &step, unsigned lane, unsigned count,
                                   bool flushes) {
  SmallVector<Value> in;
  for (unsigned operand = 1; operand <= count; ++operand) {
    Value real = toReal(step.b, step.read(operand), lane, step.type);
    in.push_back(flushes ? flushSubnormals(step.b, real) : real);
  }
  return in;
}

/// Applies `compute` to each lane of the sources, with the modifiers that all
/// instructions share. It gets 16-bit floats widened enough to round only once.
static void forEachLane(Step &step, unsigned sources,
                        function_ref<Value(ArrayRef<Value>)> compute) {
  if (!isArithmetic(step))
    return step.refuse();
  TileBuilder &b = step.b;
  bool flushes = step.take("ftz"), saturates = step.take("sat"),
       rectifies = step.take("relu");
  SmallVector<Value> lanes;
  for (unsigned lane = 0; lane < step.type.lanes; ++lane) {
    SmallVector<Value> in = readLane(step, lane, sources, flushes);
    if (step.type.bits == 16)
      for (Value &real : in)
        real = b.convert(real, sources == 3 ? b.getF64Type() : b.getF32Type());
    Value result = b.convert(compute(in), floatTypeOf(b, step.type));
    if (flushes)
      result = flushSubnormals(b, result);
    if (saturates)
      result = saturate(b, result);
    if (rectifies)
      result = b.make<arith::MaximumFOp>(result, b.zero(result.getType()));
    lanes.push_back(toBits(b, result));
  }
  step.write(packed(b, lanes, step.type.width()));
}

static Value reciprocal(TileBuilder &b, Value x) {
  return b.make<arith::DivFOp>(b.real(x.getType(), 1), x);
}

static Value roundToNearest(TileBuilder &b, StringRef opcode, bool mayFuse,
                            ArrayRef<Value> in) {
  if (opcode == "rcp")
    return reciprocal(b, in[0]);
  if (opcode == "sqrt")
    return b.make<math::SqrtOp>(in[0]);
  if (opcode == "div")
    return b.make<arith::DivFOp>(in[0], in[1]);
  if (in.size() == 3)
    return b.make<math::FmaOp>(in[0], in[1], in[2]);
  // An `fma` cannot be fused with its neighbours.
  Type type = in[0].getType();
  if (opcode == "mul")
    return mayFuse ? Value(b.make<arith::MulFOp>(in[0], in[1]))
                   : b.make<math::FmaOp>(in[0], in[1], b.real(type, -0.0));
  if (!mayFuse)
    return b.make<math::FmaOp>(in[1], b.real(type, opcode == "add" ? 1 : -1),
                               in[0]);
  return opcode == "add" ? Value(b.make<arith::AddFOp>(in[0], in[1]))
                         : b.make<arith::SubFOp>(in[0], in[1]);
}

/// The instructions that take a rounding mode.
template <unsigned Sources>
static void rounded(Step &step) {
  StringRef mode = step.takeOneOf({"rn", "rz", "rm", "rp", "approx", "full"});
  StringRef suffix = suffixOfRounding(mode);
  bool isDouble = step.type.bits == 64;
  if (suffix != "_rn" && step.type.bits < 32)
    return step.refuse();
  forEachLane(step, Sources, [&](ArrayRef<Value> in) {
    if (suffix == "_rn")
      return roundToNearest(step.b, step.opcode, mode.empty(), in);
    std::string name = (isDouble ? "d" : "f") + step.opcode.str();
    if (Sources == 3)
      name = isDouble ? "fma" : "fmaf";
    return step.call(name + suffix, elementOf(in[0]), in);
  });
}

template <typename Op>
static void unary(Step &step) {
  step.take("approx");
  forEachLane(step, 1, [&](ArrayRef<Value> in) -> Value {
    return step.b.make<Op>(in[0]);
  });
}

template <typename DropsNan, typename KeepsNan>
static void extreme(Step &step) {
  bool keepsNan = step.take("NaN");
  forEachLane(step, 2, [&](ArrayRef<Value> in) {
    return keepsNan ? Value(step.b.make<KeepsNan>(in[0], in[1]))
                    : step.b.make<DropsNan>(in[0], in[1]);
  });
}

/// The sign is the first source's.
static void copySign(Step &step) {
  forEachLane(step, 2, [&](ArrayRef<Value> in) {
    return step.call(step.type.bits == 64 ? "copysign" : "copysignf",
                     elementOf(in[0]), {in[1], in[0]});
  });
}

static void compareReals(Step &step) {
  const std::array<std::pair<StringRef, RealPredicate>, 14> predicates = {
      {{"eq", RealPredicate::OEQ},
       {"ne", RealPredicate::ONE},
       {"lt", RealPredicate::OLT},
       {"le", RealPredicate::OLE},
       {"gt", RealPredicate::OGT},
       {"ge", RealPredicate::OGE},
       {"equ", RealPredicate::UEQ},
       {"neu", RealPredicate::UNE},
       {"ltu", RealPredicate::ULT},
       {"leu", RealPredicate::ULE},
       {"gtu", RealPredicate::UGT},
       {"geu", RealPredicate::UGE},
       {"num", RealPredicate::ORD},
       {"nan", RealPredicate::UNO}}};
  bool flushes = step.take("ftz");
  for (auto [name, predicate] : predicates) {
    if (!isArithmetic(step) || !step.take(name))
      continue;
    SmallVector<Value> lanes;
    for (unsigned lane = 0; lane < step.type.lanes; ++lane) {
      SmallVector<Value> in = readLane(step, lane, 2, flushes);
      lanes.push_back(step.b.make<arith::CmpFOp>(predicate, in[0], in[1]));
    }
    return writeComparison(step, lanes);
  }
  step.refuse();
}

Rule realRule(StringRef opcode) {
  return llvm::StringSwitch<Rule>(opcode)
      .Cases({"mov", "selp"}, integerRule(opcode))
      .Cases({"rcp", "sqrt"}, rounded<1>)
      .Cases({"add", "sub", "mul", "div"}, rounded<2>)
      .Cases({"fma", "mad"}, rounded<3>)
      .Case("abs", unary<math::AbsFOp>)
      .Case("neg", unary<arith::NegFOp>)
      .Case("rsqrt", unary<math::RsqrtOp>)
      .Case("ex2", unary<math::Exp2Op>)
      .Case("lg2", unary<math::Log2Op>)
      .Case("sin", unary<math::SinOp>)
      .Case("cos", unary<math::CosOp>)
      .Case("tanh", unary<math::TanhOp>)
      .Case("min", extreme<arith::MinNumFOp, arith::MinimumFOp>)
      .Case("max", extreme<arith::MaxNumFOp, arith::MaximumFOp>)
      .Case("copysign", copySign)
      .Cases({"setp", "set"}, compareReals)
      .Default(nullptr);
}

} // namespace anytile::ptx
