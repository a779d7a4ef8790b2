#include "Transforms/Legalize/Passes.h"

#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::legalize {

#define GEN_PASS_DEF_LEGALIZESHAPESPASS
#define GEN_PASS_REGISTRATION
#include "Transforms/Legalize/Passes.h.inc"

namespace {

struct LegalizeShapesPass
    : TilePass<impl::LegalizeShapesPassBase<LegalizeShapesPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found))
      return failure();
    if (!hasIllegalOps(module, *found))
      return unchanged();
    if (roundingFlag)
      module->setAttr(kHasRoundingFlag, UnitAttr::get(&getContext()));
    FailureOr<Report> report =
        legalizeShapes(module, {policy, poisonPadding, workarounds, *found});
    if (failed(report))
      return failure();
    if (roundingFlag)
      module->removeAttr(kHasRoundingFlag);
    finding<Report>() = std::move(*report);
    return success();
  }
};

} // namespace

llvm::cl::ValuesClass policyValues() {
  return llvm::cl::values(
      clEnumValN(Policy::Auto, "auto",
                 "Split where a dot gains by it, else pad"),
      clEnumValN(Policy::Pad, "pad", "One piece"),
      clEnumValN(Policy::Split, "split", "Up to three pieces"));
}

void registerPasses() { registerLegalizePasses(); }

} // namespace anytile::legalize
