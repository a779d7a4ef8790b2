#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Passes.h"
#include "Transforms/ScalarRegions.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace anytile {

/// Inlining can grow a kernel exponentially, and later passes recurse on
/// nesting.
constexpr int64_t kMaxOps = 500'000, kMaxDepth = 300;

/// Triton has no switch, so each case becomes the arm of an `if`.
static void expandSwitch(scf::IndexSwitchOp op) {
  TileBuilder b(op);
  Value flag = op.getArg();
  if (auto cast = flag.getDefiningOp<arith::IndexCastUIOp>())
    flag = cast.getIn();
  Region *otherwise = nullptr;
  for (auto [number, region] : llvm::zip(op.getCases(), op.getCaseRegions())) {
    auto branch = b.make<scf::IfOp>(
        op.getResultTypes(), b.compare(arith::CmpIPredicate::eq, flag, number),
        false, false);
    branch.getThenRegion().takeBody(region);
    if (otherwise)
      b.make<scf::YieldOp>(branch.getResults());
    else
      op->replaceAllUsesWith(branch);
    otherwise = &branch.getElseRegion();
    b.createBlock(otherwise);
  }
  otherwise->takeBody(op.getDefaultRegion());
  op.erase();
}

static LogicalResult refuseUnstructured(Region &region) {
  return emitError(region.getLoc())
         << "this control flow has no structured form";
}

namespace {

/// Only a loop with no way out leaves a place that cannot be reached.
struct Lifting : ControlFlowToSCFTransformation {
  FailureOr<Operation *> createUnreachableTerminator(Location, OpBuilder &,
                                                     Region &region) override {
    return refuseUnstructured(region);
  }
};

} // namespace

LogicalResult structureControlFlow(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  SmallVector<Region *> regions;
  module.walk([&](Region *region) {
    if (region->hasOneBlock() || region->empty())
      return;
    (void)eraseUnreachableBlocks(rewriter, *region);
  });
  module.walk([&](Region *region) {
    if (!region->empty() && !region->hasOneBlock())
      regions.push_back(region);
  });
  for (Region *region : regions) {
    Lifting lifting;
    DominanceInfo dominance;
    if (failed(transformCFGToSCF(*region, lifting, dominance)))
      return failure();
    if (!region->hasOneBlock())
      return refuseUnstructured(*region);
  }
  module.walk(expandSwitch);
  return success();
}

static bool staysFunction(tt::FuncOp function) {
  auto noinline = function->getAttrOfType<BoolAttr>("noinline");
  auto isPlain = [](Type type) { return !isTile(type) && !blockOf(type); };
  return noinline && noinline.getValue() &&
         llvm::all_of(function.getArgumentTypes(), isPlain) &&
         llvm::all_of(function.getResultTypes(), isPlain);
}

static LogicalResult checkDepth(ModuleOp module) {
  SmallVector<std::pair<Operation *, int64_t>> pending = {{module, 0}};
  while (!pending.empty()) {
    auto [op, depth] = pending.pop_back_val();
    if (depth > kMaxDepth)
      return emitError(op->getLoc())
             << "control flow is nested more than " << kMaxDepth << " deep";
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        if (inner.getNumRegions() > 0)
          pending.emplace_back(&inner, depth + 1);
  }
  return success();
}

namespace {

/// A call yet to inline, and the one whose inlining exposed it.
struct Site {
  tt::CallOp call;
  tt::FuncOp callee;
  size_t parent;
  int64_t depth;
};

} // namespace

/// Returns the functions that are still called from `function`.
static FailureOr<SmallVector<tt::FuncOp>>
inlineInto(tt::FuncOp function, SymbolTable &symbols, bool keepNoinline) {
  SmallVector<Site> sites = {{{}, function, 0, 0}};
  SmallVector<tt::FuncOp> kept;
  int64_t added = 0;
  auto note = [&](Operation *op, size_t parent) {
    int64_t depth = sites[parent].depth + 1;
    if (auto call = dyn_cast<tt::CallOp>(op))
      sites.push_back(
          {call, symbols.lookup<tt::FuncOp>(call.getCallee()), parent, depth});
  };
  function.walk([&](Operation *op) { note(op, 0); });
  for (size_t index = 1; index < sites.size(); ++index) {
    auto [call, callee, parent, depth] = sites[index];
    for (size_t below = index; below != 0; below = sites[below].parent)
      if (sites[sites[below].parent].callee == callee)
        return emitError(call.getLoc()) << "a kernel cannot be recursive";
    if (added > kMaxOps || depth > kMaxDepth)
      return emitError(call.getLoc())
             << "the kernel is too large once its calls are inlined";
    if (keepNoinline && staysFunction(callee) &&
        !isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(call->getParentOp())) {
      kept.push_back(callee);
      continue;
    }
    OpBuilder b(call);
    IRMapping mapping;
    Block &body = callee.front();
    mapping.map(body.getArguments(), call.getArgs());
    for (Operation &op : body.without_terminator())
      b.clone(op, mapping)->walk([&](Operation *copy) {
        copy->setLoc(CallSiteLoc::get(copy->getLoc(), call.getLoc()));
        note(copy, index);
        ++added;
      });
    for (auto [result, value] :
         llvm::zip(call.getResults(), body.getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(value));
    call.erase();
  }
  return kept;
}

LogicalResult inlineCalls(ModuleOp module, bool keepNoinline) {
  if (failed(structureControlFlow(module)) || failed(checkDepth(module)))
    return failure();
  SymbolTable symbols(module);
  SetVector<tt::FuncOp> live;
  for (auto function : module.getOps<tt::FuncOp>())
    if (function.isPublic())
      live.insert(function);
  for (size_t index = 0; index < live.size(); ++index) {
    FailureOr<SmallVector<tt::FuncOp>> kept =
        inlineInto(live[index], symbols, keepNoinline);
    if (failed(kept))
      return failure();
    live.insert_range(*kept);
  }
  for (auto function : llvm::make_early_inc_range(module.getOps<tt::FuncOp>()))
    if (!live.contains(function))
      function.erase();
  if (failed(checkDepth(module)))
    return failure();
  // This can be done only once no call hides a tile.
  dropTilesFromScalarRegions(module);
  return checkScalarRegions(module);
}

} // namespace anytile
