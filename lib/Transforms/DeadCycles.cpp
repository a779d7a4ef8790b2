// Removes what a loop carries only for itself.
//
// An offset that each round adds to is used by the next round, even once
// nothing else uses it. So this goes the other way: it starts from the ops with
// effects, and keeps only what those need.

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

namespace anytile {
namespace {

/// Any other op with regions counts as one whole.
bool isSeenInto(Operation *op) { return isa<scf::ForOp, scf::IfOp>(op); }

class Liveness {
public:
  explicit Liveness(Operation *function) {
    function->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == function || isSeenInto(op) || isa<scf::YieldOp>(op))
        return WalkResult::advance();
      if (!wouldOpBeTriviallyDead(op))
        keep(op);
      return WalkResult::skip();
    });
    size_t next = 0;
    while (next < live.size()) // It grows meanwhile.
      keepSourcesOf(live[next++]);
  }

  bool isLive(const MergePoint &mergePoint) const {
    return llvm::any_of(mergePoint.targets,
                        [&](Value target) { return live.contains(target); });
  }

private:
  void keep(Operation *op) {
    for (; !isa<tt::FuncOp>(op) && kept.insert(op).second;
         op = op->getParentOp()) {
      auto loop = dyn_cast<scf::ForOp>(op);
      live.insert_range(
          op->getOperands().drop_back(loop ? loop.getNumRegionIterArgs() : 0));
      if (!isSeenInto(op))
        getUsedValuesDefinedAbove(op->getRegions(), live);
    }
  }

  void keepSourcesOf(Value value) {
    Operation *owner = ownerOf(value);
    keep(owner);
    if (isSeenInto(owner))
      live.insert_range(sourcesOf(value));
  }

  SetVector<Value> live;
  DenseSet<Operation *> kept;
};

} // namespace

void removeDeadCycles(ModuleOp module) {
  for (tt::FuncOp function : module.getOps<tt::FuncOp>()) {
    Liveness liveness(function);
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isSeenInto(op))
        return op == function ? WalkResult::advance() : WalkResult::skip();
      for (const MergePoint &mergePoint : mergePointsOf(op)) {
        if (liveness.isLive(mergePoint))
          continue;
        Value zero = TileBuilder(op).zero(mergePoint.targets[0].getType());
        for (OpOperand *source : mergePoint.sources)
          source->set(zero);
      }
      return WalkResult::advance();
    });
  }
  removeDeadOps(module);

  RewritePatternSet patterns(module.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, module.getContext());
  SmallVector<Operation *> loops;
  module.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  (void)applyOpPatternsGreedily(
      loops, std::move(patterns),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .enableFolding(false)
          .enableConstantCSE(false));
  removeDeadOps(module);
}

} // namespace anytile
