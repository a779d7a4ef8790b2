#include "Target/Hopper/Passes.h"

#include "Import/Import.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/TilePass.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace anytile::hopper {

#define GEN_PASS_DEF_OPENDESCRIPTORSPASS
#define GEN_PASS_DEF_COMBINEPASS
#define GEN_PASS_DEF_SKIPMASKSPASS
#define GEN_PASS_DEF_STAGEPASS
#define GEN_PASS_DEF_SCHEDULEPASS
#define GEN_PASS_DEF_ORDERPROGRAMSPASS
#define GEN_PASS_DEF_ROTATEPASS
#define GEN_PASS_DEF_ASSIGNROLESPASS
#define GEN_PASS_DEF_PLACEWAITSPASS
#define GEN_PASS_DEF_LOWERTOTHREADSPASS
#define GEN_PASS_DEF_TRANSLATEPASS
#define GEN_PASS_REGISTRATION
#include "Target/Hopper/Passes.h.inc"

void registerDialects(DialectRegistry &registry) {
  registry
      .insert<sm90::Sm90Dialect, LLVM::LLVMDialect, cf::ControlFlowDialect>();
}

/// On a module: the name of the last of these passes that has run.
constexpr StringLiteral kLastPass = "sm90.last_pass";

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
  return text;
}

namespace {

/// From staging on, each pass takes only what the one before it has left.
template <typename Generated>
class OrderedPass : public TilePass<Generated> {
public:
  using TilePass<Generated>::TilePass;

  void getDependentDialects(DialectRegistry &registry) const override {
    TilePass<Generated>::getDependentDialects(registry);
    registerDialects(registry);
  }

protected:
  /// Its name, or nothing for the first pass.
  virtual StringRef previous() = 0;
  virtual LogicalResult rewrite(FunctionOpInterface kernel) = 0;

private:
  Needs needs() override {
    return {previous().empty() ? Stage::Expanded : Stage::Lowered};
  }

  LogicalResult checkInput(ModuleOp module) override {
    if (previous().empty())
      return success(findKernel(module) != nullptr);
    auto last = module->getAttrOfType<StringAttr>(kLastPass);
    if (!last || last.getValue() != previous())
      return emitError(module.getLoc())
             << "--" << this->getArgument() << " takes the result of --"
             << previous();
    return checkStaged(module,
                       /*isScheduled=*/previous() != "anytile-hopper-stage",
                       previous() == "anytile-hopper-lower-to-threads");
  }

  LogicalResult transform(ModuleOp module) final {
    module->setAttr(kLastPass,
                    StringAttr::get(module.getContext(), this->getArgument()));
    return rewrite(previous().empty()
                       ? FunctionOpInterface(findKernel(module))
                       : *module.getOps<FunctionOpInterface>().begin());
  }
};

struct OpenDescriptorsPass
    : TilePass<impl::OpenDescriptorsPassBase<OpenDescriptorsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    tt::FuncOp kernel = findKernel(module);
    return kernel ? openDescriptors(kernel) : failure();
  }
};

struct CombinePass : TilePass<impl::CombinePassBase<CombinePass>> {
  using TilePass::TilePass;
  LogicalResult transform(ModuleOp module) override {
    combineArithmetic(module);
    if (contract)
      moveScales(module);
    return success();
  }
};

struct SkipMasksPass : TilePass<impl::SkipMasksPassBase<SkipMasksPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    finding<Listings>().prepared = printModule(module);
    for (tt::FuncOp kernel : module.getOps<tt::FuncOp>())
      skipMasks(kernel);
    return success();
  }
};

struct StagePass : OrderedPass<impl::StagePassBase<StagePass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return {}; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    FailureOr<Device> found = findDevice(device, getOperation());
    return failed(found) ? failure() : stage(cast<tt::FuncOp>(*kernel), *found);
  }
};

struct SchedulePass : OrderedPass<impl::SchedulePassBase<SchedulePass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-stage"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    FailureOr<Device> found = findDevice(device, getOperation());
    if (failed(found) || failed(schedule(cast<tt::FuncOp>(*kernel), *found,
                                         overrides, isForced)))
      return failure();
    auto &summary = finding<Summary>();
    summary = {kernel.getName().str(), *Schedule::of(kernel),
               kernel->getAttrOfType<StringAttr>(kHostProgram).str()};
    if (!isForced)
      summary.gain = conditionsOfGain(cast<tt::FuncOp>(*kernel), *found);
    kernel.walk([&](sm90::CopyBoxOp copy) {
      summary.copied.push_back(describeLocation(copy.getLoc()));
    });
    return success();
  }
};

struct OrderProgramsPass
    : OrderedPass<impl::OrderProgramsPassBase<OrderProgramsPass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-schedule"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    orderPrograms(cast<tt::FuncOp>(*kernel));
    return success();
  }
};

struct RotatePass : OrderedPass<impl::RotatePassBase<RotatePass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-order-programs"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    rotateLoops(cast<tt::FuncOp>(*kernel));
    return success();
  }
};

struct AssignRolesPass
    : OrderedPass<impl::AssignRolesPassBase<AssignRolesPass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-rotate"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    return assignRoles(cast<tt::FuncOp>(*kernel));
  }
};

struct PlaceWaitsPass : OrderedPass<impl::PlaceWaitsPassBase<PlaceWaitsPass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-assign-roles"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    placeWaits(cast<tt::FuncOp>(*kernel));
    return success();
  }
};

struct LowerToThreadsPass
    : OrderedPass<impl::LowerToThreadsPassBase<LowerToThreadsPass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-place-waits"; }
  LogicalResult rewrite(FunctionOpInterface kernel) override {
    finding<Listings>().tiles = hopper::print(getOperation());
    if (failed(lowerToThreads(cast<tt::FuncOp>(*kernel))))
      return failure();
    finding<Listings>().threads = hopper::print(getOperation());
    return success();
  }
};

struct TranslatePass : OrderedPass<impl::TranslatePassBase<TranslatePass>> {
  using OrderedPass::OrderedPass;
  StringRef previous() override { return "anytile-hopper-lower-to-threads"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    OrderedPass::getDependentDialects(registry);
    registerTranslations(registry);
  }
  LogicalResult rewrite(FunctionOpInterface) override {
    FailureOr<Ptx> code =
        toPtx(getOperation(), {contract, boundsWaits, libdevice});
    if (failed(code))
      return failure();
    finding<Translation>() = {code->ptx, ".ptx"};
    finding<Ptx>() = std::move(*code);
    return unchanged();
  }
};

} // namespace

void registerPasses() { registerHopperPasses(); }

} // namespace anytile::hopper
