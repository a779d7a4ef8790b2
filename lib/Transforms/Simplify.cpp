// Clean-up before the address analysis.
//
// It leaves out `arith`'s own canonical forms, which rewrite the very sums and
// selects that the analysis reads.

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Passes.h"
#include "Transforms/PlainMasks.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace anytile {

static Value simplifyShapeOp(TileBuilder &b, Operation *op) {
  Value source = op->getOperand(0);
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  if (isa<tt::SplatOp>(op))
    return uniformConstant(source) ? b.splat(source, shape) : Value();
  if (Value scalar = b.uniformElement(source))
    return b.splat(scalar, shape);
  auto trans = dyn_cast<tt::TransOp>(op);
  if (trans ? llvm::is_sorted(trans.getOrder())
            : !isa<tile::SliceOp>(op) && shapeOf(source) == shape)
    return source;
  if (auto inner = source.getDefiningOp<tt::TransOp>(); inner && trans)
    return b.transpose(inner.getSrc(),
                       llvm::map_to_vector(trans.getOrder(), [&](int32_t axis) {
                         return inner.getOrder()[axis];
                       }));
  if (auto inner = source.getDefiningOp<tt::ReshapeOp>();
      inner && isa<tt::ReshapeOp>(op))
    return b.reshape(inner.getSrc(), shape);
  auto inner = source.getDefiningOp<tt::BroadcastOp>();
  if (!inner)
    return {};
  if (trans)
    return b.broadcast(b.transpose(inner.getSrc(), trans.getOrder()), shape);
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op))
    return b.broadcast(b.expand(inner.getSrc(), expand.getAxis()), shape);
  return isa<tt::BroadcastOp>(op) ? b.broadcast(inner.getSrc(), shape)
                                  : Value();
}

/// Moves an elementwise op ahead of the splats and broadcasts that feed it.
static Value shrink(TileBuilder &b, Operation *op) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  Shape needed(shape.size(), 1);
  bool isScalar = true;
  auto isUniform = [](Value value) {
    return !isTile(value) || value.getDefiningOp<tt::SplatOp>() ||
           uniformConstant(value);
  };
  auto core = [](Value value) -> Value {
    auto broadcast = value.getDefiningOp<tt::BroadcastOp>();
    return broadcast ? broadcast.getSrc() : value;
  };
  for (Value operand :
       llvm::make_filter_range(op->getOperands(), std::not_fn(isUniform))) {
    isScalar = false;
    for (auto [extent, used] : llvm::zip(needed, shapeOf(core(operand))))
      extent = std::max(extent, used);
  }
  if (isScalar)
    needed.clear();
  if (ArrayRef(needed) == shape)
    return {};
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value value) {
    return isTile(value)
               ? b.broadcast(isUniform(value) ? b.uniformElement(value)
                                              : core(value),
                             needed)
               : value;
  });
  Operation *small = b.recreateAt(op, operands, needed);
  small->setDiscardableAttrs(b.getDictionaryAttr({}));
  return b.broadcast(small->getResult(0), shape);
}

/// `x + dot(a, b, 0)` is `dot(a, b, x)`.
static Value accumulate(TileBuilder &b, Operation *sum) {
  for (unsigned side : {0, 1}) {
    auto dot = sum->getOperand(side).getDefiningOp<tt::DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != sum->getBlock() ||
        bitsOf(dot.getType()) < 32 || dot.getMaxNumImpreciseAcc() != 0)
      continue;
    if (matchPattern(dot.getC(), m_AnyZeroFloat()) ||
        matchPattern(dot.getC(), m_Zero()))
      return b
          .recreate(dot, {dot.getA(), dot.getB(), sum->getOperand(1 - side)},
                    dot.getType())
          ->getResult(0);
  }
  return {};
}

static Value simplifyOp(TileBuilder &b, Operation *op) {
  if (isa<tt::SplatOp, tt::UnsplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
          tt::TransOp, tt::ReshapeOp, tile::SliceOp>(op))
    return simplifyShapeOp(b, op);
  if (auto add = dyn_cast<tt::AddPtrOp>(op);
      add && uniformInteger(add.getOffset()) == 0)
    return add.getPtr();
  if (Value mask = simplifyMask(b, op))
    return mask;
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    if (Value dot = accumulate(b, op))
      return dot;
  if (isElementwise(op) && !isa<tt::InlineAsmOp>(op) &&
      op->getNumOperands() > 0 && op->getNumResults() == 1 &&
      isMemoryEffectFree(op))
    return shrink(b, op);
  return {};
}

namespace {

struct SimplifyOp : RewritePattern {
  explicit SimplifyOp(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), 1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    TileBuilder b(op->getLoc(), op, rewriter.getListener());
    Value simpler = simplifyOp(b, op);
    if (simpler)
      rewriter.replaceOp(op, simpler);
    return success(simpler != nullptr);
  }
};

} // namespace

/// Moves what is cheap and safe out of the arms of an `if`.
static void speculate(scf::IfOp branch) {
  for (Region &arm : branch->getRegions())
    for (Operation &op : llvm::make_early_inc_range(arm.getOps())) {
      bool isCheap =
          isa<tt::MakeRangeOp, tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
              tt::AddPtrOp, arith::AddIOp, arith::SubIOp, arith::MulIOp,
              arith::ExtSIOp, arith::CmpIOp, arith::AndIOp>(op) ||
          (op.getNumResults() == 1 && !isTile(op.getResult(0)) &&
           op.getNumRegions() == 0);
      auto isInside = [&](Value value) {
        return value.getParentRegion() == &arm;
      };
      if (isCheap && isPure(&op) && llvm::none_of(op.getOperands(), isInside))
        op.moveBefore(branch);
    }
}

void straightenCombiners(ModuleOp module) {
  auto straighten = [](scf::IfOp branch) {
    speculate(branch);
    auto isBare = [](Region &arm) {
      return llvm::hasSingleElement(arm.getOps());
    };
    if (!llvm::all_of(branch->getRegions(), isBare))
      return;
    TileBuilder b(branch);
    for (auto [result, x, y] :
         llvm::zip(branch.getResults(), branch.thenYield().getResults(),
                   branch.elseYield().getResults()))
      result.replaceAllUsesWith(b.select(branch.getCondition(), x, y));
    branch.erase();
  };
  module.walk([&](Operation *op) {
    if (isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(op))
      op->walk(straighten);
  });
}

/// An `if` that chooses between addresses can then become a select.
static void speculateAddresses(scf::IfOp branch) {
  if (llvm::any_of(branch.getResultTypes(), [](Type type) {
        return isTile(type) && !isa<FloatType>(elementOf(type));
      }))
    speculate(branch);
}

void removeDeadOps(ModuleOp module) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

void removeRedundancy(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
  removeDeadOps(module);
}

void simplify(ModuleOp module) {
  MLIRContext *context = module.getContext();
  RewritePatternSet set(context);
  set.add<SimplifyOp>(context);
  scf::ForOp::getCanonicalizationPatterns(set, context);
  scf::IfOp::getCanonicalizationPatterns(set, context);
  FrozenRewritePatternSet patterns(std::move(set));
  auto rewrite = [&] {
    (void)applyPatternsGreedily(module, patterns,
                                GreedyRewriteConfig().setUseTopDownTraversal());
    removeRedundancy(module);
  };
  straightenCombiners(module);
  module.walk(speculateAddresses);
  rewrite();
  module.walk(speculateAddresses);
  module.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  removeRedundancy(module);
  rewrite();
  locateConstants(module);
}

} // namespace anytile
