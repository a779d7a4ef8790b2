#include "Target/Triton/Passes.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Legalize/Legalizer.h"
#include "Transforms/Legalize/Unsupported.h"
#include "Transforms/Merge/Passes.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::cuda {

#define GEN_PASS_DEF_MARKACCEPTEDPASS
#define GEN_PASS_DEF_DROPBLOCKPOINTERSPASS
#define GEN_PASS_DEF_TRYMERGEPASS
#define GEN_PASS_DEF_TRYTRIMPASS
#define GEN_PASS_DEF_RAISETOTMAPASS
#define GEN_PASS_DEF_TRYTMAPASS
#define GEN_PASS_DEF_WORKAROUNDSPASS
#define GEN_PASS_DEF_RESTORENARROWATOMICSPASS
#define GEN_PASS_REGISTRATION
#include "Target/Triton/Passes.h.inc"

/// On a module: stock Triton accepted it before any pass changed it.
constexpr StringLiteral kIsAccepted = "tile.is_accepted";

/// The importer writes atomic loads and stores as updates, which the GPU has
/// only for 32 and 64 bits. This turns the narrower ones back.
static void restoreNarrowAtomics(ModuleOp module) {
  module.walk([](tt::AtomicRmwOp op) {
    if (bitsOf(op.getType()) >= 32)
      return;
    TileBuilder b(op);
    auto matches = [&](tt::AtomicKind kind, tt::Ordering sem) {
      return op.getAtomicRmwOp() == kind &&
             (op.getSem() == sem || op.getSem() == tt::Ordering::Relaxed);
    };
    if (matches(tt::AtomicKind::Or, tt::Ordering::Acquire) &&
        uniformInteger(op.getVal()) == 0)
      op->replaceAllUsesWith(b.make<tt::AtomicLoadOp>(
          op.getType(), op.getPtr(), op.getMask(), op.getSem(), op.getScope()));
    else if (matches(tt::AtomicKind::Exchange, tt::Ordering::Release) &&
             op->use_empty())
      b.make<tt::AtomicStoreOp>(op.getPtr(), op.getVal(), op.getMask(),
                                op.getSem(), op.getScope());
    else
      return;
    op.erase();
  });
}

/// Triton's NVIDIA back end would end the process.
static LogicalResult refuseFnuzFloats(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    for (Value result : op->getResults())
      if (isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(elementOf(result)))
        return emitError(op->getLoc()) << "the type " << elementOf(result)
                                       << " is AMD's, and this GPU lacks it";
    return success();
  });
  return failure(walk.wasInterrupted());
}

namespace {

/// Puts a copy of a module's functions in their place, and keeps the originals.
class Trial {
public:
  explicit Trial(ModuleOp module) : module(module), spare(module.clone()) {
    swap();
  }

  void undo() { swap(); }

private:
  void swap() {
    Region held;
    held.takeBody(module.getBodyRegion());
    module.getBodyRegion().takeBody(spare->getBodyRegion());
    spare->getBodyRegion().takeBody(held);
  }

  ModuleOp module;
  OwningOpRef<ModuleOp> spare;
};

struct MarkAcceptedPass
    : TilePass<impl::MarkAcceptedPassBase<MarkAcceptedPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found) ||
        (!found->takesFnuzFloats && failed(refuseFnuzFloats(module))))
      return failure();
    if (legalize::hasIllegalOps(module, *found)) {
      finding<Changes>().isChanged = true;
      module->removeAttr(kIsAccepted);
    } else {
      module->setAttr(kIsAccepted, UnitAttr::get(&getContext()));
    }
    return unchanged();
  }
};

struct DropBlockPointersPass
    : TilePass<impl::DropBlockPointersPassBase<DropBlockPointersPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::MakeBlockPtrOp>(module))
      return unchanged();
    finding<Changes>().isChanged = true;
    return runNested([](OpPassManager &passes) {
      addNormalize(passes, /*carriesScalars=*/false);
    });
  }
};

struct TryMergePass : TilePass<impl::TryMergePassBase<TryMergePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!merge::hasSmallDots(module))
      return unchanged();
    Trial trial(module);
    if (failed(runNested([&](OpPassManager &passes) {
          addNormalize(passes, /*carriesScalars=*/true);
          passes.addPass(merge::createMergeProgramsPass({device, forced}));
        })))
      return failure();
    if (finding<merge::Merged>().programs == 1)
      trial.undo();
    else
      finding<Changes>().isChanged = true;
    return success();
  }
};

struct TryTrimPass : TilePass<impl::TryTrimPassBase<TryTrimPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::DotOp>(module))
      return unchanged();
    Trial trial(module);
    auto normalize = [](OpPassManager &passes) {
      addNormalize(passes, /*carriesScalars=*/false);
    };
    auto trim = [&](OpPassManager &passes) {
      passes.addPass(createTrimPass({.forPieces = true,
                                     .device = device,
                                     .policy = policy,
                                     .mostKept = mostKept(module, policy),
                                     .boundedFloats = boundedFloats}));
    };
    if (failed(runNested(normalize)) || failed(runNested(trim)))
      return failure();
    if (finding<Trimmed>().axes.empty())
      trial.undo();
    else
      finding<Changes>().isChanged = true;
    return success();
  }
};

struct RaiseToTmaPass : TilePass<impl::RaiseToTmaPassBase<RaiseToTmaPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found))
      return failure();
    tt::FuncOp kernel = findKernel(module);
    if (!kernel)
      return failure();
    Raised &raised = finding<Raised>() = raiseToTma(
        kernel, whereItPays ? Tma::WhereItPays : Tma::WhereLegal, *found);
    for (const auto &[location, reason] : raised.loads)
      if (!reason.empty())
        emitRemark(location) << "no TMA: " << reason;
    return raised.host.empty() ? unchanged() : success();
  }
};

struct TryTmaPass : TilePass<impl::TryTmaPassBase<TryTmaPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (whereItPays && !contains<tt::DotOp>(module))
      return unchanged();
    // The host cannot tell where the boxes of a merged kernel lie.
    if (finding<merge::Merged>().programs > 1)
      return unchanged();
    Trial trial(module);
    if (failed(runNested([&](OpPassManager &passes) {
          addNormalize(passes, /*carriesScalars=*/true);
          passes.addPass(createRaiseToTmaPass({device, whereItPays}));
        })))
      return failure();
    if (finding<Raised>().host.empty())
      trial.undo();
    else
      finding<Changes>().isChanged = true;
    return success();
  }
};

struct WorkaroundsPass : TilePass<impl::WorkaroundsPassBase<WorkaroundsPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {getOperation()->hasAttr(kIsAccepted) ? Stage::Imported
                                                 : Stage::Inlined};
  }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found))
      return failure();
    // A kernel that stock Triton accepts keeps the answers that stock Triton
    // gives.
    if (!module->removeAttr(kIsAccepted))
      legalize::avoidTritonFaults(module, *found);
    else if (legalize::protectWideningGathers(module, *found))
      finding<Changes>().isChanged = true;
    else
      return unchanged();
    return success();
  }
};

struct RestoreNarrowAtomicsPass
    : TilePass<impl::RestoreNarrowAtomicsPassBase<RestoreNarrowAtomicsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::AtomicRmwOp>(module))
      return unchanged();
    restoreNarrowAtomics(module);
    return success();
  }
};

} // namespace

void addNormalize(OpPassManager &passes, bool carriesScalars) {
  passes.addPass(createInlinePass({.keepNoinline = true}));
  passes.addPass(createExpandHandlesPass({.descriptors = false}));
  passes.addPass(createSimplifyPass());
  if (carriesScalars) {
    passes.addPass(createCarryScalarsPass());
    passes.addPass(createSimplifyPass());
  }
}

void registerPasses() { registerTritonRoutePasses(); }

} // namespace anytile::cuda
