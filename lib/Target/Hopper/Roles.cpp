// Splits a kernel into the producer's code and the consumers'.
//
// The producer gets the copies, with the scalars and the control flow that they
// depend on. Both sides run the same rounds in the same order, so the n-th wait
// on a ring meets its n-th copy.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

namespace anytile::hopper {
namespace {

/// The ops and the values that the copies need.
class Slice {
public:
  LogicalResult find(tt::FuncOp kernel) {
    kernel.walk([&](Operation *op) {
      if (isCopy(op))
        add(op);
    });
    for (size_t next = 0; next < values.size(); ++next) {
      Value value = values[next];
      if (isa_and_nonnull<sm90::MmaOp, sm90::ReadOp, tt::ReduceOp>(
              value.getDefiningOp()))
        return emitError(value.getLoc())
               << "where a dot's tiles lie, and how many there are, must not "
                  "depend on a product or a reduction";
      // The producer and the consumers each load an index for themselves, at
      // different times, and must agree.
      if (value.getDefiningOp<tt::LoadOp>() && mayWriteLike(kernel, value))
        return emitError(value.getLoc())
               << "where a dot's tiles lie, and how many there are, must not "
                  "depend on memory that the kernel may write";
      Operation *owner = ownerOf(value);
      add(owner);
      if (value.getDefiningOp<scf::WhileOp>()) { // It is copied whole.
        getUsedValuesDefinedAbove(owner->getRegions(), values);
        continue;
      }
      for (const MergePoint &mergePoint : mergePointsOf(owner))
        if (llvm::is_contained(mergePoint.targets, value)) {
          values.insert_range(mergePoint.targets);
          for (OpOperand *source : mergePoint.sources)
            values.insert(source->get());
        }
    }
    return success();
  }

  void clone(TileBuilder &b, ArrayRef<Operation *> body) {
    for (Operation *op : body) {
      if (!ops.contains(op))
        continue;
      b.setLoc(op->getLoc());
      OpBuilder::InsertionGuard guard(b);
      if (isa<sm90::CopyBoxOp>(op) && isFirstWarp)
        b.setInsertionPointToStart(b.make<scf::IfOp>(isFirstWarp).thenBlock());
      if (isa<scf::ForOp, scf::IfOp>(op))
        cloneControl(b, op);
      else
        b.clone(*op, mapping);
    }
  }

  /// Where the whole warpgroup copies rows, one warp of it still starts TMA.
  Value isFirstWarp;

private:
  /// The operands that say whether, and how often, an op's regions run.
  static ValueRange controlOf(Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    return op->getOperands().drop_back(loop ? loop.getNumRegionIterArgs() : 0);
  }

  void add(Operation *op) {
    for (; !isa<tt::FuncOp>(op) && ops.insert(op).second;
         op = op->getParentOp())
      values.insert_range(controlOf(op));
  }

  /// Of one value for each result of `op`, those for the results that are kept.
  SmallVector<Value> kept(Operation *op, ValueRange each) {
    SmallVector<Value> some;
    for (auto [result, value] :
         llvm::zip(op->getResults(), each.take_back(op->getNumResults())))
      if (values.contains(result))
        some.push_back(value);
    return some;
  }

  SmallVector<Value> mapped(ValueRange originals) {
    return llvm::map_to_vector(
        originals, [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  void cloneControl(TileBuilder &b, Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    SmallVector<Value> operands = controlOf(op),
                       results = kept(op, op->getResults());
    if (loop)
      llvm::append_range(operands, kept(op, loop.getInitArgs()));
    Operation *copy =
        b.recreate(op, mapped(operands), ValueRange(results).getTypes());
    mapping.map(results, copy->getResults());
    OpBuilder::InsertionGuard guard(b);
    for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
      if (from.empty())
        continue;
      Block *block = b.createBlock(&to);
      if (loop) {
        SmallVector<Value> arguments = {loop.getInductionVar()};
        llvm::append_range(arguments, kept(op, loop.getRegionIterArgs()));
        for (Value argument : arguments)
          mapping.map(argument, block->addArgument(argument.getType(),
                                                   argument.getLoc()));
      }
      clone(b, llvm::to_vector(llvm::make_pointer_range(from.front())));
      b.make<scf::YieldOp>(
          mapped(kept(op, from.front().getTerminator()->getOperands())));
    }
  }

  DenseSet<Operation *> ops;
  SetVector<Value> values;
  IRMapping mapping;
};

} // namespace

LogicalResult assignRoles(tt::FuncOp kernel) {
  Schedule schedule = *Schedule::of(kernel);
  Slice producer;
  if (failed(producer.find(kernel)))
    return failure();
  SmallVector<Operation *> body;
  for (Operation &op : kernel.front().without_terminator())
    if (!isa<sm90::RingOp>(op))
      body.push_back(&op);

  TileBuilder b(kernel.getLoc(), kernel.front().getTerminator());
  Value warp = b.make<sm90::WarpOp>(b.getI32Type());
  int64_t producerWarp = kGroupWarps * schedule.warpgroups;
  auto branch = [&](arith::CmpIPredicate predicate, int64_t number,
                    bool hasElse = false) {
    auto made = b.make<scf::IfOp>(b.compare(predicate, warp, number), hasElse);
    b.setInsertionPointToStart(made.thenBlock());
    return made;
  };
  bool movesRegisters = schedule.consumerRegisters > schedule.launchRegisters;
  scf::IfOp roles =
      branch(arith::CmpIPredicate::uge, producerWarp, /*hasElse=*/true);
  if (movesRegisters)
    b.make<sm90::SetRegistersOp>(schedule.producerRegisters, /*grows=*/false);
  branch(schedule.gathers ? arith::CmpIPredicate::uge
                          : arith::CmpIPredicate::eq,
         producerWarp);
  if (schedule.gathers)
    producer.isFirstWarp =
        b.compare(arith::CmpIPredicate::eq, warp, producerWarp);
  producer.clone(b, body);

  b.setLoc(kernel.getLoc());
  b.setInsertionPointToStart(roles.elseBlock());
  if (movesRegisters)
    b.make<sm90::SetRegistersOp>(schedule.consumerRegisters, /*grows=*/true);
  if (schedule.takeTurns) {
    // The last warpgroup gives the first one its first turn.
    branch(arith::CmpIPredicate::uge, producerWarp - kGroupWarps);
    b.make<sm90::PassTurnOp>();
  }
  for (Operation *op : body)
    op->moveBefore(roles.elseYield());
  roles.elseBlock()->walk([](Operation *op) {
    if (isCopy(op))
      op->erase();
  });
  // The consumers' loops still carry what only the copies needed.
  removeDeadCycles(kernel->getParentOfType<ModuleOp>());
  return success();
}

} // namespace anytile::hopper
