#include "Target/Cpu/Passes.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Cpu/Emitter.h"
#include "Target/Cpu/NextRows.h"
#include "Target/Cpu/RepeatedLoads.h"
#include "Transforms/Interface.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::cpu {

#define GEN_PASS_DEF_WIDENDOTSPASS
#define GEN_PASS_DEF_SHORTENLOADSPASS
#define GEN_PASS_DEF_PREFETCHROWSPASS
#define GEN_PASS_DEF_PLANPASS
#define GEN_PASS_DEF_EMITPASS
#define GEN_PASS_REGISTRATION
#include "Target/Cpu/Passes.h.inc"

static FailureOr<Machine> findMachine(StringRef name, ModuleOp module) {
  llvm::Expected<Device> device =
      name == kHostCpu ? Device::host() : Device::cpu(name);
  if (!device)
    return emitError(module.getLoc()) << toString(device.takeError());
  return Machine{std::move(*device)};
}

static std::string describe(const Plan &plan, Value tile) {
  auto place = plan.offsets.find(tile);
  if (place == plan.offsets.end())
    return "recomputed";
  std::string text = "buffer at " + std::to_string(place->second);
  if (plan.borrowed.contains(tile))
    text += ", borrowed";
  if (const auto *dot = plan.dots.find(tile.getDefiningOp());
      dot != plan.dots.end())
    text += ", by " + dot->second.plan.describe();
  if (plan.streamed.contains(tile))
    text += ", streamed";
  return text;
}

static LogicalResult checkKernel(ModuleOp module, StringRef device,
                                 StringRef pass) {
  FailureOr<Machine> machine = findMachine(device, module);
  if (failed(machine) || failed(interfaceOf(module)))
    return failure();
  WalkResult walk = module.walk([&](tt::DotOp dot) -> WalkResult {
    if (chooseMicroKernel(dot, *machine))
      return success();
    return emitError(dot.getLoc())
           << "--" << pass
           << " cannot take this dot: run --anytile-cpu-widen-dots first";
  });
  return failure(walk.wasInterrupted());
}

/// Bytes that become a 16-bit float and then an f32 can become an f32 at once.
/// That holds for 8-bit floats too.
static void skipNarrowFloat(arith::ExtFOp widening) {
  Operation *first = widening.getIn().getDefiningOp();
  if (!isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp, tt::FpToFpOp>(first) ||
      bitsOf(first->getOperand(0).getType()) > 8 ||
      bitsOf(widening.getIn().getType()) < 16)
    return;
  widening->replaceAllUsesWith(TileBuilder(widening).recreate(
      first, first->getOperands(), widening.getType()));
  widening.erase();
}

namespace {

struct WidenDotsPass : TilePass<impl::WidenDotsPassBase<WidenDotsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::DotOp>(module))
      return unchanged();
    FailureOr<Machine> machine = findMachine(device, module);
    if (failed(machine))
      return failure();
    module.walk([&](tt::DotOp dot) {
      if (!chooseMicroKernel(dot, *machine))
        widenDot(dot);
    });
    module.walk(skipNarrowFloat);
    return success();
  }
};

struct ShortenLoadsPass
    : TilePass<impl::ShortenLoadsPassBase<ShortenLoadsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<arith::DivSIOp>(module) && !contains<arith::ShRSIOp>(module))
      return unchanged();
    if (shortenRepeatedLoads(module))
      simplify(module);
    removeDeadOps(module);
    return success();
  }
};

struct PrefetchRowsPass
    : TilePass<impl::PrefetchRowsPassBase<PrefetchRowsPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {Stage::Expanded, /*takesTileAccesses=*/true};
  }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<scf::ForOp>(module))
      return unchanged();
    prefetchNextRows(module);
    removeDeadOps(module);
    return success();
  }
};

struct PlanPass : TilePass<impl::PlanPassBase<PlanPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {Stage::Expanded, /*takesTileAccesses=*/true};
  }
  LogicalResult checkInput(ModuleOp module) override {
    return checkKernel(module, device, getArgument());
  }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Machine> machine = findMachine(device, module);
    if (failed(machine))
      return failure();
    tt::FuncOp kernel = findKernel(module);
    Plan plan(kernel, *machine);
    Builder b(module);
    kernel->setAttr("cpu.arena_bytes", b.getI64IntegerAttr(plan.arenaBytes));
    kernel.walk([&](Operation *op) {
      SmallVector<Attribute> places;
      for (Value result : op->getResults())
        if (isTile(result))
          places.push_back(b.getStringAttr(describe(plan, result)));
      if (!places.empty())
        op->setAttr("cpu.plan", b.getArrayAttr(places));
    });
    return success();
  }
};

struct EmitPass : TilePass<impl::EmitPassBase<EmitPass>> {
  using TilePass::TilePass;
  Needs needs() override {
    return {Stage::Expanded, /*takesTileAccesses=*/true};
  }
  LogicalResult checkInput(ModuleOp module) override {
    return checkKernel(module, device, getArgument());
  }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Machine> machine = findMachine(device, module);
    if (failed(machine))
      return failure();
    tt::FuncOp kernel = findKernel(module);
    Code &code = finding<Code>();
    code.machine = *machine;
    code.context.setDiscardValueNames(true);
    code.module =
        std::make_unique<llvm::Module>(kernel.getSymName(), code.context);
    CodeBuilder b(*code.module, code.machine);
    if (failed(Emitter(b, kernel, contract, strict).run()))
      return failure();
    Translation &translation = finding<Translation>() = {"", ".ll"};
    llvm::raw_string_ostream(translation.text) << *code.module;
    return unchanged();
  }
};

} // namespace

void registerPasses() { registerCpuPasses(); }

} // namespace anytile::cpu
