#include "Target/Triton/Cuda.h"

#include "Target/Triton/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::cuda {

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
double mostKept(ModuleOp module, legalize::Policy policy) {
  bool isBoundByDots = false;
  module.walk([&](Operation *op) {
    isBoundByDots |=
        isLongLoop(op) && contains<tt::DotOp>(op) && !contains<tt::StoreOp>(op);
  });
  return isBoundByDots || policy != legalize::Policy::Auto ? 1 : 0.75;
}

FailureOr<llvm::json::Object> survey(ModuleOp module, legalize::Policy policy,
                                     const Device &device) {
  if (!findKernel(module) ||
      failed(runPipeline("survey", module, [](OpPassManager &passes) {
        addNormalize(passes, /*carriesScalars=*/true);
      })))
    return failure();
  bool dots = contains<tt::DotOp>(module);
  llvm::json::Array accesses = findNarrowAccesses(module, device), bounds;
  if (dots)
    for (auto [number, elements] :
         findBounds(module, {.policy = policy,
                             .mostKept = mostKept(module, policy),
                             .device = device}))
      bounds.push_back(llvm::json::Array{number, elements});
  return llvm::json::Object{{"accesses", std::move(accesses)},
                            {"bounds", std::move(bounds)},
                            {"has_dot", dots},
                            {"has_small_dots", merge::hasSmallDots(module)}};
}

} // namespace anytile::cuda
