#include "Transforms/Blame.h"

#include "Transforms/Checks.h"
#include "Transforms/MergePoints.h"

namespace anytile::checks {

using Predicate = arith::CmpIPredicate;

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
/// no use of the sum, and nor is a hint or one of our own checks.
static bool ignoresOperands(Operation *op) {
  auto assertion = dyn_cast<tt::AssertOp>(op);
  if (!assertion)
    return isAssumption(op);
  return op->hasAttr(tt::kIsCheck) ||
         assertion.getMessage().contains(" overflow detected ");
}

namespace {

class BlameTracker {
public:
  BlameTracker(tt::FuncOp kernel, Culprits &culprits)
      : kernel(kernel), culprits(culprits),
        b(kernel.getLoc(), kernel.getContext()) {}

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
  Culprits &culprits;
  TileBuilder b;
  /// For each value, the numbers that its blame may hold.
  DenseMap<Value, SmallVector<int, 2>> suspects;
  DenseMap<Value, Value> blames;
  /// For an op that passes values into merge points, the positions of the
  /// operands whose blames must go with them.
  DenseMap<Operation *, SmallVector<unsigned>> carried;
};

} // namespace

void BlameTracker::findSuspects() {
  SetVector<std::pair<Value, int>> reached;
  DenseMap<OpOperand *, SmallVector<Value, 2>> targetsOf;
  kernel.walk([&](Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : mergePoint.sources)
        targetsOf[source] = mergePoint.targets;
    if (int number = culprits.numberOf(op))
      reached.insert({op->getResult(0), number});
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

void BlameTracker::checkUse(OpOperand &use) {
  Value blame = blames.lookup(use.get());
  if (!blame || ignoresOperands(use.getOwner()))
    return;
  Value mask = maskOperandOf(use.getOwner());
  if (mask == use.get())
    mask = {};
  b.setLoc(use.getOwner()->getLoc());
  culprits.checkUse(b, blame, mask, suspects.at(use.get()));
}

/// Gives each merge point of `op` that has suspects a second one, for its
/// blame, and passes on the blames that `op` owes to any. This may replace it.
void BlameTracker::carryBlames(Operation *op) {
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

Value BlameTracker::blameElementwise(Operation *op) {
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
  if (culprits.numberOf(op) != 0)
    return culprits.blame(b, op, blame);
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
Value BlameTracker::blameCombination(Operation *op) {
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
Value BlameTracker::spreadAlong(Value blame, unsigned axis,
                                ArrayRef<int64_t> shape) {
  if (!blame)
    return {};
  return b.broadcast(b.expand(b.reduce<arith::MaxUIOp>(blame, axis), axis),
                     shape);
}

/// The blame of each result of an op that passes on that of some operand.
SmallVector<Value, 2> BlameTracker::blameResults(Operation *op) {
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
    if (load.getMask() && load.getOther())
      blame = b.select(load.getMask(), blame, blameOf(load.getOther()));
    if (culprits.numberOf(op) != 0)
      blame = culprits.blame(b, op, blame);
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

void BlameTracker::visit(Operation *op) {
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

void BlameTracker::run() {
  findSuspects();
  if (suspects.empty())
    return;
  // In this order a loop comes before its body, and a value before its uses.
  SmallVector<Operation *> ops;
  kernel.getBody().walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    visit(op);
}

void trackBlame(tt::FuncOp kernel, Culprits &culprits) {
  BlameTracker(kernel, culprits).run();
}

} // namespace anytile::checks
