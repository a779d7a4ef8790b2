#include "Target/Linalg/Passes.h"

#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::linalg_export {

#define GEN_PASS_DEF_EXPORTPASS
#define GEN_PASS_REGISTRATION
#include "Target/Linalg/Passes.h.inc"

namespace {

struct ExportPass : TilePass<impl::ExportPassBase<ExportPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {prepare ? Stage::Imported : Stage::Expanded};
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    TilePass::getDependentDialects(registry);
    registerDialects(registry);
  }
  LogicalResult transform(ModuleOp module) override {
    if (prepare && failed(runNested(addPrepare)))
      return failure();
    return exportModule(module);
  }
};

} // namespace

void registerPasses() { registerLinalgPasses(); }

} // namespace anytile::linalg_export
