// Moves, selections, logic, and arithmetic on integers.

#include "Ptx/Step.h"

#include "llvm/ADT/StringSwitch.h"

namespace anytile::ptx {

using IntegerPredicate = arith::CmpIPredicate;

template <typename Op>
static void binary(Step &step) {
  step.write(step.b.make<Op>(step.read(1), step.read(2)));
}

template <typename SignedOp, typename UnsignedOp>
static void bySign(Step &step) {
  if (step.type.isSigned())
    binary<SignedOp>(step);
  else
    binary<UnsignedOp>(step);
}

static void move(Step &step) { step.write(step.read(1)); }

static void select(Step &step) {
  step.write(step.b.select(step.readPredicate(3), step.read(1), step.read(2)));
}

static void invert(Step &step) {
  step.write(step.b.with<arith::XOrIOp>(step.read(1), -1));
}

static void isZero(Step &step) {
  step.write(fit(step.b, step.b.compare(IntegerPredicate::eq, step.read(1), 0),
                 step.type.bits));
}

static void negate(Step &step) {
  step.write(step.b.with<arith::MulIOp>(step.read(1), -1));
}

static void absolute(Step &step) {
  step.write(step.b.make<math::AbsIOp>(step.read(1)));
}

template <typename Op>
static void addOrSubtract(Step &step) {
  if (step.type.format != "s32" || !step.take("sat"))
    return binary<Op>(step);
  TileBuilder &b = step.b;
  Value exact =
      b.make<Op>(b.resize(step.read(1), 64), b.resize(step.read(2), 64));
  step.write(b.resize(b.clamp(exact, INT32_MIN, INT32_MAX), 32));
}

static Value highProduct(TileBuilder &b, Value x, Value y, bool isSigned) {
  Value high = b.make<tt::MulHighOp>(x, y);
  if (!isSigned)
    return high;
  // A negative factor is 2^bits too large when it is taken as unsigned.
  for (auto [factor, other] : {std::pair(x, y), std::pair(y, x)})
    high = b.select(b.compare(IntegerPredicate::slt, factor, 0),
                    b.make<arith::SubIOp>(high, other), high);
  return high;
}

/// `mul` and `mad`.
static void multiply(Step &step) {
  TileBuilder &b = step.b;
  unsigned bits = step.type.bits;
  bool isSigned = step.type.isSigned();
  StringRef half = step.takeOneOf({"lo", "hi", "wide"});
  if (half.empty() || bits < 16 || (half == "wide" && bits == 64))
    return step.refuse();
  Value x = step.read(1), y = step.read(2), result;
  if (half == "lo") {
    result = b.make<arith::MulIOp>(x, y);
  } else if (bits == 64) {
    result = highProduct(b, x, y, isSigned);
  } else {
    result = b.make<arith::MulIOp>(fit(b, x, 2 * bits, isSigned),
                                   fit(b, y, 2 * bits, isSigned));
    if (half == "hi")
      result = field(b, result, 1, bits);
  }
  if (step.opcode == "mad")
    result = b.make<arith::AddIOp>(
        result, step.read(3, {.bits = bitsOf(result.getType())}));
  step.write(result);
}

/// A shift by the width or more moves every bit out.
static Value shifted(TileBuilder &b, Value x, Value count, bool isLeft,
                     bool isSigned = false) {
  unsigned bits = bitsOf(x.getType());
  Value less = fit(b, b.with<arith::MinUIOp>(count, bits - 1), bits);
  if (isSigned && !isLeft)
    return b.make<arith::ShRSIOp>(x, less);
  Value result = isLeft ? Value(b.make<arith::ShLIOp>(x, less))
                        : b.make<arith::ShRUIOp>(x, less);
  return b.select(b.compare(IntegerPredicate::ult, count, bits), result,
                  b.zero(x.getType()));
}

static void shift(Step &step) {
  step.write(shifted(step.b, step.read(1), step.readWord(2),
                     step.opcode == "shl", step.type.isSigned()));
}

static void funnelShift(Step &step) {
  TileBuilder &b = step.b;
  StringRef side = step.takeOneOf({"l", "r"}),
            mode = step.takeOneOf({"wrap", "clamp"});
  if (side.empty() || mode.empty() || step.type.bits != 32)
    return step.refuse();
  Value count = mode == "wrap" ? b.with<arith::AndIOp>(step.readWord(3), 31)
                               : b.with<arith::MinUIOp>(step.readWord(3), 32);
  Value both = packed(b, {step.read(1), step.read(2)}, 64);
  step.write(field(b, shifted(b, both, count, side == "l"), side == "l", 32));
}

/// Bit `4a + 2b + c` of the table is the result for the bits a, b and c.
static void lookUp(Step &step) {
  TileBuilder &b = step.b;
  std::optional<uint64_t> table = step.readLiteral(4);
  if (!table || step.partsOf(0) != 1)
    return step.refuse();
  std::array<Value, 3> in = {step.read(3), step.read(2), step.read(1)};
  Value result = b.zero(in[0].getType());
  for (unsigned row = 0; row < 8; ++row) {
    if ((*table >> row & 1) == 0)
      continue;
    Value term;
    for (auto [place, bits] : llvm::enumerate(in))
      term = b.both(term, (row >> place & 1) != 0
                              ? bits
                              : b.with<arith::XOrIOp>(bits, -1));
    result = b.make<arith::OrIOp>(result, term);
  }
  step.write(result);
}

/// Each nibble picks one of eight bytes or, with its top bit, that byte's sign.
static void permuteBytes(Step &step) {
  TileBuilder &b = step.b;
  Value bytes = packed(b, {step.readWord(1), step.readWord(2)}, 64),
        picks = fit(b, step.readWord(3), 64);
  SmallVector<Value> parts;
  for (int64_t place = 0; place < 4; ++place) {
    Value pick = b.with<arith::ShRUIOp>(picks, 4 * place);
    Value count = b.with<arith::ShLIOp>(b.with<arith::AndIOp>(pick, 7), 3);
    Value byte = fit(b, b.make<arith::ShRUIOp>(bytes, count), 8);
    parts.push_back(b.select(
        b.compare(IntegerPredicate::eq, b.with<arith::AndIOp>(pick, 8), 0),
        byte, b.with<arith::ShRSIOp>(byte, 7)));
  }
  step.write(packed(b, parts, 32));
}

/// The lowest `count` bits, in the type of `like`.
static Value lowBits(TileBuilder &b, Value like, Value count) {
  return b.with<arith::XOrIOp>(
      shifted(b, b.integer(like.getType(), -1), count, /*isLeft=*/true), -1);
}

static void extractField(Step &step) {
  TileBuilder &b = step.b;
  bool isSigned = step.type.isSigned();
  Value start = b.with<arith::AndIOp>(step.readWord(2), 0xFF),
        length = b.with<arith::AndIOp>(step.readWord(3), 0xFF);
  Value moved = shifted(b, step.read(1), start, /*isLeft=*/false, isSigned);
  Value mask = lowBits(b, moved, length);
  Value result = b.make<arith::AndIOp>(moved, mask);
  if (isSigned) {
    Value top = shifted(b, moved, b.with<arith::SubIOp>(length, 1),
                        /*isLeft=*/false, isSigned);
    Value isNegative =
        b.both(b.compare(IntegerPredicate::ne, length, 0), fit(b, top, 1));
    result = b.select(
        isNegative,
        b.make<arith::OrIOp>(result, b.with<arith::XOrIOp>(mask, -1)), result);
  }
  step.write(result);
}

static void insertField(Step &step) {
  TileBuilder &b = step.b;
  Value part = step.read(1), whole = step.read(2),
        start = b.with<arith::AndIOp>(step.readWord(3), 0xFF),
        length = b.with<arith::AndIOp>(step.readWord(4), 0xFF);
  Value mask = shifted(b, lowBits(b, whole, length), start, /*isLeft=*/true);
  Value changes =
      b.make<arith::XOrIOp>(whole, shifted(b, part, start, /*isLeft=*/true));
  step.write(b.make<arith::XOrIOp>(whole, b.both(changes, mask)));
}

/// `popc`, `clz` and `brev`.
static void fromLibdevice(Step &step) {
  unsigned bits = step.type.bits;
  if (bits < 32)
    return step.refuse();
  Type result = step.b.getIntegerType(step.opcode == "brev" ? bits : 32);
  step.write(
      step.call(step.opcode + (bits == 64 ? "ll" : ""), result, step.read(1)));
}

static void dotOfBytes(Step &step) {
  TileBuilder &b = step.b;
  Value sum = step.readWord(3);
  for (unsigned place = 0; place < 4; ++place) {
    auto byte = [&](unsigned side) {
      return fit(b, field(b, step.readWord(side + 1), place, 8), 32,
                 step.types[side].isSigned());
    };
    sum = b.make<arith::AddIOp>(sum, b.make<arith::MulIOp>(byte(0), byte(1)));
  }
  step.write(sum);
}

void writeComparison(Step &step, ValueRange results) {
  TileBuilder &b = step.b;
  SmallVector<Value> lanes(results);
  if (lanes.size() == 1 && step.partsOf(0) == 2)
    lanes.push_back(b.with<arith::XOrIOp>(lanes[0], -1));
  StringRef logic = step.takeOneOf({"and", "or", "xor"});
  for (Value &lane : lanes) {
    if (logic == "and")
      lane = b.make<arith::AndIOp>(lane, step.readPredicate(3));
    else if (logic == "or")
      lane = b.make<arith::OrIOp>(lane, step.readPredicate(3));
    else if (logic == "xor")
      lane = b.make<arith::XOrIOp>(lane, step.readPredicate(3));
  }
  if (step.opcode == "setp") {
    for (Value &lane : lanes)
      lane = fit(b, lane, 8);
    return step.write(packed(b, lanes, 8 * lanes.size()));
  }
  // `set` gives 1.0 as a float, and all ones as an integer.
  DataType to = step.types[0];
  FloatType real = floatTypeOf(b, to);
  unsigned bits = to.width() / lanes.size();
  if (bits < 16 || (to.kind == DataType::Real && (!real || to.bits != bits)))
    return step.refuse();
  for (Value &lane : lanes)
    lane = real ? toBits(b, b.make<arith::UIToFPOp>(
                                withElement(lane.getType(), real), lane))
                : b.resize(lane, bits);
  step.write(packed(b, lanes, to.width()));
}

static void compareIntegers(Step &step) {
  bool isSigned = step.type.isSigned();
  const std::array<std::pair<StringRef, IntegerPredicate>, 10> predicates = {
      {{"eq", IntegerPredicate::eq},
       {"ne", IntegerPredicate::ne},
       {"lt", isSigned ? IntegerPredicate::slt : IntegerPredicate::ult},
       {"le", isSigned ? IntegerPredicate::sle : IntegerPredicate::ule},
       {"gt", isSigned ? IntegerPredicate::sgt : IntegerPredicate::ugt},
       {"ge", isSigned ? IntegerPredicate::sge : IntegerPredicate::uge},
       {"lo", IntegerPredicate::ult},
       {"ls", IntegerPredicate::ule},
       {"hi", IntegerPredicate::ugt},
       {"hs", IntegerPredicate::uge}}};
  for (auto [name, predicate] : predicates)
    if (step.take(name)) {
      Value holds =
          step.b.make<arith::CmpIOp>(predicate, step.read(1), step.read(2));
      return writeComparison(step, holds);
    }
  step.refuse();
}

Rule integerRule(StringRef opcode) {
  return llvm::StringSwitch<Rule>(opcode)
      .Case("mov", move)
      .Case("selp", select)
      .Case("and", binary<arith::AndIOp>)
      .Case("or", binary<arith::OrIOp>)
      .Case("xor", binary<arith::XOrIOp>)
      .Case("not", invert)
      .Case("cnot", isZero)
      .Case("lop3", lookUp)
      .Cases({"shl", "shr"}, shift)
      .Case("shf", funnelShift)
      .Case("prmt", permuteBytes)
      .Case("bfe", extractField)
      .Case("bfi", insertField)
      .Cases({"popc", "clz", "brev"}, fromLibdevice)
      .Case("add", addOrSubtract<arith::AddIOp>)
      .Case("sub", addOrSubtract<arith::SubIOp>)
      .Cases({"mul", "mad"}, multiply)
      .Case("div", bySign<arith::DivSIOp, arith::DivUIOp>)
      .Case("rem", bySign<arith::RemSIOp, arith::RemUIOp>)
      .Case("min", bySign<arith::MinSIOp, arith::MinUIOp>)
      .Case("max", bySign<arith::MaxSIOp, arith::MaxUIOp>)
      .Case("abs", absolute)
      .Case("neg", negate)
      .Case("dp4a", dotOfBytes)
      .Cases({"setp", "set"}, compareIntegers)
      .Default(nullptr);
}

} // namespace anytile::ptx
