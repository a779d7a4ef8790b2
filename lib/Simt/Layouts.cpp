#include "Simt/Layouts.h"

#include "Transforms/MergePoints.h"

#include "mlir/IR/Iterators.h"

namespace anytile::simt {

constexpr int64_t kMaxRegisters = 4096;
/// Recomputed values are computed by recursion.
constexpr unsigned kMaxRecomputedDepth = 48;

namespace {

class Chooser {
public:
  Chooser(tt::FuncOp kernel, LayoutRules &rules)
      : kernel(kernel), rules(rules) {}

  FailureOr<Layouts> run() {
    if (kernel.walk([&](Operation *op) { return WalkResult(anchor(op)); })
            .wasInterrupted())
      return failure();
    // Each walk takes a layout around one more back edge.
    for (int round = 0; round < 3; ++round)
      kernel->walk<WalkOrder::PreOrder>(
          [&](Operation *op) { spreadForward(op); });
    kernel->walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](Operation *op) { noteWants(op); });
    WalkResult walk = kernel->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { return WalkResult(settle(op)); });
    if (walk.wasInterrupted())
      return failure();
    return chosen;
  }

private:
  /// Whether an op's operands and results all lie in the same way.
  static bool keepsLayout(Operation *op) {
    return isElementwise(op) || Access::of(op) ||
           isa<tt::ScanOp, tt::MapOp, tt::AssertOp>(op);
  }

  std::optional<Distribution> find(Value tile) const {
    auto found = chosen.tiles.find(tile);
    return isTile(tile) && found != chosen.tiles.end()
               ? std::optional(found->second)
               : std::nullopt;
  }

  std::optional<Distribution> findOrWanted(Value tile) const {
    auto found = wants.find(tile);
    return find(tile) || found == wants.end() ? find(tile) : found->second;
  }

  std::optional<Distribution> firstOf(ValueRange values) const {
    for (Value value : values)
      if (std::optional<Distribution> layout = find(value))
        return layout;
    return std::nullopt;
  }

  void give(ValueRange values, const std::optional<Distribution> &layout) {
    for (Value value : values)
      if (layout)
        chosen.tiles.try_emplace(value, *layout);
  }

  LogicalResult anchor(Operation *op) {
    std::optional<Distribution> layout;
    if (failed(rules.anchor(op, layout)))
      return failure();
    if (layout)
      chosen.ops[op] = *layout;
    give(op->getResults(), layout);
    return success();
  }

  void spreadForward(Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : llvm::reverse(mergePoint.sources))
        give(mergePoint.targets, find(source->get()));
    if (op->getNumResults() == 0 || op->getNumOperands() == 0 ||
        isa<tt::LoadOp, tt::BroadcastOp, tt::JoinOp>(op))
      return;
    if (keepsLayout(op))
      return give(op->getResults(), firstOf(op->getOperands()));
    uint32_t size = sizeOf(op->getResult(0));
    if (auto reduce = dyn_cast<tt::ReduceOp>(op)) {
      if (std::optional<Distribution> source = firstOf(op->getOperands()))
        give(op->getResults(), reduced(reduce, *source));
    } else if (std::optional<Distribution> source = find(op->getOperand(0));
               source && viewOf(op)) {
      IndexMap view = viewOf(op);
      give(op->getResults(), source->mapped(size, [&](uint32_t index) {
        uint32_t bit = 1;
        while (bit < size && view(bit) != index)
          bit *= 2;
        return bit % size;
      }));
    }
  }

  static Distribution reduced(tt::ReduceOp op, const Distribution &source) {
    AxisBits axis(shapeOf(op->getOperand(0)), op.getAxis());
    return source.mapped(source.size / axis.extent, [&](uint32_t index) {
      return axis.replace(index, 1);
    });
  }

  void want(Value value, const std::optional<Distribution> &layout) {
    if (layout && isTile(value))
      wants.try_emplace(value, *layout);
  }

  void noteWants(Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (Value target : mergePoint.targets)
        for (OpOperand *source : mergePoint.sources)
          want(source->get(), findOrWanted(target));
    std::optional<Distribution> own;
    if (chosen.ops.contains(op))
      own = chosen.ops[op];
    else if (op->getNumResults() > 0)
      own = findOrWanted(op->getResult(0));
    if (!own)
      return;
    for (OpOperand &use : op->getOpOperands()) {
      if (std::optional<Distribution> layout = rules.forOperand(use, *own))
        want(use.get(), layout);
      else if (keepsLayout(op))
        want(use.get(), own);
      else if (IndexMap view = viewOf(op))
        want(use.get(), own->mapped(sizeOf(use.get()), view));
    }
  }

  /// How an op that is not recomputed takes its operands.
  Distribution forOperands(Operation *op) {
    if (chosen.ops.contains(op))
      return chosen.ops[op];
    bool followsResult =
        op->getNumResults() > 0 && (keepsLayout(op) || isa<tt::GatherOp>(op));
    std::optional<Distribution> layout =
        followsResult ? findOrWanted(op->getResult(0)) : std::nullopt;
    if (!layout && !isa<tt::LoadOp>(op))
      layout = firstOf(
          op->getOperands().drop_front(isa<tt::StoreOp, tt::GatherOp>(op)));
    if (layout)
      return *layout;
    std::optional<Access> access = Access::of(op);
    return access ? rules.forAccess(*access)
                  : rules.plain(op->getOperand(isa<tt::GatherOp>(op)));
  }

  LogicalResult settle(Operation *op) {
    spreadForward(op);
    auto hold = [&](Value value) {
      return findOrWanted(value).value_or(rules.plain(value));
    };
    for (const MergePoint &mergePoint : mergePointsOf(op))
      give(mergePoint.targets, hold(mergePoint.targets[0]));
    if (Access::of(op) || isa<tt::ReduceOp, tt::ScanOp, tt::MapOp, tt::AssertOp,
                              tt::GatherOp, tt::HistogramOp>(op)) {
      Distribution layout = forOperands(op);
      chosen.ops[op] = layout;
      if (auto reduce = dyn_cast<tt::ReduceOp>(op))
        layout = reduced(reduce, layout);
      give(op->getResults(),
           isa<tt::HistogramOp>(op) ? hold(op->getResult(0)) : layout);
    }
    unsigned depth = 0;
    for (Value operand : op->getOperands()) {
      if (isa<tt::PrintOp>(op) ||
          (isa<tt::GatherOp>(op) && operand == op->getOperand(0)))
        give(operand, hold(operand));
      depth = std::max(depth, depths.lookup(operand) + 1);
    }
    for (Value result : op->getResults()) {
      if (!isTile(result) || depth > kMaxRecomputedDepth)
        give(result, hold(result));
      if (!find(result))
        depths[result] = depth;
      if (hold(result).registers() > kMaxRegisters)
        return emitError(op->getLoc())
               << "this tile needs more than " << kMaxRegisters
               << " registers in each thread; use a smaller one, or more warps";
    }
    return success();
  }

  tt::FuncOp kernel;
  LayoutRules &rules;
  Layouts chosen;
  DenseMap<Value, Distribution> wants;
  DenseMap<Value, unsigned> depths;
};

} // namespace

FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, LayoutRules &rules) {
  return Chooser(kernel, rules).run();
}

} // namespace anytile::simt
