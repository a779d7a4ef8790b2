#include "Transforms/ScalarRegions.h"

#include "Dialect/Tile/TileBuilder.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace anytile {

static bool hasScalarRegion(Operation *op) {
  return isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(op);
}

/// The first op of a region that takes or gives a tile, or null.
static Operation *findTile(Region &region) {
  Operation *found = nullptr;
  region.walk([&](Operation *op) {
    if (llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                     [](Value value) { return isTile(value); }))
      found = op;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

/// Where every tile that `op` takes holds one scalar throughout, makes it work
/// on the scalars. This frees a tile that only a check for overflow reads.
static void useScalars(Operation *op) {
  bool movesElements = isa<tt::UnsplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
                           tt::ReshapeOp, tt::TransOp>(op);
  bool computes = op->hasTrait<OpTrait::Elementwise>() &&
                  op->getNumResults() == 1 && isTile(op->getResult(0));
  if (!movesElements && !computes && !isa<tt::AssertOp>(op))
    return;
  TileBuilder b(op);
  SmallVector<Value> scalars;
  for (Value operand : op->getOperands())
    scalars.push_back(isTile(operand) ? b.uniformElement(operand) : operand);
  if (llvm::is_contained(scalars, Value()))
    return;
  if (isa<tt::AssertOp>(op))
    return op->setOperands(scalars);
  Value scalar =
      computes ? b.recreateAt(op, scalars, {})->getResult(0) : scalars[0];
  Value result = op->getResult(0);
  result.replaceAllUsesWith(b.splat(scalar, shapeOf(result)));
  op->erase();
}

/// Drops unused ops, and the unused values that branches and loops carry.
static void dropUnused(Region &region) {
  MLIRContext *context = region.getContext();
  RewritePatternSet patterns(context);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  scf::IfOp::getCanonicalizationPatterns(patterns, context);
  scf::WhileOp::getCanonicalizationPatterns(patterns, context);
  SmallVector<Operation *> ops;
  region.walk([&](Operation *op) { ops.push_back(op); });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setScope(&region).enableFolding(false));
}

void dropTilesFromScalarRegions(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!hasScalarRegion(op) || !findTile(op->getRegion(0)))
      return;
    op->getRegion(0).walk(useScalars);
    dropUnused(op->getRegion(0));
  });
}

LogicalResult checkScalarRegions(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    if (Operation *user =
            hasScalarRegion(op) ? findTile(op->getRegion(0)) : nullptr)
      return emitError(user->getLoc()) << "a function that combines or maps "
                                          "elements can use only scalars";
    return success();
  });
  return failure(walk.wasInterrupted());
}

} // namespace anytile
