// The checked mode's test for division by zero.
//
// Masked elements are often zero, so a quotient is wrong only in the elements
// where something comes to depend on it. Each value that may depend on one gets
// a *blame*: a tile of its shape that holds 0 where the value is sound, and
// elsewhere the number of the division at fault.
//
//   q = a // b           blame(q) = b == 0 ? 1 : 0
//   total += q           blame(total) = max(blame(total), blame(q))
//   store(p, total, m)   refuse if m && blame(total) == 1
//
// Divisions are numbered by their place in the source, so the copies that
// unrolling makes share a number.

#include "Transforms/Checks.h"
#include "Transforms/MergePoints.h"

#include "llvm/ADT/StringMap.h"

namespace anytile::checks {

using Predicate = arith::CmpIPredicate;

static bool mayDivideByZero(Operation *op) {
  return isIntegerDivision(op) &&
         uniformInteger(op->getOperand(1)).value_or(0) == 0;
}

static bool isControlFlow(Operation *op) {
  return isa<scf::SCFDialect>(op->getDialect());
}

/// Whether an op only puts the elements of its tiles in other places.
static bool movesElements(Operation *op) {
  return isa<tt::SplatOp, tt::UnsplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
             tt::TransOp, tt::ReshapeOp, tt::JoinOp, tt::SplitOp, tile::SliceOp,
             tile::InsertOp>(op);
}

/// Whether the blame of an operand goes on to the results of its op, which has
/// no other use for it.
static bool passesOn(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return load.getOther() && &use == &load.getOtherMutable()[0];
  if (isa<tile::SliceOp, tile::InsertOp>(op))
    return isTile(use.get());
  if (!isMemoryEffectFree(op))
    return false;
  if (auto map = dyn_cast<tt::MapOp>(op))
    return map.getPack() == 1;
  return isElementwise(op) || movesElements(op) ||
         isa<tt::GatherOp, tt::ReduceOp, tt::ScanOp, tt::DotOp, tile::SortOp>(
             op);
}

/// With `debug=True`, Triton tests every element of a sum for overflow. That is
/// no use of the sum, and nor is a hint.
static bool ignoresOperands(Operation *op) {
  auto assertion = dyn_cast<tt::AssertOp>(op);
  return assertion ? assertion.getMessage().contains(" overflow detected ")
                   : isAssumption(op);
}

namespace {

class DivisionChecker {
public:
  explicit DivisionChecker(tt::FuncOp kernel)
      : kernel(kernel), b(kernel.getLoc(), kernel.getContext()) {}

  void run();

private:
  void findSuspects();
  void visit(Operation *op);
  void checkUse(OpOperand &use);
  void carryBlames(Operation *op);
  SmallVector<Value, 2> blameResults(Operation *op);
  Value blameElementwise(Operation *op);
  Value blameCombination(Operation *op);
  Value spreadAlong(Value blame, unsigned axis, ArrayRef<int64_t> shape);

  Type blameType(Value value) {
    return withElement(value.getType(), b.getI32Type());
  }
  /// Zeros for a value that is sound.
  Value blameOf(Value value) {
    Value blame = blames.lookup(value);
    return blame ? blame : b.zero(blameType(value));
  }
  /// Either may be null, for zeros.
  Value merge(Value x, Value y) {
    if (!x || !y)
      return x ? x : y;
    return b.make<arith::MaxUIOp>(x, y);
  }
  /// The blames of all the operands, which are scalars or have `shape`.
  Value mergeOperands(Operation *op, ArrayRef<int64_t> shape) {
    Value all;
    for (Value operand : op->getOperands())
      if (Value blame = blames.lookup(operand))
        all = merge(all, b.broadcast(blame, shape));
    return all;
  }

  tt::FuncOp kernel;
  TileBuilder b;
  /// The number of each division, from 1, and the place that has each number.
  DenseMap<Operation *, int> numbers;
  SmallVector<Location> places;
  /// For each value, the numbers that its blame may hold.
  DenseMap<Value, SmallVector<int, 2>> suspects;
  DenseMap<Value, Value> blames;
  /// For an op that passes values into merge points, the positions of the
  /// operands whose blames must go with them.
  DenseMap<Operation *, SmallVector<unsigned>> carried;
};

} // namespace

void DivisionChecker::findSuspects() {
  llvm::StringMap<int> numberAt;
  SetVector<std::pair<Value, int>> reached;
  DenseMap<OpOperand *, SmallVector<Value, 2>> targetsOf;
  kernel.walk([&](Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : mergePoint.sources)
        targetsOf[source] = mergePoint.targets;
    if (!mayDivideByZero(op))
      return;
    auto [entry, isNew] =
        numberAt.try_emplace(describeLocation(op->getLoc()), places.size() + 1);
    if (isNew)
      places.push_back(op->getLoc());
    numbers[op] = entry->second;
    reached.insert({op->getResult(0), entry->second});
  });
  for (size_t index = 0; index < reached.size(); ++index) {
    auto [value, number] = reached[index];
    suspects[value].push_back(number);
    for (OpOperand &use : value.getUses()) {
      for (Value target : targetsOf.lookup(&use))
        reached.insert({target, number});
      if (!isControlFlow(use.getOwner()) && passesOn(use))
        for (Value result : use.getOwner()->getResults())
          reached.insert({result, number});
    }
  }
}

void DivisionChecker::checkUse(OpOperand &use) {
  Value blame = blames.lookup(use.get());
  if (!blame || ignoresOperands(use.getOwner()))
    return;
  Value mask = maskOperandOf(use.getOwner());
  if (mask == use.get())
    mask = {};
  for (int number : suspects.at(use.get())) {
    b.setLoc(places[number - 1]);
    refuse(b, b.both(mask, b.compare(Predicate::eq, blame, number)),
           "division by zero");
  }
}

/// Gives each merge point of `op` that has suspects a second one, for its
/// blame, and passes on the blames that `op` owes to any. This may replace it.
void DivisionChecker::carryBlames(Operation *op) {
  auto types = llvm::to_vector(op->getResultTypes());
  SmallVector<unsigned> blamedResults;
  for (const MergePoint &mergePoint : mergePointsOf(op)) {
    if (!suspects.contains(mergePoint.targets[0]))
      continue;
    for (OpOperand *source : mergePoint.sources)
      carried[source->getOwner()].push_back(source->getOperandNumber());
    for (Value target : mergePoint.targets) {
      if (auto argument = dyn_cast<BlockArgument>(target)) {
        blames[target] =
            argument.getOwner()->addArgument(blameType(target), op->getLoc());
      } else {
        blamedResults.push_back(cast<OpResult>(target).getResultNumber());
        types.push_back(blameType(target));
      }
    }
  }

  auto operands = llvm::to_vector(op->getOperands());
  for (unsigned position : carried.lookup(op))
    operands.push_back(blameOf(op->getOperand(position)));
  carried.erase(op);
  if (blamedResults.empty()) {
    op->setOperands(operands);
    return;
  }

  Operation *wider = b.recreate(op, operands, types);
  for (auto [from, to] : llvm::zip(op->getRegions(), wider->getRegions()))
    to.takeBody(from);
  unsigned count = op->getNumResults();
  for (auto [position, blame] :
       llvm::zip(blamedResults, wider->getResults().drop_front(count))) {
    SmallVector<int, 2> inherited = suspects.at(op->getResult(position));
    suspects.erase(op->getResult(position));
    suspects[wider->getResult(position)] = inherited;
    blames[wider->getResult(position)] = blame;
  }
  op->replaceAllUsesWith(wider->getResults().take_front(count));
  op->erase();
}

Value DivisionChecker::blameElementwise(Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result);
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Value chosen =
        b.select(select.getCondition(), blameOf(select.getTrueValue()),
                 blameOf(select.getFalseValue()));
    Value choice = blames.lookup(select.getCondition());
    return choice ? merge(chosen, b.broadcast(choice, shape)) : chosen;
  }
  Value blame = mergeOperands(op, shape);
  if (int number = numbers.lookup(op)) {
    Value isZero = b.compare(Predicate::eq, op->getOperand(1), 0);
    Value own = b.select(isZero, b.integer(blameType(result), number),
                         b.zero(blameType(result)));
    // A divisor that is zero by an earlier fault is not to blame.
    return blame ? b.select(b.compare(Predicate::eq, blame, 0), own, blame)
                 : own;
  }
  if (!isa<arith::AndIOp, arith::OrIOp>(op) || !elementOf(result).isInteger(1))
    return blame;
  // In a compound mask, one sound operand may settle the result alone.
  for (Value operand : op->getOperands()) {
    Value settles = b.compare(Predicate::eq, operand, isa<arith::OrIOp>(op));
    blame = b.select(settles, b.make<arith::MinUIOp>(blame, blameOf(operand)),
                     blame);
  }
  return blame;
}

/// The same reduction or scan, over the blames.
Value DivisionChecker::blameCombination(Operation *op) {
  Value all = mergeOperands(op, shapeOf(op->getOperand(0)));
  Operation *twin = b.recreate(op, all, blameType(op->getResult(0)));
  OpBuilder::InsertionGuard guard(b);
  Block *body =
      b.createBlock(&twin->getRegion(0), {}, {b.getI32Type(), b.getI32Type()},
                    {b.getLoc(), b.getLoc()});
  b.recreate(op->getRegion(0).front().getTerminator(),
             merge(body->getArgument(0), body->getArgument(1)), {});
  return twin->getResult(0);
}

/// Blames each line along `axis` of a tile of `shape` for all of the same line
/// of `blame`, which may be null.
Value DivisionChecker::spreadAlong(Value blame, unsigned axis,
                                   ArrayRef<int64_t> shape) {
  if (!blame)
    return {};
  return b.broadcast(b.expand(b.reduce<arith::MaxUIOp>(blame, axis), axis),
                     shape);
}

/// The blame of each result of an op that passes on that of some operand.
SmallVector<Value, 2> DivisionChecker::blameResults(Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result);
  if (movesElements(op)) {
    auto operands =
        llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &use) {
          return passesOn(use) ? blameOf(use.get()) : use.get();
        });
    SmallVector<Type, 2> types(op->getNumResults(), blameType(result));
    return b.recreate(op, operands, types)->getResults();
  }
  Value blame;
  if (auto load = dyn_cast<tt::LoadOp>(op)) {
    blame = b.zero(blameType(result));
    if (load.getMask())
      blame = b.select(load.getMask(), blame, blameOf(load.getOther()));
  } else if (auto gather = dyn_cast<tt::GatherOp>(op)) {
    Value moved =
        b.make<tt::GatherOp>(blameType(result), blameOf(gather.getSrc()),
                             gather.getIndices(), gather.getAxis());
    blame = merge(moved, blames.lookup(gather.getIndices()));
  } else if (auto dot = dyn_cast<tt::DotOp>(op)) {
    Value rows =
        spreadAlong(blames.lookup(dot.getA()), shape.size() - 1, shape);
    Value columns =
        spreadAlong(blames.lookup(dot.getB()), shape.size() - 2, shape);
    blame = merge(merge(rows, columns), blames.lookup(dot.getC()));
  } else if (auto sort = dyn_cast<tile::SortOp>(op)) {
    blame = spreadAlong(blames.at(sort.getSrc()), shape.size() - 1, shape);
  } else if (isa<tt::ReduceOp, tt::ScanOp>(op)) {
    blame = blameCombination(op);
  } else {
    blame = blameElementwise(op);
  }
  assert(blame && "a value with suspects has an operand with a blame");
  return SmallVector<Value, 2>(op->getNumResults(), blame);
}

/// The operands of control flow that steer it, rather than pass through it.
static MutableArrayRef<OpOperand> steeringOperands(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return op->getOpOperands().take_front(loop.getNumControlOperands());
  if (isa<scf::IfOp, scf::ConditionOp>(op))
    return op->getOpOperands().take_front();
  return {};
}

void DivisionChecker::visit(Operation *op) {
  b.setInsertionPoint(op);
  if (isControlFlow(op)) {
    for (OpOperand &use : steeringOperands(op))
      checkUse(use);
    b.setLoc(op->getLoc());
    carryBlames(op);
    return;
  }
  for (OpOperand &use : op->getOpOperands())
    if (!passesOn(use))
      checkUse(use);
  if (op->getNumResults() == 0 || !suspects.contains(op->getResult(0)))
    return;
  b.setLoc(op->getLoc());
  for (auto [result, blame] : llvm::zip(op->getResults(), blameResults(op)))
    blames[result] = blame;
}

void DivisionChecker::run() {
  findSuspects();
  if (numbers.empty())
    return;
  // In this order a loop comes before its body, and a value before its uses.
  SmallVector<Operation *> ops;
  kernel.getBody().walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    visit(op);
}

void checkDivisions(tt::FuncOp kernel) { DivisionChecker(kernel).run(); }

} // namespace anytile::checks
