// Gives a loop of dots more versions, for when few of its rows are stored.
//
// With one token, a matmul's mask is `16 * m + i < 1`. That would let `trim`
// keep one row if `m` were known not to be negative, which a grouped order of
// programs hides. So the kernel counts the rows that it will store:
//
//   if live <= 1:  the rest of the kernel, storing only rows below 1
//   else:          the rest of the kernel
//
// Where the mask comes from memory, as with a sequence's length or an expert's
// tokens, no one count is expected. There is then a version for each of a few.
// A tall tile's dots are also told the count, and stop after so many rows.

#include "Analysis/Polynomial.h"
#include "Analysis/View.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Trim/LiveRows.h"
#include "Transforms/Trim/Trim.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace anytile {

/// Each version is compiled, so only a short loop gets several.
constexpr int64_t kMaxVersionedDots = 3;
/// A tile that is taller was not meant for decoding.
constexpr int64_t kMaxDecodingRows = 32;
constexpr std::array<int64_t, 4> kVersionRows = {1, 4, 8, 16};

namespace {

class RowSplitter {
public:
  RowSplitter(ModuleOp module, tt::DotOp dot)
      : module(module), dot(dot),
        extent(shapeOf(dot.getType())[rankOf(dot) - 2]), analysis(module) {
    legalize::AxisClasses classes(module, legalize::Policy::Pad,
                                  Device::defaultGpu());
    unsigned rows = classes.numberOf(dot, rankOf(dot) - 2);
    auto noteTiles = [&](ValueRange values) {
      for (Value tile : values)
        for (unsigned axis : llvm::seq(rankOf(tile)))
          if (classes.numberOf(tile, axis) == rows)
            hasRowsTwice |= !rowAxes.try_emplace(tile, axis).second;
    };
    module.walk([&](Operation *op) {
      noteTiles(op->getResults());
      for (Region &region : op->getRegions())
        noteTiles(region.getArguments());
    });
    module.walk([&](Operation *op) { observe(op); });
  }

  bool run() {
    if (writes.empty() || hasRowsTwice || (isProved && expected < extent) ||
        !onlyWritesNeed(module, dot, rankOf(dot) - 2))
      return false;
    Operation *first = findStart();
    if (!first)
      return false;
    LiveRows rows(first);
    Value live = rows.count(llvm::map_to_vector(writes, [&](Operation *write) {
      return RowMask(Access::of(write).value_or(Access()).mask,
                     rowAxes.at(write->getOperand(0)));
    }));
    if (!live)
      return false;
    Counts counts = chooseCounts(rows);
    for (int64_t count : counts)
      split(first, live, count);
    bool hints = extent > kVersionRows.back() && !feedsLoad();
    if (hints)
      hint(first, live);
    return hints || !counts.empty();
  }

private:
  using Counts = SmallVector<int64_t>;

  void observe(Operation *op) {
    auto hasRows = [&](Value value) { return rowAxes.contains(value); };
    if (llvm::none_of(op->getOperands(), hasRows) &&
        llvm::none_of(op->getResults(), hasRows))
      return;
    if (!isIndexing(op))
      workers.push_back(op);
    if (isa<tt::StoreOp, tt::AtomicRmwOp>(op))
      addWrite(op, rowAxes.at(op->getOperand(0)));
  }

  /// Whether an op can be repeated in each version, at little cost.
  static bool isIndexing(Operation *op) {
    return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
           op->getNumResults() == 1 && !isa<tt::DotOp>(op);
  }

  void addWrite(Operation *op, unsigned axis) {
    writes.push_back(op);
    Value mask = Access::of(op).value_or(Access()).mask;
    if (!mask) {
      expected = extent;
      return;
    }
    MaskForm form = analysis.maskFormOf(mask);
    // The rows that the first program stores.
    int64_t stored = extent;
    bool isAll = true;
    for (Polynomial limit :
         polynomials.limitsOf(form.upper[axis], extent, isAll))
      if (int64_t constant = limit.terms[{}]; constant > 0)
        stored = std::min(stored, constant);
    expected = std::max(expected, stored);
    isProved &= form.guard.is(1) && form.upper[axis]->highest <= stored;
    hasHoles |= form.holes;
  }

  /// The rows of each version, in rising order.
  Counts chooseCounts(const LiveRows &rows) {
    if (expected < extent)
      return {expected};
    int64_t dots = llvm::count_if(workers, llvm::IsaPred<tt::DotOp>);
    bool isDecoding =
        extent <= kMaxDecodingRows && (rows.readsScalar || hasHoles);
    if (dots > kMaxVersionedDots || (!isDecoding && !rows.readsTile))
      return {};
    return llvm::filter_to_vector(
        kVersionRows, [&](int64_t count) { return count < extent; });
  }

  /// Whether what the dots give may choose the address or the mask of a load,
  /// which would then go astray in a row that was left out.
  bool feedsLoad() const {
    DenseMap<OpOperand *, SmallVector<Value, 2>> merges;
    SetVector<Value> reached;
    for (Operation *worker : workers) {
      if (isa<tt::DotOp>(worker))
        reached.insert(worker->getResult(0));
      for (const MergePoint &point : mergePointsOf(worker))
        for (OpOperand *source : point.sources)
          llvm::append_range(merges[source], point.targets);
    }
    for (size_t index = 0; index < reached.size(); ++index)
      for (OpOperand &use : reached[index].getUses()) {
        if (isa<tt::LoadOp>(use.getOwner()))
          return true;
        if (merges.contains(&use))
          reached.insert_range(merges.at(&use));
        else
          reached.insert_range(use.getOwner()->getResults());
      }
    return false;
  }

  void hint(Operation *first, Value live) {
    TileBuilder b(first);
    b.make<tile::LiveRowsOp>(live);
    for (Operation *worker : workers)
      if (auto other = dyn_cast<tt::DotOp>(worker);
          other && rowAxes.lookup_or(other, UINT_MAX) == rankOf(other) - 2)
        worker->setAttr(tile::LiveRowsOp::kMark, b.getUnitAttr());
  }

  /// The first op that works on the rows, in the innermost block that holds all
  /// such ops.
  Operation *findStart() {
    Block *block = dot->getParentOfType<LoopLikeOpInterface>()->getBlock();
    for (Operation *worker : workers)
      while (block && !block->findAncestorOpInBlock(*worker))
        block = block->getParentOp()->getBlock();
    if (!block)
      return nullptr;
    Operation *first = block->getTerminator();
    for (Operation *worker : workers)
      if (Operation *outer = block->findAncestorOpInBlock(*worker);
          outer->isBeforeInBlock(first))
        first = outer;
    return first;
  }

  /// Gives a version its own copy of each tile of rows that it takes from
  /// before `branch`.
  void copyIndices(TileBuilder &b, Operation *branch, IRMapping &copies) {
    SetVector<Value> taken;
    getUsedValuesDefinedAbove(branch->getRegion(1), taken);
    SetVector<Operation *> ops;
    for (size_t index = 0; index < taken.size(); ++index)
      if (Operation *op = taken[index].getDefiningOp();
          op && rowAxes.contains(taken[index]) && ops.insert(op))
        taken.insert_range(op->getOperands());
    for (Operation *op : topologicalSort(ops))
      b.clone(*op, copies);
  }

  /// Puts the ops from `first` on in the second arm of a branch, and a copy
  /// that writes only `count` rows in the first.
  void split(Operation *first, Value live, int64_t count) {
    Operation *end = first->getBlock()->getTerminator();
    TileBuilder b(first);
    auto branch =
        b.make<scf::IfOp>(end->getOperandTypes(),
                          b.compare(arith::CmpIPredicate::sle, live, count),
                          /*addThenBlock=*/true, /*addElseBlock=*/true);
    Block *general = branch.elseBlock();
    general->getOperations().splice(general->end(),
                                    first->getBlock()->getOperations(),
                                    first->getIterator(), end->getIterator());
    b.setInsertionPointToEnd(general);
    b.make<scf::YieldOp>(end->getOperands());
    end->setOperands(branch.getResults());

    IRMapping copies;
    b.setInsertionPointToEnd(branch.thenBlock());
    copyIndices(b, branch, copies);
    for (Operation &op : *general)
      b.clone(op, copies);
    for (Operation *write : writes) {
      Operation *copy = copies.lookup(write);
      b.setInsertionPoint(copy);
      // Both kinds of write have their mask last.
      OpOperand &mask = copy->getOpOperands().back();
      Value isLive =
          b.compare(arith::CmpIPredicate::slt, b.range(extent), count);
      mask.set(
          b.both(mask.get(), b.along(isLive, rowAxes.at(write->getOperand(0)),
                                     shapeOf(mask.get()))));
    }
  }

  ModuleOp module;
  tt::DotOp dot;
  int64_t extent;
  AddressAnalysis analysis;
  Polynomials polynomials;
  /// Each tile that has the dot's rows, with that axis.
  DenseMap<Value, unsigned> rowAxes;
  /// The ops on those tiles, but for indexing, and those of them that write.
  SmallVector<Operation *> workers, writes;
  int64_t expected = 0;
  /// Whether `trim` can tell by itself that no more rows are written.
  bool isProved = true;
  bool hasHoles = false;
  /// Whether a tile has them on two axes, as `x + x.T` does.
  bool hasRowsTwice = false;
};

} // namespace

bool splitOffFewRows(ModuleOp module) {
  tt::DotOp first;
  module.walk([&](tt::DotOp dot) {
    if (!first && dot->getParentOfType<LoopLikeOpInterface>())
      first = dot;
  });
  if (!first)
    return false;
  unshareIndices(module);
  return RowSplitter(module, first).run();
}

} // namespace anytile
