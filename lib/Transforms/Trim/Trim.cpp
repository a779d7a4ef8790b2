// Elements of an axis meet one another, or reach memory, only in a few ops. If
// each of those ignores the elements from `n` on, the whole class of the axis
// can end at `n`. A store ignores them if its mask is off there. A dot does if
// both of its operands are zero there: with only one, 0 * inf would have made a
// NaN. Where a scale may have made an operand's zeros NaN, the elements that
// are kept are made NaN too, which the dot then spreads in the same way.

#include "Transforms/Trim/Trim.h"

#include "Analysis/Combiner.h"
#include "Analysis/Polynomial.h"
#include "Analysis/View.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/Passes.h"
#include "Transforms/Trim/Tails.h"

#include "mlir/IR/Iterators.h"
#include "llvm/Support/FormatVariadic.h"

namespace anytile {

using legalize::AxisClasses;

void unshareIndices(ModuleOp module) {
  constexpr int64_t kMaxTree = 48;
  DenseMap<Value, int64_t> sizes;
  DenseMap<Operation *, size_t> places;
  module.walk([&](Operation *op) {
    places.try_emplace(op, places.size());
    if (op->getNumResults() != 1 || !isTile(op->getResult(0)) ||
        !isMemoryEffectFree(op) ||
        !(isElementwise(op) ||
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
    if (op->getNumResults() != 1 || !sizes.contains(op->getResult(0)))
      return;
    // The order of a use list is not in the text, so it must not show in the
    // result.
    auto uses = llvm::to_vector(llvm::make_pointer_range(op->getUses()));
    std::ranges::sort(uses, std::greater(), [&](OpOperand *use) {
      return std::pair(places.at(use->getOwner()), use->getOperandNumber());
    });
    OpBuilder b(op->getContext());
    for (OpOperand *use : llvm::drop_begin(uses, !uses.empty())) {
      b.setInsertionPointAfter(op);
      Operation *copy = b.clone(*op);
      places.try_emplace(copy, places.size());
      use->set(copy->getResult(0));
    }
  });
}

/// The extent to give an axis of which only `elements` are needed, if that
/// pays.
static std::optional<int64_t> trimmedExtent(const AxisClasses &classes,
                                            const TrimOptions &options,
                                            Value tile, unsigned axis,
                                            int64_t elements) {
  if (options.policy)
    return classes.worthTrimmingTo(tile, axis, elements, options.mostKept);
  elements = llvm::alignTo(std::max<int64_t>(elements, 1), options.granule);
  return elements < shapeOf(tile)[axis] ? std::optional(elements)
                                        : std::nullopt;
}

namespace {

class Trimmer {
public:
  Trimmer(ModuleOp module, const TrimOptions &options)
      : module(module), options(options), analysis(module, options.grid),
        tails(module, analysis, options.boundedFloats),
        classes(module, options.policy.value_or(legalize::Policy::Pad),
                options.device) {}

  Trimmed run() {
    module.walk([&](Operation *op) { observe(op); });
    Trimmed trimmed;
    for (auto &[number, need] : needs) {
      int64_t extent = shapeOf(need.tile)[need.axis];
      int64_t needed = need.elements;
      need.elements =
          trimmedExtent(classes, options, need.tile, need.axis, needed)
              .value_or(extent);
      if (need.elements == extent && need.isInDot &&
          paddedLoads.contains(number))
        trimmed.kept.push_back(
            {paddedLoads.at(number), extent, whyKept(need, needed)});
      if (need.elements < extent) {
        trimmed.axes.push_back({need.tile.getLoc(), extent, need.elements});
        trimmed.boundedArguments.insert_range(need.boundedArguments);
      }
    }
    if (!trimmed.axes.empty())
      shorten();
    return trimmed;
  }

  bool onlyWritesNeed(Value tile, unsigned axis) {
    module.walk([&](Operation *op) {
      if (!isa<tt::StoreOp, tt::AtomicRmwOp>(op))
        observe(op);
    });
    return !needs.contains(classes.numberOf(tile, axis));
  }

private:
  /// How many elements of a class of axes are needed.
  struct Need {
    Value tile;
    unsigned axis = 0;
    int64_t elements = 0;
    SmallVector<unsigned> boundedArguments;
    /// The first op that needs that many.
    Operation *user = nullptr;
    bool isInDot = false;
  };

  static std::string whyKept(const Need &need, int64_t needed) {
    if (needed < shapeOf(need.tile)[need.axis])
      return "at " + std::to_string(needed) + " it would be no faster";
    std::string op = (need.user->getName().stripDialect() + " at " +
                      describeLocation(need.user->getLoc()))
                         .str();
    if (isa<tt::DotOp>(need.user))
      return "the " + op + " sums over padding that is not known to be zero";
    return "the " + op + " may use the padding";
  }

  void need(Value tile, unsigned axis, int64_t elements,
            ArrayRef<unsigned> boundedArguments = {}) {
    Need &entry =
        needs.try_emplace(classes.numberOf(tile, axis), Need{tile, axis})
            .first->second;
    if (elements > entry.elements)
      entry.user = observed;
    entry.elements = std::max(entry.elements, elements);
    entry.isInDot |= isa<tt::DotOp>(observed);
    llvm::append_range(entry.boundedArguments, boundedArguments);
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
                foldElement(&combiner, {tail.value, tail.value}) == tail.value;
    need(tile, op.getAxis(), cuts ? tail.from : shapeOf(tile)[op.getAxis()],
         tail.boundedArguments);
    if (cuts)
      reductions.emplace_back(op, tail.value);
  }

  void observeDot(tt::DotOp dot) {
    for (auto [use, axis] : {std::pair(&dot.getAMutable(), rankOf(dot) - 1),
                             {&dot.getBMutable(), rankOf(dot) - 2}}) {
      Value tile = use->get();
      Tail tail = tails.of(tile, axis);
      need(tile, axis, tail.isZeroOrNan() ? tail.from : shapeOf(tile)[axis],
           tail.boundedArguments);
      if (tail.mayBeNan)
        scaledOperands.emplace_back(use, axis);
    }
  }

  void observe(Operation *op) {
    std::optional<Access> access = Access::of(op);
    auto assembly = dyn_cast<tt::InlineAsmOp>(op);
    auto scan = dyn_cast<tt::ScanOp>(op);
    observed = op;
    if (isa<tt::LoadOp>(op))
      for (auto [axis, extent] : llvm::enumerate(shapeOf(access->pointers)))
        if (tails.offFrom(access->mask, axis, extent) < extent)
          paddedLoads.try_emplace(classes.numberOf(access->pointers, axis),
                                  op->getLoc());
    if (isa<tt::StoreOp, tt::AtomicRmwOp>(op)) {
      for (auto [axis, extent] : llvm::enumerate(shapeOf(access->pointers)))
        need(access->pointers, axis, tails.offFrom(access->mask, axis, extent));
    } else if (auto dot = dyn_cast<tt::DotOp>(op)) {
      observeDot(dot);
    } else if (isa<tt::ReduceOp>(op) && isMemoryEffectFree(op)) {
      observeReduce(cast<tt::ReduceOp>(op));
    } else if (scan && isMemoryEffectFree(op)) {
      if (scan.getReverse())
        need(op->getOperand(0), scan.getAxis(),
             shapeOf(op->getOperand(0))[scan.getAxis()]);
    } else if (!(isElementwise(op) && isMemoryEffectFree(op) && !assembly) &&
               !(access && access->isContiguous) &&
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
        extent = found->second.elements;
    return shape;
  }

  /// Adds to an operand what its scales made of zero.
  static void spreadNan(OpOperand &use, ArrayRef<OpOperand *> scaling) {
    TileBuilder b(use.getOwner());
    Value tail = b.zero(scaling.back()->get().getType());
    for (OpOperand *step : llvm::reverse(scaling)) {
      Operation *copy = b.clone(*step->getOwner());
      copy->setOperand(step->getOperandNumber(), tail);
      tail = copy->getResult(0);
    }
    use.set(b.make<arith::AddFOp>(use.get(), tail));
  }

  void shorten() {
    llvm::erase_if(reductions, [&](auto entry) {
      Value tile = entry.first->getOperand(0);
      return shortened(tile)[entry.first.getAxis()] ==
             shapeOf(tile)[entry.first.getAxis()];
    });
    // The new ops take their types from these, once those have been changed.
    SmallVector<std::pair<OpOperand *, SmallVector<OpOperand *>>> spreads;
    for (auto [use, axis] : scaledOperands)
      if (shortened(use->get())[axis] < shapeOf(use->get())[axis])
        spreads.emplace_back(use, tails.scalingOf(use->get(), axis));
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
        if (auto elements = dyn_cast<SplatElementsAttr>(constant.getValue()))
          constant.setValueAttr(
              elements.resizeSplat(cast<ShapedType>(constant.getType())));
    });
    for (auto &[use, scaling] : spreads)
      spreadNan(*use, scaling);
    for (auto [reduce, element] : reductions) {
      Value result = reduce->getResult(0);
      TileBuilder b(reduce);
      b.setInsertionPointAfter(reduce);
      Operation *whole = b.recreateAt(
          &reduce.getCombiner().front().front(),
          {result, b.constant(shapeOf(result), element)}, shapeOf(result));
      result.replaceAllUsesExcept(whole->getResult(0), whole);
    }
  }

  ModuleOp module;
  const TrimOptions &options;
  AddressAnalysis analysis;
  Tails tails;
  AxisClasses classes;
  llvm::MapVector<unsigned, Need> needs;
  SmallVector<std::pair<tt::ReduceOp, TypedAttr>> reductions;
  /// The operands of dots whose tails may be NaN, each with its axis.
  SmallVector<std::pair<OpOperand *, unsigned>> scaledOperands;
  /// By class, the first load whose mask ends it early.
  DenseMap<unsigned, Location> paddedLoads;
  Operation *observed = nullptr;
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

SmallVector<std::pair<Location, std::string>, 0> Trimmed::describe() const {
  SmallVector<std::pair<Location, std::string>, 0> notes;
  for (auto [location, before, after] : axes)
    notes.emplace_back(
        location,
        llvm::formatv("an axis of {0} is trimmed to {1}", before, after));
  for (const auto &[location, extent, reason] : kept)
    notes.emplace_back(
        location,
        llvm::formatv("an axis of {0} stays padded: {1}", extent, reason));
  return notes;
}

bool onlyWritesNeed(ModuleOp module, Value tile, unsigned axis) {
  return Trimmer(module, TrimOptions()).onlyWritesNeed(tile, axis);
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

namespace {

/// An argument that a mask adds to the end of an axis.
struct Limit {
  Value mask;
  unsigned axis;
  unsigned argument;
  /// Whether the axis ends at that very number, in every program and round.
  bool isAlone;
};

} // namespace

static SmallVector<Limit> findLimits(ModuleOp module) {
  AddressAnalysis analysis(module);
  Polynomials polynomials;
  SmallVector<Limit> limits;
  auto addLimits = [&](Value mask, unsigned axis, const Polynomial &end) {
    for (const auto &[atoms, factor] : end.terms)
      if (atoms.size() == 1 && factor == 1 && polynomials[atoms[0]].value)
        if (auto number = argumentOf(polynomials[atoms[0]].value))
          limits.push_back({mask, axis, *number, end.terms.size() == 1});
  };
  module.walk([&](arith::CmpIOp op) {
    for (auto [axis, extent, upper] : llvm::enumerate(
             shapeOf(op.getType()), analysis.maskFormOf(op).upper)) {
      bool isAll = true;
      for (const Polynomial &end : polynomials.limitsOf(upper, extent, isAll))
        addLimits(op, axis, end);
    }
  });
  return limits;
}

ByArgument findBounds(ModuleOp module, const TrimOptions &options) {
  unshareIndices(module);
  AxisClasses classes(module, options.policy.value_or(legalize::Policy::Pad),
                      options.device);
  // Trimming that pays at some length pays at every shorter one.
  ByArgument longest;
  for (auto [mask, axis, argument, isAlone] : findLimits(module)) {
    int64_t extent = shapeOf(mask)[axis];
    for (int64_t elements :
         {extent / 2, options.policy ? extent * 3 / 4 : extent - 1})
      if (isAlone && trimmedExtent(classes, options, mask, axis, elements))
        longest[argument] = std::max(longest[argument], elements);
  }
  return longest;
}

ByArgument findRowBounds(ModuleOp module) {
  constexpr int64_t kMostRows = 16;
  unshareIndices(module);
  AxisClasses classes(module, legalize::Policy::Pad, Device::defaultGpu());
  DenseSet<unsigned> rows;
  module.walk([&](tt::DotOp dot) {
    if (dot->getParentOfType<LoopLikeOpInterface>())
      rows.insert(classes.numberOf(dot, rankOf(dot) - 2));
  });
  ByArgument longest;
  for (const Limit &limit : findLimits(module))
    if (rows.contains(classes.numberOf(limit.mask, limit.axis)))
      longest[limit.argument] =
          std::min(shapeOf(limit.mask)[limit.axis] - 1, kMostRows);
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
