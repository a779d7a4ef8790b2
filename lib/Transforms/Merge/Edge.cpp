#include "Transforms/Merge/Edge.h"

#include "Analysis/AddressAnalysis.h"

namespace anytile::merge {

static std::optional<int64_t> smallInteger(Value value) {
  std::optional<int64_t> number = uniformInteger(value);
  if (number && *number >= -kLargestFactor && *number <= kLargestFactor)
    return number;
  return std::nullopt;
}

namespace {

/// Adds multiples of values to an edge. There are few enough, and each is small
/// enough, that no sum of them overflows an i64.
class Summer {
public:
  Summer(Edge &edge, scf::ForOp loop) : edge(edge), loop(loop) {}

  bool add(Value value, int64_t factor) {
    if (--budget < 0 || std::abs(factor) > kLargestFactor ||
        !elementOf(value).isInteger() || bitsOf(value.getType()) < 32)
      return false;
    if (std::optional<int64_t> number = smallInteger(value))
      return addRange(*number, *number, factor);
    if (!isTile(value) && loop.isDefinedOutsideOfLoop(value)) {
      edge.terms.push_back({value, factor});
      return true;
    }
    if (auto argument = dyn_cast<BlockArgument>(value))
      return argument.getOwner() == loop.getBody() &&
             addCounter(argument, factor);
    return addResultOf(value.getDefiningOp(), factor);
  }

private:
  bool addRange(int64_t least, int64_t greatest, int64_t factor) {
    edge.offset += std::max(least * factor, greatest * factor);
    edge.offsetSize +=
        std::max(std::abs(least * factor), std::abs(greatest * factor));
    return true;
  }

  bool addCounter(BlockArgument counter, int64_t factor) {
    Value start = loop.getLowerBound(), step = loop.getStep();
    if (counter != loop.getInductionVar()) {
      Value next = loop.getTiedLoopYieldedValue(counter)->get();
      auto sum = next.getDefiningOp<arith::AddIOp>();
      if (!sum || sum.getLhs() != counter)
        return false;
      start = loop.getTiedLoopInit(counter)->get();
      step = sum.getRhs();
    }
    std::optional<int64_t> number = smallInteger(step);
    if (!number)
      return false;
    edge.slope += *number * factor;
    edge.slopeSize += std::abs(*number * factor);
    return add(start, factor);
  }

  bool addResultOf(Operation *op, int64_t factor) {
    if (auto range = dyn_cast<tt::MakeRangeOp>(op))
      return addRange(range.getFirst(),
                      range.getFirst() + shapeOf(range.getType())[0] - 1,
                      factor);
    if (isa<tt::SplatOp, arith::ExtSIOp, arith::TruncIOp>(op) || axisPlaces(op))
      return add(op->getOperand(0), factor);
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return add(op->getOperand(0), factor) &&
             add(op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor);
    if (isa<arith::MulIOp>(op))
      for (unsigned side : {0, 1})
        if (std::optional<int64_t> number = smallInteger(op->getOperand(side)))
          return add(op->getOperand(1 - side), factor * *number);
    return false;
  }

  Edge &edge;
  scf::ForOp loop;
  int budget = 100;
};

} // namespace

std::optional<Edge> Edge::of(arith::CmpIOp compare, scf::ForOp loop,
                             bool truth) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  if (!truth)
    predicate = arith::invertPredicate(predicate);
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return std::nullopt;
  Edge edge{.compare = compare, .truth = truth};
  edge.offset = predicate == sle || predicate == sge ? -1 : 0;
  int64_t sign = predicate == slt || predicate == sle ? 1 : -1;
  Summer summer(edge, loop);
  if (summer.add(compare.getLhs(), sign) &&
      summer.add(compare.getRhs(), -sign) && edge.slopeSize <= INT32_MAX)
    return edge;
  return std::nullopt;
}

Rounds Edge::narrow(TileBuilder &b, Rounds rounds, Value count,
                    const IRMapping &scalars) const {
  using namespace arith;
  constexpr int64_t kTooLarge = int64_t{1} << 31;
  Value sum = b.integer(b.getI64Type(), offset);
  Value size = b.with<AddIOp>(b.with<MulIOp>(count, slopeSize), offsetSize);
  for (auto [scalar, factor] : terms) {
    Value wide = b.resize(scalars.lookupOrDefault(scalar), 64);
    Value term = b.with<MulIOp>(b.clamp(wide, -kTooLarge, kTooLarge), factor);
    sum = b.make<AddIOp>(sum, term);
    size = b.make<AddIOp>(size, b.make<math::AbsIOp>(term));
  }
  Value isSafe = b.compare(CmpIPredicate::slt, size, kTooLarge);
  if (slope > 0) {
    Value room = b.with<MaxSIOp>(b.with<MulIOp>(sum, -1), 0);
    Value end = b.with<DivSIOp>(b.with<AddIOp>(room, slope - 1), slope);
    rounds.end = b.make<MinSIOp>(rounds.end, end);
  } else if (slope < 0) {
    Value begin = b.with<DivSIOp>(b.with<SubIOp>(sum, slope), -slope);
    rounds.begin = b.make<MaxSIOp>(rounds.begin, begin);
  } else {
    isSafe = b.both(isSafe, b.compare(CmpIPredicate::slt, sum, 0));
  }
  rounds.begin = b.make<MinSIOp>(rounds.begin, count);
  rounds.end = b.select(isSafe, rounds.end, b.zero(b.getI64Type()));
  return rounds;
}

} // namespace anytile::merge
