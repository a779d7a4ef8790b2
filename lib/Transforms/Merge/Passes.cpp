#include "Transforms/Merge/Passes.h"

#include "Transforms/TilePass.h"

namespace anytile::merge {

#define GEN_PASS_DEF_MERGEPROGRAMSPASS
#define GEN_PASS_DEF_PADROWSPASS
#define GEN_PASS_REGISTRATION
#include "Transforms/Merge/Passes.h.inc"

namespace {

struct MergeProgramsPass
    : TilePass<impl::MergeProgramsPassBase<MergeProgramsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found))
      return failure();
    tt::FuncOp kernel = findKernel(module);
    if (!kernel)
      return failure();
    Merged &merged = finding<Merged>() =
        mergePrograms(kernel, *found, {forced, forGenerator});
    if (merged.location)
      emitRemark(merged.location) << merged.note;
    return merged.programs > 1 ? success() : unchanged();
  }
};

struct PadRowsPass : TilePass<impl::PadRowsPassBase<PadRowsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    tt::FuncOp kernel = failed(found) ? tt::FuncOp() : findKernel(module);
    if (!kernel)
      return failure();
    Padded &padded = finding<Padded>() = padRows(kernel, *found);
    return padded.rows > 0 ? success() : unchanged();
  }
};

} // namespace

void registerPasses() { registerMergePasses(); }

} // namespace anytile::merge
