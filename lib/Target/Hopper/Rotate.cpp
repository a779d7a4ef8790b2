// Rotates a loop of two products, so that the work between them runs while the
// tensor cores are busy. With S for the first product, P for that work and O
// for the second product,
//
//   for t in 0..n: S(t) P(t) O(t)
//
// becomes
//
//   S(0) P(0)
//   for t in 1..n: S(t) O(t - 1) P(t)
//   O(n - 1)

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/Merge/Merge.h"
#include "Transforms/TilePass.h"

#include "mlir/Transforms/RegionUtils.h"

namespace anytile::hopper {
namespace {

using Values = SmallVector<Value>;

/// The state between two rounds is the loop's own, in which the sums lack one
/// product, followed by what that product needs of the last round.
///
/// What prepares that product, such as the rescaling of the sums, runs either
/// just before it or at the end of the round before, among the exponentials.
class Rotator {
public:
  Rotator(scf::ForOp loop, Rotation found, const Schedule &schedule)
      : b(loop), loop(loop), rotation(std::move(found)), schedule(schedule),
        sumsPlace(rotation.second->use_begin()->getOperandNumber()),
        sums(loop.getRegionIterArg(sumsPlace)), passedSums(sums) {
    // Only the rescaling makes the narrowing wait until the last product has
    // finished with the registers that it needs.
    if (schedule.prepareEarly && rotation.narrowing &&
        rotation.narrowing->hasOneUse() &&
        llvm::is_contained(rotation.rescaling,
                           rotation.second.getC().getDefiningOp()))
      prepareEarly();
    for (Operation &op : *loop.getBody())
      if (isDeferred(&op))
        for (Value operand : op.getOperands())
          if (!loop.isDefinedOutsideOfLoop(operand) && operand != passedSums &&
              !isDeferred(operand.getDefiningOp()))
            crossing.insert(operand);
  }

  void run() {
    separateFromEarlierLoop();
    Value lower = loop.getLowerBound(), upper = loop.getUpperBound(),
          step = loop.getStep();
    auto runs = b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, lower, upper);
    auto branch =
        b.make<scf::IfOp>(loop.getResultTypes(), runs, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(loop.getInitArgs());

    b.setInsertionPointToStart(branch.thenBlock());
    Values state = emitRound(lower, loop.getInitArgs(), /*isFirst=*/true);
    auto rest = b.make<scf::ForOp>(b.make<arith::AddIOp>(lower, step), upper,
                                   step, state);
    b.setInsertionPointToStart(rest.getBody());
    b.make<scf::YieldOp>(emitRound(
        rest.getInductionVar(), rest.getRegionIterArgs(), /*isFirst=*/false));

    b.setInsertionPointAfter(rest);
    IRMapping last = mapDeferred(rest.getResults());
    cloneDeferred(last, [](Operation *) { return true; });
    Values results = rest.getResults().take_front(loop.getNumResults());
    results[sumsPlace] = last.lookup(rotation.second.getResult());
    b.make<scf::YieldOp>(results);
    loop.replaceAllUsesWith(branch);
    loop.erase();
  }

private:
  /// Where sums pass untouched from one rotated loop to the next, ptxas may
  /// find no registers for them, and then runs every product on its own.
  void separateFromEarlierLoop() {
    OpOperand &start = loop.getInitArgsMutable()[sumsPlace];
    Operation *earlier = start.get().getDefiningOp();
    if (!earlier || !contains<sm90::MmaOp>(earlier) ||
        !elementOf(start.get()).isF32())
      return;
    Value one = hideConstant(b, loop->getParentOfType<tt::FuncOp>(),
                             b.real(start.get().getType(), 1));
    start.set(b.make<arith::MulFOp>(start.get(), one));
  }

  void prepareEarly() {
    for (Operation &op : *loop.getBody())
      if (isDeferred(&op) && isPure(&op) && &op != rotation.narrowing &&
          !rotation.addressing.contains(&op))
        early.push_back(&op);
    early.push_back(rotation.narrowing);
    for (Operation *op : early)
      rotation.deferred.erase(op);
    passedSums = rotation.second.getC();
  }

  bool isDeferred(Operation *op) const {
    return rotation.deferred.contains(op);
  }

  IRMapping mapDeferred(ValueRange state) {
    IRMapping mapping;
    mapping.map(passedSums, state[sumsPlace]);
    mapping.map(crossing, state.drop_front(loop.getNumResults()));
    return mapping;
  }

  /// Clones those deferred ops that `isDue` picks and that are not yet cloned.
  void cloneDeferred(IRMapping &mapping,
                     function_ref<bool(Operation *)> isDue) {
    for (Operation &op : *loop.getBody())
      if (isDeferred(&op) && !mapping.contains(&op) && isDue(&op))
        b.clone(op, mapping);
  }

  /// The second product's left operand is narrowed before the first product
  /// starts, which can then have the registers that it came from.
  bool goesBeforeFirst(Operation *op, const IRMapping &mapping) {
    bool isReady = llvm::all_of(op->getOperands(), [&](Value operand) {
      return mapping.contains(operand) || loop.isDefinedOutsideOfLoop(operand);
    });
    return isReady && isPure(op);
  }

  Values emitRound(Value counter, ValueRange state, bool isFirst) {
    IRMapping current, previous;
    current.map(loop.getInductionVar(), counter);
    current.map(loop.getRegionIterArgs(), state);
    if (!isFirst) {
      previous = mapDeferred(state);
      cloneDeferred(previous, [&](Operation *op) {
        return goesBeforeFirst(op, previous);
      });
    }
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (isDeferred(&op) || llvm::is_contained(early, &op))
        continue;
      bool startsProducts = &op == rotation.first;
      if (startsProducts && schedule.takeTurns)
        b.make<sm90::TakeTurnOp>();
      b.clone(op, current);
      if (startsProducts && !isFirst)
        cloneDeferred(previous, [](Operation *) { return true; });
      if (startsProducts && schedule.takeTurns)
        b.make<sm90::PassTurnOp>();
    }
    if (!isFirst && schedule.waitLate && rotation.narrowing)
      endBlock(current);
    if (!isFirst)
      current.map(sums, previous.lookup(rotation.second.getResult()));
    for (Operation *op : early)
      b.clone(*op, current);
    Values next;
    for (Value value : llvm::concat<Value>(Values(loop.getYieldedValues()),
                                           Values(crossing.getArrayRef())))
      next.push_back(current.lookupOrDefault(value));
    next[sumsPlace] = current.lookup(passedSums);
    return next;
  }

  /// Pins what becomes the next left operand, which is most of the work.
  void endBlock(IRMapping &current) {
    Value wide = rotation.narrowing->getOperand(0);
    Value tile = current.lookupOrNull(wide);
    if (!tile || !elementOf(tile).isF32())
      return;
    Value ring = sm90::ringOf(rotation.second.getB());
    current.map(
        wide,
        b.make<sm90::EndBlockOp>(tile.getType(), ring, tile).getResult(0));
  }

  TileBuilder b;
  scf::ForOp loop;
  Rotation rotation;
  const Schedule &schedule;
  unsigned sumsPlace;
  /// The sums as a round takes them, and as it passes them on.
  Value sums;
  Value passedSums;
  /// The ops that end a round, in their order.
  SmallVector<Operation *> early;
  /// What the deferred ops use of the others.
  SetVector<Value> crossing;
};

} // namespace

void rotateLoops(tt::FuncOp kernel) {
  Schedule schedule = *Schedule::of(kernel);
  if (!schedule.rotate)
    return;
  SmallVector<std::pair<scf::ForOp, Rotation>, 2> loops;
  kernel.walk([&](scf::ForOp loop) {
    if (loop->hasAttr(merge::kFewRounds))
      return;
    if (std::optional<Rotation> rotation = Rotation::of(loop))
      loops.emplace_back(loop, std::move(*rotation));
  });
  for (auto &[loop, rotation] : loops)
    Rotator(loop, std::move(rotation), schedule).run();
}

} // namespace anytile::hopper
