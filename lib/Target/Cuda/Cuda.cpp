#include "Target/Cuda/Cuda.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Legalize/Legalizer.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile::cuda {

static LogicalResult normalise(ModuleOp module, bool carriesScalars) {
  if (failed(inlineCalls(module, /*keepNoinline=*/true)) ||
      failed(expandHandles(module, /*descriptors=*/false)))
    return failure();
  simplify(module);
  if (carriesScalars) {
    carryScalars(module);
    simplify(module);
  }
  return success();
}

template <typename Op>
static bool contains(Operation *root) {
  return root->walk([](Op) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

bool isLongLoop(Operation *op) {
  constexpr uint64_t kLeastRounds = 4;
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return isa<scf::WhileOp>(op);
  std::optional<APInt> rounds = loop.getStaticTripCount();
  return !rounds || rounds->uge(kLeastRounds);
}

/// Two pieces cost more to load and to store than one. Saving a quarter of an
/// axis repays that only in a loop that multiplies and does not store.
static TrimOptions trimOptions(ModuleOp module, legalize::Policy policy,
                               bool moderateFloats) {
  bool isBoundByDots = false;
  module.walk([&](Operation *op) {
    isBoundByDots |=
        isLongLoop(op) && contains<tt::DotOp>(op) && !contains<tt::StoreOp>(op);
  });
  return {policy, moderateFloats,
          isBoundByDots || policy != legalize::Policy::Auto ? 1 : 0.75};
}

static LogicalResult specialise(tt::FuncOp kernel, const Settings &settings) {
  Builder b(kernel.getContext());
  auto isValid = [&](const auto &entry) {
    return entry.first < kernel.getNumArguments();
  };
  if (!llvm::all_of(settings.values, isValid) ||
      !llvm::all_of(settings.divisors, isValid))
    return emitError(kernel.getLoc()) << "the kernel has no such argument";
  for (auto [number, divisor] : settings.divisors)
    kernel.setArgAttr(number, "tt.divisibility",
                      b.getI32IntegerAttr(static_cast<int32_t>(divisor)));
  assumeValues(kernel, settings.values);
  return success();
}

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

FailureOr<Rewritten> rewrite(ModuleOp module, const Settings &settings) {
  tt::FuncOp kernel = findKernel(module);
  if (!kernel || failed(specialise(kernel, settings)))
    return failure();
  Rewritten result;
  // Each step works on a copy, so one that finds nothing leaves the kernel as
  // its author wrote it.
  ModuleOp current = module;
  auto attempt = [&](bool carriesScalars, function_ref<bool(ModuleOp)> step) {
    OwningOpRef<ModuleOp> copy = current.clone();
    if (failed(normalise(*copy, carriesScalars)))
      return false;
    if (step(*copy))
      current = *(result.module = std::move(copy));
    return true;
  };
  bool isOdd = legalize::hasIllegalOps(module),
       dots = contains<tt::DotOp>(module);
  if (isOdd || !settings.divisors.empty())
    current = *(result.module = module.clone());
  if (!settings.hasBlockPointers && contains<tt::MakeBlockPtrOp>(module) &&
      !attempt(false, [](ModuleOp) { return true; }))
    return failure();
  if (settings.trim && dots && !attempt(false, [&](ModuleOp copy) {
        return !(result.trimmed =
                     trim(copy, trimOptions(copy, settings.policy,
                                            settings.moderateFloats)))
                    .axes.empty();
      }))
    return failure();
  if (isOdd && settings.hasRoundingFlag)
    current->setAttr(kHasRoundingFlag, UnitAttr::get(module.getContext()));
  FailureOr<legalize::Report> pieces = legalize::legalizeShapes(
      current, {settings.policy, /*poisonPadding=*/false, /*forTriton=*/false});
  if (failed(pieces))
    return failure();
  current->removeAttr(kHasRoundingFlag);
  result.pieces = *pieces;
  if ((settings.tma == Tma::WhereLegal ||
       (settings.tma == Tma::WhereItPays && dots)) &&
      !attempt(true, [&](ModuleOp copy) {
        return !(result.raised = raiseToTma(findKernel(copy), settings.tma))
                    .host.empty();
      }))
    return failure();
  // A kernel that stock Triton accepts keeps the answers that stock Triton
  // gives.
  if (isOdd)
    legalize::avoidTritonFaults(current);
  restoreNarrowAtomics(current);
  if (result.module && failed(verify(current)))
    return failure();
  return result;
}

FailureOr<llvm::json::Object> survey(ModuleOp module, legalize::Policy policy) {
  if (!findKernel(module) || failed(normalise(module, /*carriesScalars=*/true)))
    return failure();
  bool dots = contains<tt::DotOp>(module);
  llvm::json::Array accesses = findNarrowAccesses(module), bounds;
  if (dots)
    for (auto [number, lanes] :
         findBounds(module, trimOptions(module, policy, false)))
      bounds.push_back(llvm::json::Array{number, lanes});
  return llvm::json::Object{{"accesses", std::move(accesses)},
                            {"bounds", std::move(bounds)},
                            {"has_dot", dots}};
}

} // namespace anytile::cuda
