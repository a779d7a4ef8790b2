#include "Target/Cpu/RepeatedLoads.h"

#include "Analysis/AddressAnalysis.h"
#include "Analysis/Polynomial.h"
#include "Dialect/Tile/TileBuilder.h"

#include <numeric>

namespace anytile::cpu {

/// The most ops that are looked at for one load.
constexpr int kMaxSearch = 512;

/// The tile that a splat, an `expand_dims` or a broadcast repeats, or null.
static Value repeatedBy(Value value) {
  Operation *op = value.getDefiningOp();
  return isa_and_nonnull<tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp>(op)
             ? op->getOperand(0)
             : Value();
}

namespace {

/// Cuts one axis into groups of a power of two, and rebuilds tiles with one
/// element for each group. A tile that it cannot rebuild gives null.
class Sampler {
public:
  /// With `assumed`, it takes a scalar not to be negative where it cannot prove
  /// so, and lists it there.
  Sampler(TileBuilder &b, AddressAnalysis &analysis, int64_t group,
          SetVector<Value> *assumed = nullptr)
      : b(b), analysis(analysis), group(group), assumed(assumed) {}

  /// Takes a tile whose elements are equal within each group.
  Value sample(Value tile, unsigned axis) {
    Operation *op = tile.getDefiningOp();
    if (!isTile(tile) || shapeOf(tile)[axis] == 1)
      return tile;
    if (TypedAttr element = uniformConstant(tile))
      return b.constant(sampledShape(tile, axis), element);
    if (!op || --budget < 0)
      return {};
    if (repeatedBy(tile))
      return repeatAgain(op, axis, &Sampler::sample);
    if (Value rebuilt = sampleOfCount(op, axis))
      return rebuilt;
    if (!isElementwise(op) || !isPure(op) || op->getNumResults() != 1 ||
        isa<tt::InlineAsmOp>(op))
      return {};
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return sample(operand, axis);
    });
    return llvm::is_contained(operands, Value())
               ? Value()
               : b.recreateAt(op, operands, sampledShape(tile, axis))
                     ->getResult(0);
  }

  /// Whether each element, modulo `group`, is its place in its group.
  bool isNaturalCount(Value tile, unsigned axis) {
    return groupNumbers(tile, axis) && isNatural(tile);
  }

private:
  Shape sampledShape(Value tile, unsigned axis) const {
    Shape shape(shapeOf(tile));
    shape[axis] /= group;
    return shape;
  }

  Value repeatAgain(Operation *op, unsigned axis,
                    Value (Sampler::*rebuild)(Value, unsigned)) {
    auto expand = dyn_cast<tt::ExpandDimsOp>(op);
    Value source = (this->*rebuild)(
        op->getOperand(0), expand && expand.getAxis() < axis ? axis - 1 : axis);
    if (!source)
      return {};
    return expand ? b.expand(source, expand.getAxis())
                  : b.broadcast(source, sampledShape(op->getResult(0), axis));
  }

  bool isMultiple(Value value, int64_t factor) {
    if (std::optional<int64_t> known = uniformInteger(value))
      return *known % factor == 0;
    Operation *op = value.getDefiningOp();
    auto holds = [&](Value operand) { return isMultiple(operand, factor); };
    if (--budget < 0)
      return false;
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      return holds(loop.getLowerBound()) && holds(loop.getStep());
    if (!op)
      return argumentOf(value) && divisorOf(value) % factor == 0;
    if (isa<arith::MulIOp>(op))
      return llvm::any_of(op->getOperands(), holds);
    return (repeatedBy(value) ||
            isa<arith::AddIOp, arith::SubIOp, arith::ExtSIOp>(op)) &&
           llvm::all_of(op->getOperands(), holds);
  }

  /// The most that a scalar can be, if it is a counter or a constant that is
  /// not negative, or a product of those.
  std::optional<int64_t> highestNatural(Value value) {
    int64_t limit = llvm::maxIntN(bitsOf(value.getType()));
    if (std::optional<int64_t> known = uniformInteger(value))
      return *known >= 0 ? known : std::nullopt;
    if (--budget < 0)
      return std::nullopt;
    if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
      if (loop.getUnsignedCmp() || !isNatural(loop.getLowerBound()))
        return std::nullopt;
      if (std::optional<int64_t> end = uniformInteger(loop.getUpperBound()))
        return std::max<int64_t>(*end, 0);
      auto rounds = loop.getUpperBound().getDefiningOp<arith::DivSIOp>();
      int64_t divisor =
          rounds ? uniformInteger(rounds.getRhs()).value_or(1) : 1;
      return limit / std::max<int64_t>(divisor, 1);
    }
    auto product = value.getDefiningOp<arith::MulIOp>();
    if (!product)
      return std::nullopt;
    std::optional<int64_t> x = highestNatural(product.getLhs()),
                           y = highestNatural(product.getRhs());
    return x && y && (*y == 0 || *x <= limit / *y) ? std::optional(*x * *y)
                                                   : std::nullopt;
  }

  bool isNatural(Value value) {
    if (Value source = repeatedBy(value))
      return isNatural(source);
    if (!isTile(value) && highestNatural(value))
      return true;
    if (analysis.formOf(value)
            .exact(shapeOf(value), bitsOf(value.getType()), /*natural=*/true)
            .guard.is(1))
      return true;
    if (!isTile(value) && assumed) {
      assumed->insert(value);
      return true;
    }
    // A range cannot carry out of a multiple of its length.
    auto sum = value.getDefiningOp<arith::AddIOp>();
    for (unsigned side : llvm::seq(sum && --budget >= 0 ? 2 : 0)) {
      Value steps = sum->getOperand(side), start = sum->getOperand(1 - side);
      while (Value source = repeatedBy(steps))
        steps = source;
      auto range = steps.getDefiningOp<tt::MakeRangeOp>();
      if (range && range.getFirst() == 0 &&
          isMultiple(start, llvm::bit_ceil(range.getEnd())) && isNatural(start))
        return true;
    }
    return false;
  }

  /// Takes a multiple of `group` that is equal within each group.
  Value inGroups(Value tile, unsigned axis) {
    Value sampled = isMultiple(tile, group) ? sample(tile, axis) : Value();
    return sampled ? b.with<arith::ShRSIOp>(sampled, llvm::Log2_64(group))
                   : Value();
  }

  /// Takes a *count*: a tile that goes up by one through each group, from a
  /// multiple of `group`. Gives the number of each group.
  Value groupNumbers(Value tile, unsigned axis) {
    Operation *op = tile.getDefiningOp();
    if (!op || !isTile(tile) || shapeOf(tile)[axis] == 1 || --budget < 0 ||
        llvm::Log2_64(group) + 1 >= bitsOf(tile.getType()))
      return {};
    if (auto range = dyn_cast<tt::MakeRangeOp>(op))
      return range.getFirst() % group == 0
                 ? b.range(sampledShape(tile, axis)[0],
                           range.getFirst() / group)
                 : Value();
    if (repeatedBy(tile))
      return repeatAgain(op, axis, &Sampler::groupNumbers);
    if (isa<arith::ExtSIOp>(op))
      if (Value numbers = groupNumbers(op->getOperand(0), axis))
        return b.resize(numbers, bitsOf(tile.getType()));
    // A sum that might wrap would not wrap in the same place once divided.
    for (unsigned side : llvm::seq(isa<arith::AddIOp>(op) ? 2 : 0))
      if (Value start = inGroups(op->getOperand(1 - side), axis))
        if (Value numbers = groupNumbers(op->getOperand(side), axis);
            numbers && isNatural(tile) && isNatural(op->getOperand(0)) &&
            isNatural(op->getOperand(1)))
          return b.make<arith::AddIOp>(numbers, start);
    return {};
  }

  /// A quotient of a count, or a test of one against a bound.
  Value sampleOfCount(Operation *op, unsigned axis) {
    if (auto compare = dyn_cast<arith::CmpIOp>(op);
        compare && compare.getPredicate() == arith::CmpIPredicate::slt)
      if (Value numbers = groupNumbers(compare.getLhs(), axis))
        if (Value bound = inGroups(compare.getRhs(), axis))
          return b.make<arith::CmpIOp>(compare.getPredicate(), numbers, bound);
    if (!isa<arith::DivSIOp, arith::ShRSIOp>(op))
      return {};
    int64_t divisor = uniformInteger(op->getOperand(1)).value_or(-1);
    if (isa<arith::ShRSIOp>(op))
      divisor = divisor >= 0 && divisor < 31 ? int64_t{1} << divisor : -1;
    if (divisor <= 0 || divisor % group != 0 || !isNatural(op->getOperand(0)))
      return {};
    Value numbers = groupNumbers(op->getOperand(0), axis);
    return numbers && divisor > group
               ? b.with<arith::DivSIOp>(numbers, divisor / group)
               : numbers;
  }

  TileBuilder &b;
  AddressAnalysis &analysis;
  int64_t group;
  SetVector<Value> *assumed;
  int budget = kMaxSearch;
};

} // namespace

/// The largest power of two that divides the axis, and each number by which the
/// addresses divide an index along it.
static int64_t findGroup(const Form &address, unsigned axis, int64_t extent) {
  int64_t common = extent;
  bool divides = false;
  for (const Wrapped &term : address.wrapped)
    if (term.axis == axis && term.divisor->lowest == term.divisor->highest) {
      common = std::gcd(common, term.divisor->lowest);
      divides = true;
    }
  return divides ? int64_t{1} << llvm::countr_zero<uint64_t>(common) : 1;
}

/// Loads one element of each group, and repeats it.
static Value loadGroups(TileBuilder &b, ArrayRef<Value> operands,
                        ArrayRef<int64_t> shape, unsigned axis, int64_t group) {
  Value shorter = b.load(operands[0], operands[1], operands[2]);
  if (group == shape[axis])
    return b.broadcast(shorter, shape);
  Shape grouped(shapeOf(shorter));
  grouped.insert(grouped.begin() + axis + 1, group);
  return b.reshape(b.broadcast(b.expand(shorter, axis + 1), grouped), shape);
}

/// Takes `shorter` where no scalar is negative, and otherwise the load as it
/// is.
static Value unlessNegative(TileBuilder &b, ArrayRef<Value> scalars,
                            tt::LoadOp load, function_ref<Value()> shorter) {
  Value holds;
  for (Value scalar : scalars)
    holds = b.both(holds, b.compare(arith::CmpIPredicate::sge, scalar, 0));
  if (!holds)
    return shorter();
  auto branch = b.make<scf::IfOp>(load.getType(), holds, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  b.setInsertionPointToEnd(branch.thenBlock());
  b.make<scf::YieldOp>(shorter());
  b.setInsertionPointToEnd(branch.elseBlock());
  b.make<scf::YieldOp>(b.clone(*load)->getResults());
  return branch.getResult(0);
}

/// The tile that is to replace the load, or null. It may leave dead ops.
static Value shorten(tt::LoadOp load, AddressAnalysis &analysis,
                     bool mayAssume) {
  ArrayRef<int64_t> shape = shapeOf(load.getType());
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    int64_t group = findGroup(analysis.formOf(load.getPtr()), axis, extent);
    if (group == 1)
      continue;
    TileBuilder b(load);
    SetVector<Value> assumed;
    Sampler sampler(b, analysis, group, mayAssume ? &assumed : nullptr);
    std::array<Value, 3> operands = {load.getPtr(), load.getMask(),
                                     load.getOther()};
    if (llvm::all_of(operands, [&](Value &operand) {
          return !operand || (operand = sampler.sample(operand, axis));
        }))
      return unlessNegative(b, assumed.getArrayRef(), load, [&] {
        return loadGroups(b, operands, shape, axis, group);
      });
  }
  return {};
}

/// The `k % 2` that picks from a packed element is the same in every round.
static Value asPlaceInGroup(Operation *op, AddressAnalysis &analysis) {
  Value count = op->getOperand(0);
  int64_t constant = uniformInteger(op->getOperand(1)).value_or(0),
          group = isa<arith::AndIOp>(op) && constant < INT32_MAX ? constant + 1
                                                                 : constant;
  if (group < 2 || !llvm::isPowerOf2_64(group))
    return {};
  TileBuilder b(op);
  for (auto [axis, extent] : llvm::enumerate(shapeOf(count)))
    if (extent % group == 0 &&
        Sampler(b, analysis, group).isNaturalCount(count, axis)) {
      Value places = b.with<arith::AndIOp>(b.range(extent), group - 1);
      return b.along(b.resize(places, bitsOf(count.getType())), axis,
                     shapeOf(count));
    }
  return {};
}

bool shortenRepeatedLoads(ModuleOp module) {
  SmallVector<tt::LoadOp> loads;
  SmallVector<Operation *> remainders;
  module.walk([&](Operation *op) {
    if (auto load = dyn_cast<tt::LoadOp>(op); load && !load.getIsVolatile())
      loads.push_back(load);
    if (isa<arith::RemSIOp, arith::AndIOp>(op))
      remainders.push_back(op);
  });
  AddressAnalysis analysis(module);
  SmallVector<std::pair<Operation *, Value>> replacements;
  for (tt::LoadOp load : loads)
    for (bool mayAssume : {false, true})
      if (Value tile = shorten(load, analysis, mayAssume)) {
        replacements.emplace_back(load, tile);
        break;
      }
  if (replacements.empty())
    return false;
  for (Operation *op : remainders)
    if (Value tile = asPlaceInGroup(op, analysis))
      replacements.emplace_back(op, tile);
  // The analysis names the old ops, so they stay until now.
  for (auto [op, tile] : replacements) {
    op->getResult(0).replaceAllUsesWith(tile);
    op->erase();
  }
  return true;
}

} // namespace anytile::cpu
