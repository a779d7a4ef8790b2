// Lanes of an axis meet one another, or reach memory, only in a few ops. If
// each of those ignores the lanes from `n` on, the whole class of the axis can
// end at `n`. A store ignores them if its mask is off there. A dot does if both
// of its operands are zero there: with only one, 0 * inf would have made a NaN.

#include "Transforms/Trim/Trim.h"
#include "Analysis/Combiner.h"
#include "Analysis/Polynomial.h"
#include "Analysis/View.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/Passes.h"
#include "Transforms/Trim/Tails.h"

#include "mlir/IR/Iterators.h"

namespace anytile {

using legalize::AxisClasses;

/// Gives each use of a small tree of index arithmetic its own copy. Otherwise
/// two axes of 128 that share one range would have to be trimmed together.
static void unshareIndices(ModuleOp module) {
  constexpr int64_t kMaxTree = 48;
  DenseMap<Value, int64_t> sizes;
  module.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !isTile(op->getResult(0)) ||
        !isMemoryEffectFree(op) ||
        !(isLanewise(op) ||
          isa<tt::MakeRangeOp, tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
              arith::ConstantOp, ub::PoisonOp>(op)))
      return;
    int64_t size = 1;
    for (Value operand : op->getOperands())
      size += isTile(operand) ? sizes.lookup_or(operand, kMaxTree) : 0;
    if (size <= kMaxTree)
      sizes[op->getResult(0)] = size;
  });
  module->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->getNumResults() == 1 && sizes.contains(op->getResult(0)))
      for (OpOperand &use : llvm::make_early_inc_range(
               llvm::drop_begin(op->getUses(), !op->use_empty()))) {
        OpBuilder b(op->getContext());
        b.setInsertionPointAfter(op);
        use.set(b.clone(*op)->getResult(0));
      }
  });
}

/// The extent to give an axis of which only `lanes` are needed, if that pays.
static std::optional<int64_t> trimmedExtent(const AxisClasses &classes,
                                            const TrimOptions &options,
                                            Value tile, unsigned axis,
                                            int64_t lanes) {
  if (options.policy)
    return classes.worthTrimmingTo(tile, axis, lanes, options.mostKept);
  // An axis of 1 would broadcast.
  lanes = std::max<int64_t>(lanes, 2);
  return lanes < shapeOf(tile)[axis] ? std::optional(lanes) : std::nullopt;
}

namespace {

class Trimmer {
public:
  Trimmer(ModuleOp module, const TrimOptions &options)
      : module(module), options(options), analysis(module),
        tails(module, analysis, options.moderateFloats),
        classes(module, options.policy.value_or(legalize::Policy::Pad)) {}

  Trimmed run() {
    module.walk([&](Operation *op) { observe(op); });
    Trimmed trimmed;
    for (auto &[number, need] : needs) {
      int64_t extent = shapeOf(need.tile)[need.axis];
      need.lanes =
          trimmedExtent(classes, options, need.tile, need.axis, need.lanes)
              .value_or(extent);
      if (need.lanes < extent) {
        trimmed.axes.push_back({need.tile.getLoc(), extent, need.lanes});
        trimmed.moderate.insert_range(need.moderate);
      }
    }
    if (!trimmed.axes.empty())
      shorten();
    return trimmed;
  }

private:
  /// How many lanes of a class of axes are needed.
  struct Need {
    Value tile;
    unsigned axis = 0;
    int64_t lanes = 0;
    SmallVector<unsigned> moderate;
  };

  void need(Value tile, unsigned axis, int64_t lanes,
            ArrayRef<unsigned> moderate = {}) {
    Need &entry =
        needs.try_emplace(classes.numberOf(tile, axis), Need{tile, axis})
            .first->second;
    entry.lanes = std::max(entry.lanes, lanes);
    llvm::append_range(entry.moderate, moderate);
  }

  void needAll(Operation *op) {
    for (Value tile : llvm::concat<Value>(op->getOperands(), op->getResults()))
      for (auto [axis, extent] : llvm::enumerate(shapeOf(tile)))
        need(tile, axis, extent);
  }

  /// A tail of one constant may be cut if any number of copies count as one.
  void observeReduce(tt::ReduceOp op) {
    Value tile = op->getOperand(0);
    Tail tail = tails.of(tile, op.getAxis());
    Operation &combiner = op.getCombiner().front().front();
    bool cuts = tail.value && identityOf(op.getCombiner()) &&
                foldLane(&combiner, {tail.value, tail.value}) == tail.value;
    need(tile, op.getAxis(), cuts ? tail.from : shapeOf(tile)[op.getAxis()],
         tail.moderate);
    if (cuts)
      reductions.emplace_back(op, tail.value);
  }

  void observe(Operation *op) {
    std::optional<Access> access = Access::of(op);
    auto assembly = dyn_cast<tt::InlineAsmOp>(op);
    auto scan = dyn_cast<tt::ScanOp>(op);
    if (isa<tt::StoreOp, tt::AtomicRmwOp>(op)) {
      for (auto [axis, extent] : llvm::enumerate(shapeOf(access->pointers)))
        need(access->pointers, axis, tails.offFrom(access->mask, axis, extent));
    } else if (auto dot = dyn_cast<tt::DotOp>(op)) {
      for (auto [tile, axis] : {std::pair(dot.getA(), rankOf(dot) - 1),
                                {dot.getB(), rankOf(dot) - 2}}) {
        Tail tail = tails.of(tile, axis);
        need(tile, axis, tail.isZero() ? tail.from : shapeOf(tile)[axis],
             tail.moderate);
      }
    } else if (isa<tt::ReduceOp>(op) && isMemoryEffectFree(op)) {
      observeReduce(cast<tt::ReduceOp>(op));
    } else if (scan && isMemoryEffectFree(op)) {
      if (scan.getReverse())
        need(op->getOperand(0), scan.getAxis(),
             shapeOf(op->getOperand(0))[scan.getAxis()]);
    } else if (!(isLanewise(op) && isMemoryEffectFree(op) && !assembly) &&
               !(access && access->movesInRuns) &&
               !isa<tt::MakeRangeOp, tt::SplatOp, tt::ExpandDimsOp,
                    tt::BroadcastOp, tt::TransOp, ub::PoisonOp>(op) &&
               !isa_and_nonnull<scf::SCFDialect>(op->getDialect()) &&
               !(op->getNumResults() == 1 &&
                 uniformConstant(op->getResult(0)))) {
      needAll(op);
    }
  }

  Shape shortened(Value tile) {
    Shape shape(shapeOf(tile));
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (auto found = needs.find(classes.numberOf(tile, axis));
          found != needs.end())
        extent = found->second.lanes;
    return shape;
  }

  void shorten() {
    llvm::erase_if(reductions, [&](auto entry) {
      Value tile = entry.first->getOperand(0);
      return shortened(tile)[entry.first.getAxis()] ==
             shapeOf(tile)[entry.first.getAxis()];
    });
    auto retype = [&](ValueRange values) {
      for (Value tile : values)
        tile.setType(tileOf(shortened(tile), elementOf(tile)));
    };
    module.walk([&](Operation *op) {
      retype(op->getResults());
      for (Region &region : op->getRegions())
        retype(region.getArguments());
      if (auto range = dyn_cast<tt::MakeRangeOp>(op))
        range.setEnd(range.getFirst() + shapeOf(range.getType())[0]);
      if (auto constant = dyn_cast<arith::ConstantOp>(op))
        if (auto lanes = dyn_cast<SplatElementsAttr>(constant.getValue()))
          constant.setValueAttr(
              lanes.resizeSplat(cast<ShapedType>(constant.getType())));
    });
    for (auto [reduce, lane] : reductions) {
      Value result = reduce->getResult(0);
      TileBuilder b(reduce);
      b.setInsertionPointAfter(reduce);
      Operation *whole = b.recreateAt(
          &reduce.getCombiner().front().front(),
          {result, b.constant(shapeOf(result), lane)}, shapeOf(result));
      result.replaceAllUsesExcept(whole->getResult(0), whole);
    }
  }

  ModuleOp module;
  TrimOptions options;
  AddressAnalysis analysis;
  Tails tails;
  AxisClasses classes;
  llvm::MapVector<unsigned, Need> needs;
  SmallVector<std::pair<tt::ReduceOp, TypedAttr>> reductions;
};

} // namespace

/// The masks that made the padding are now true throughout.
static void dropTrueMasks(ModuleOp module) {
  AddressAnalysis analysis(module);
  module.walk([&](arith::CmpIOp op) {
    ArrayRef<int64_t> shape = shapeOf(op.getType());
    MaskForm mask = analysis.maskFormOf(op),
             whole = MaskForm::whole(analysis.getPool(), shape);
    if (!mask.holes && mask.guard.is(1) && mask.lower == whole.lower &&
        mask.upper == whole.upper)
      op.replaceAllUsesWith(TileBuilder(op).boolean(shape, true));
  });
  simplify(module);
}

Trimmed trim(ModuleOp module, const TrimOptions &options) {
  unshareIndices(module);
  Trimmed trimmed = Trimmer(module, options).run();
  if (!trimmed.axes.empty()) {
    dropTrueMasks(module);
    unshareIndices(module);
  }
  return trimmed;
}

ByArgument findBounds(ModuleOp module, const TrimOptions &options) {
  unshareIndices(module);
  AddressAnalysis analysis(module);
  AxisClasses classes(module, options.policy.value_or(legalize::Policy::Pad));
  Polynomials polynomials;
  // Trimming that pays at some length pays at every shorter one.
  ByArgument longest;
  module.walk([&](arith::CmpIOp op) {
    for (auto [axis, extent, upper] : llvm::enumerate(
             shapeOf(op.getType()), analysis.maskFormOf(op).upper)) {
      bool isAll = true;
      for (const Polynomial &limit :
           polynomials.limitsOf(upper, extent, isAll)) {
        if (limit.terms.size() != 1 || limit.terms.begin()->first.size() != 1 ||
            limit.terms.begin()->second != 1)
          continue;
        std::optional<unsigned> number =
            argumentOf(polynomials[limit.terms.begin()->first[0]].value);
        for (int64_t lanes :
             {extent / 2, options.policy ? extent * 3 / 4 : extent - 1})
          if (number && trimmedExtent(classes, options, op, axis, lanes))
            longest[*number] = std::max(longest[*number], lanes);
      }
    }
  });
  return longest;
}

void assumeValues(tt::FuncOp kernel, const ByArgument &values) {
  TileBuilder b(kernel.getLoc(), kernel.getContext());
  b.setInsertionPointToStart(&kernel.front());
  for (BlockArgument argument : kernel.getArguments())
    if (auto found = values.find(argument.getArgNumber());
        found != values.end() && argument.getType().isInteger())
      argument.replaceAllUsesWith(b.integer(argument.getType(), found->second));
}

} // namespace anytile
