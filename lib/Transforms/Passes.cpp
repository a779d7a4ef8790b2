#include "Transforms/Passes.h"

#include "Ptx/Ptx.h"
#include "Transforms/Interface.h"
#include "Transforms/TilePass.h"

namespace anytile {

#define GEN_PASS_DEF_INLINEPASS
#define GEN_PASS_DEF_EXPANDHANDLESPASS
#define GEN_PASS_DEF_EXPANDSCALEDDOTSPASS
#define GEN_PASS_DEF_EXPANDPTXPASS
#define GEN_PASS_DEF_CHECKINTERFACEPASS
#define GEN_PASS_DEF_INSERTCHECKSPASS
#define GEN_PASS_DEF_REBUILDINDICESPASS
#define GEN_PASS_DEF_SIMPLIFYPASS
#define GEN_PASS_DEF_CARRYSCALARSPASS
#define GEN_PASS_DEF_LOWERACCESSESPASS
#define GEN_PASS_REGISTRATION
#include "Transforms/Passes.h.inc"

namespace {

struct InlinePass : TilePass<impl::InlinePassBase<InlinePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    return inlineCalls(module, keepNoinline);
  }
};

struct ExpandHandlesPass
    : TilePass<impl::ExpandHandlesPassBase<ExpandHandlesPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Inlined}; }
  LogicalResult transform(ModuleOp module) override {
    return expandHandles(module, descriptors);
  }
};

struct ExpandScaledDotsPass
    : TilePass<impl::ExpandScaledDotsPassBase<ExpandScaledDotsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::DotScaledOp>(module))
      return unchanged();
    module.walk(expandScaledDot);
    return success();
  }
};

struct ExpandPtxPass : TilePass<impl::ExpandPtxPassBase<ExpandPtxPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::InlineAsmOp>(module))
      return unchanged();
    WalkResult walk = module.walk(
        [](tt::InlineAsmOp op) -> WalkResult { return ptx::expand(op); });
    return failure(walk.wasInterrupted());
  }
};

struct CheckInterfacePass
    : TilePass<impl::CheckInterfacePassBase<CheckInterfacePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Interface> interface = interfaceOf(module);
    if (failed(interface))
      return failure();
    finding<Interface>() = std::move(*interface);
    return unchanged();
  }
};

struct InsertChecksPass
    : TilePass<impl::InsertChecksPassBase<InsertChecksPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult checkInput(ModuleOp module) override {
    return interfaceOf(module);
  }
  LogicalResult transform(ModuleOp module) override {
    insertChecks(findKernel(module), strict);
    return success();
  }
};

struct RebuildIndicesPass
    : TilePass<impl::RebuildIndicesPassBase<RebuildIndicesPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::ReshapeOp, tile::SliceOp>(module))
      return unchanged();
    rebuildIndices(module);
    return success();
  }
};

struct SimplifyPass : TilePass<impl::SimplifyPassBase<SimplifyPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {Stage::PlainPointers, /*takesTileAccesses=*/true};
  }
  LogicalResult transform(ModuleOp module) override {
    simplify(module);
    return success();
  }
};

struct CarryScalarsPass
    : TilePass<impl::CarryScalarsPassBase<CarryScalarsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    carryScalars(module);
    return success();
  }
};

struct LowerAccessesPass
    : TilePass<impl::LowerAccessesPassBase<LowerAccessesPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {prepare ? Stage::Imported : Stage::Expanded};
  }
  LogicalResult transform(ModuleOp module) override {
    if (prepare && failed(runNested(addPrepare)))
      return failure();
    lowerAccesses(module);
    if (prepare)
      simplify(module);
    return success();
  }
};

} // namespace

void addExpand(OpPassManager &passes) {
  passes.addPass(createInlinePass());
  passes.addPass(createExpandHandlesPass());
  passes.addPass(createExpandScaledDotsPass());
}

void addNormalizeAddresses(OpPassManager &passes) {
  passes.addPass(createRebuildIndicesPass());
  passes.addPass(createSimplifyPass());
  passes.addPass(createCarryScalarsPass());
  passes.addPass(createSimplifyPass());
}

void addPrepare(OpPassManager &passes) {
  addExpand(passes);
  addNormalizeAddresses(passes);
}

void registerCommonPasses() { registerTransformPasses(); }

} // namespace anytile
