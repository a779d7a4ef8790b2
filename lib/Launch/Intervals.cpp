#include "Launch/Intervals.h"

#include "Launch/Json.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace anytile::launch {

namespace json = llvm::json;
using llvm::StringRef;
using Op = IntervalProgram::Op;
using Step = IntervalProgram::Step;

namespace {

constexpr llvm::StringLiteral
    kMayOverflow = "its index arithmetic may overflow",
    kMayNotBePositive = "a divisor or a loop's step may not be positive",
    kShapeIsUnknown = "the host cannot compute its tensor's shape",
    kPointerIsNull = "a pointer is null, or a descriptor changes what it loads";

/// Both ends are included.
struct Interval {
  int64_t low, high;

  bool isExact() const { return low == high; }
};

Interval exactly(int64_t number) { return {number, number}; }

Interval everyValueOf(int64_t bits) {
  if (bits == 1)
    return {0, 1};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

Interval quotient(Interval x, Interval y) {
  return {x.low / (x.low < 0 ? y.low : y.high),
          x.high / (x.high < 0 ? y.high : y.low)};
}

Interval remainder(Interval x, Interval y) {
  Interval times = quotient(x, y);
  if (times.isExact() && y.isExact())
    return {x.low - times.low * y.low, x.high - times.low * y.low};
  return {std::max(std::min<int64_t>(x.low, 0), 1 - y.high),
          std::min(std::max<int64_t>(x.high, 0), y.high - 1)};
}

Interval select(Interval truth, Interval x, Interval y) {
  if (truth.isExact())
    return truth.low != 0 ? x : y;
  return {std::min(x.low, y.low), std::max(x.high, y.high)};
}

/// One run of the steps.
class Evaluation {
public:
  Evaluation(const Grid &grid, Arguments arguments)
      : grid(grid), arguments(arguments) {}

  /// Stops at the first step that gives an `obstacle`.
  void run(llvm::ArrayRef<Step> steps) {
    known.resize_for_overwrite(steps.size());
    for (size_t at = 0; at < steps.size() && obstacle.empty(); ++at)
      known[at] = evaluate(steps[at]);
  }

  Tensor describe(const IntervalProgram::Descriptor &descriptor) {
    Tensor tensor;
    uint64_t base = arguments[descriptor.argument].integer;
    if (base == 0)
      fail(kPointerIsNull);
    tensor.address = base + valueOf(descriptor.offset);
    for (unsigned step : descriptor.extents)
      tensor.extents.push_back(valueOf(step));
    int64_t elementBytes = valueOf(descriptor.strides.back());
    if (elementBytes < 1)
      fail(kShapeIsUnknown);
    else
      for (unsigned step : descriptor.strides)
        tensor.strides.push_back(valueOf(step) / elementBytes);
    return tensor;
  }

  llvm::SmallVector<Interval, 256> known;
  StringRef obstacle;

private:
  Interval fail(StringRef reason) {
    obstacle = reason;
    return {};
  }

  int64_t valueOf(unsigned step) {
    if (!known[step].isExact())
      fail(kShapeIsUnknown);
    return known[step].low;
  }

  int64_t add(int64_t x, int64_t y) {
    int64_t result = 0;
    if (llvm::AddOverflow(x, y, result))
      fail(kMayOverflow);
    return result;
  }

  int64_t subtract(int64_t x, int64_t y) {
    int64_t result = 0;
    if (llvm::SubOverflow(x, y, result))
      fail(kMayOverflow);
    return result;
  }

  int64_t multiply(int64_t x, int64_t y) {
    int64_t result = 0;
    if (llvm::MulOverflow(x, y, result))
      fail(kMayOverflow);
    return result;
  }

  Interval evaluate(const Step &step) {
    switch (step.op) {
    case Op::Constant:
      return exactly(step.first);
    case Op::Argument:
      return exactly(arguments[step.first].integer);
    case Op::Id:
      return {0, std::max<int64_t>(grid[step.first], 1) - 1};
    case Op::Programs:
      return exactly(grid[step.first]);
    case Op::Any:
      return everyValueOf(step.first);
    case Op::Fit: {
      Interval x = known[step.first], room = everyValueOf(step.second);
      return x.low < room.low || x.high > room.high ? fail(kMayOverflow) : x;
    }
    case Op::Top:
      return exactly(known[step.first].high);
    case Op::Select:
      return select(known[step.first], known[step.second], known[step.third]);
    default:
      return combine(step.op, known[step.first], known[step.second]);
    }
  }

  Interval combine(Op op, Interval x, Interval y) {
    switch (op) {
    case Op::Add:
      return {add(x.low, y.low), add(x.high, y.high)};
    case Op::Sub:
      return {subtract(x.low, y.high), subtract(x.high, y.low)};
    case Op::Mul: {
      auto [low, high] =
          std::minmax({multiply(x.low, y.low), multiply(x.low, y.high),
                       multiply(x.high, y.low), multiply(x.high, y.high)});
      return {low, high};
    }
    case Op::Div:
      return y.low < 1 ? fail(kMayNotBePositive) : quotient(x, y);
    case Op::Rem:
      return y.low < 1 ? fail(kMayNotBePositive) : remainder(x, y);
    case Op::Min:
      return {std::min(x.low, y.low), std::min(x.high, y.high)};
    case Op::Max:
      return {std::max(x.low, y.low), std::max(x.high, y.high)};
    case Op::Less:
      return {x.high < y.low, x.low < y.high};
    case Op::Equal:
      return {x.isExact() && y.isExact() && x.low == y.low,
              x.low <= y.high && y.low <= x.high};
    case Op::Rounds: // The numbers of the rounds of a loop over `x`, by `y`.
      if (y.low < 1)
        return fail(kMayNotBePositive);
      return {0, (std::max<int64_t>(x.high, 1) - 1) / y.low};
    default:
      llvm_unreachable("`evaluate` has the other ops");
    }
  }

  const Grid &grid;
  Arguments arguments;
};

} // namespace

StringRef IntervalProgram::run(const Grid &grid, Arguments arguments,
                               Tensors &tensors) const {
  Evaluation evaluation(grid, arguments);
  evaluation.run(steps);
  if (!evaluation.obstacle.empty())
    return evaluation.obstacle;
  for (const Requirement &requirement : requirements)
    if (evaluation.known[requirement.truth].low != 1)
      return requirement.otherwise;
  for (const Descriptor &descriptor : descriptors)
    tensors.push_back(evaluation.describe(descriptor));
  if (!evaluation.obstacle.empty())
    tensors.pop_back_n(descriptors.size());
  return evaluation.obstacle;
}

std::vector<unsigned> IntervalProgram::getWatched() const {
  std::vector<unsigned> numbers;
  for (const Step &step : steps)
    if (step.op == Op::Argument)
      numbers.push_back(step.first);
  for (const Descriptor &descriptor : descriptors)
    numbers.push_back(descriptor.argument);
  return numbers;
}

// Reading

static bool fromJSON(const json::Value &json, Step &step, json::Path path) {
  // In the order of `Op`.
  constexpr std::array kNames = {
      "constant", "argument", "id",   "programs", "any",    "fit",
      "top",      "add",      "sub",  "mul",      "div",    "rem",
      "min",      "max",      "less", "equal",    "rounds", "select"};
  std::string name;
  if (!fromTuple(json, path, name, step.first, step.second, step.third))
    return false;
  const auto *found = llvm::find(kNames, name);
  if (found == kNames.end()) {
    path.report("unknown op");
    return false;
  }
  step.op = static_cast<Op>(found - kNames.begin());
  return true;
}

static bool fromJSON(const json::Value &json,
                     IntervalProgram::Requirement &requirement,
                     json::Path path) {
  return fromTuple(json, path, requirement.truth, requirement.otherwise);
}

static bool fromJSON(const json::Value &json,
                     IntervalProgram::Descriptor &descriptor, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("argument", descriptor.argument) &&
         fields.map("offset", descriptor.offset) &&
         fields.map("extents", descriptor.extents) &&
         fields.map("strides", descriptor.strides);
}

/// Whether the operands of the step numbered `at` are of the right kinds.
static bool hasValidOperands(const Step &step, int64_t at) {
  auto isStep = [&](int64_t operand) { return operand >= 0 && operand < at; };
  auto isWidth = [](int64_t bits) { return bits >= 1 && bits <= 64; };
  switch (step.op) {
  case Op::Constant:
    return true;
  case Op::Argument:
    return std::in_range<unsigned>(step.first);
  case Op::Id:
  case Op::Programs:
    return step.first >= 0 && step.first < 3;
  case Op::Any:
    return isWidth(step.first);
  case Op::Fit:
    return isStep(step.first) && isWidth(step.second);
  default: // An operand that is not used is 0, which is a step too.
    return isStep(step.first) && isStep(step.second) && isStep(step.third);
  }
}

bool IntervalProgram::isWellFormed() const {
  auto isStep = [&](unsigned step) { return step < steps.size(); };
  for (auto [at, step] : llvm::enumerate(steps))
    if (!hasValidOperands(step, at))
      return false;
  for (const Requirement &requirement : requirements)
    if (!isStep(requirement.truth) || requirement.otherwise.empty())
      return false;
  return llvm::all_of(descriptors, [&](const Descriptor &descriptor) {
    return isStep(descriptor.offset) && !descriptor.strides.empty() &&
           descriptor.extents.size() == descriptor.strides.size() &&
           llvm::all_of(descriptor.extents, isStep) &&
           llvm::all_of(descriptor.strides, isStep);
  });
}

llvm::Expected<IntervalProgram>
IntervalProgram::parse(const json::Value &json) {
  IntervalProgram program;
  json::Path::Root path("the host's program");
  json::ObjectMapper fields(json, path);
  if (!fields || !fields.mapOptional("steps", program.steps) ||
      !fields.mapOptional("requirements", program.requirements) ||
      !fields.mapOptional("descriptors", program.descriptors))
    return path.getError();
  if (!program.isWellFormed())
    return llvm::createStringError("the host's program is malformed");
  for (size_t number : program.getWatched())
    program.argumentCount = std::max(program.argumentCount, number + 1);
  return program;
}

} // namespace anytile::launch
