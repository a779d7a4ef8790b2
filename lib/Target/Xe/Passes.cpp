#include "Target/Xe/Passes.h"

#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Layouts.h"
#include "Transforms/Interface.h"
#include "Transforms/TilePass.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"

namespace anytile::xe {

#define GEN_PASS_DEF_PREPAREDOTSPASS
#define GEN_PASS_DEF_DISTRIBUTEPASS
#define GEN_PASS_DEF_LOWERTOTHREADSPASS
#define GEN_PASS_DEF_TRANSLATEPASS
#define GEN_PASS_REGISTRATION
#include "Target/Xe/Passes.h.inc"

void registerDialects(DialectRegistry &registry) {
  registry.insert<LLVM::LLVMDialect, xevm::XeVMDialect>();
}

/// Reports what the passes before the pass of this name would have removed.
static LogicalResult checkTiles(ModuleOp module, StringRef pass) {
  auto isOdd = [](Type type) {
    return !llvm::all_of(shapeOf(type), llvm::isPowerOf2_64);
  };
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (isa_and_nonnull<tile::TileDialect>(op->getDialect()) ||
        llvm::any_of(op->getResultTypes(), isOdd))
      return emitError(op->getLoc()) << "--" << pass
                                     << " needs powers of two and no slices: "
                                        "run --anytile-legalize-shapes first";
    if (auto dot = dyn_cast<tt::DotOp>(op); dot && !isPrepared(dot))
      return emitError(op->getLoc())
             << "--" << pass
             << " cannot take this dot: run --anytile-xe-prepare-dots first";
    return success();
  });
  return failure(walk.wasInterrupted() || failed(interfaceOf(module)));
}

/// For example, "items [1, 2, 0], registers 4": bits 0 and 1 of a work-item's
/// number are those of the row-major index, and items that differ in bit 2 hold
/// copies.
static std::string describe(const Layouts &layouts, Value tile) {
  auto found = layouts.tiles.find(tile);
  if (found == layouts.tiles.end())
    return "recomputed";
  const auto &[elements, threads] = found->second;
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << "items [";
  llvm::interleaveComma(threads, stream);
  stream << "], registers " << found->second.registers();
  return text;
}

static LogicalResult checkWorkItemCode(ModuleOp module) {
  auto isKernel = [](LLVM::LLVMFuncOp function) {
    return !function.isExternal();
  };
  auto isKnown = [&](Operation *op) {
    if (isa<tt::ExternOp>(op) || isa<math::MathDialect>(op->getDialect()))
      return !builtinFor(op).empty();
    if (isa<LLVM::AllocaOp>(op))
      return false;
    return op == module ||
           isa<LLVM::LLVMDialect, xevm::XeVMDialect, arith::ArithDialect,
               scf::SCFDialect, ub::UBDialect>(op->getDialect());
  };
  Operation *stranger =
      llvm::count_if(module.getOps<LLVM::LLVMFuncOp>(), isKernel) == 1
          ? nullptr
          : module.getOperation();
  module.walk([&](Operation *op) {
    if (!stranger &&
        (!op->getDialect() || !isKnown(op) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
      stranger = op;
  });
  if (stranger)
    return emitError(stranger->getLoc())
           << "--anytile-xe-translate takes the code of one work-item: run "
              "--anytile-xe-lower-to-threads first";
  return success();
}

namespace {

struct PrepareDotsPass : TilePass<impl::PrepareDotsPassBase<PrepareDotsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    if (!contains<tt::DotOp>(module))
      return unchanged();
    module.walk(
        [&](tt::DotOp op) { prepareDot(op, {.dpas = dpas, .tf32 = tf32}); });
    return success();
  }
};

struct DistributePass : TilePass<impl::DistributePassBase<DistributePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult checkInput(ModuleOp module) override {
    return checkTiles(module, getArgument());
  }
  LogicalResult transform(ModuleOp module) override {
    tt::FuncOp kernel = findKernel(module);
    AddressAnalysis analysis(kernel);
    FailureOr<Geometry> geometry =
        chooseGeometry(kernel, warps, Features().maxItems);
    if (failed(geometry))
      return failure();
    FailureOr<Layouts> layouts = chooseLayouts(kernel, analysis, *geometry);
    if (failed(layouts))
      return failure();
    Builder b(module);
    kernel->setAttr("xe.work_group",
                    b.getStringAttr(Twine(geometry->warps) + " sub-groups of " +
                                    Twine(geometry->lanes)));
    kernel.walk([&](Operation *op) {
      SmallVector<Attribute> words;
      for (Value result : op->getResults())
        if (isTile(result))
          words.push_back(b.getStringAttr(describe(*layouts, result)));
      if (!words.empty())
        op->setAttr("xe.distribution", b.getArrayAttr(words));
    });
    return success();
  }
};

struct LowerToThreadsPass
    : TilePass<impl::LowerToThreadsPassBase<LowerToThreadsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  void getDependentDialects(DialectRegistry &registry) const override {
    TilePass::getDependentDialects(registry);
    registerDialects(registry);
  }
  LogicalResult checkInput(ModuleOp module) override {
    return checkTiles(module, getArgument());
  }
  LogicalResult transform(ModuleOp module) override {
    Features features{.blockIo = blockIo,
                      .doubles = doubles,
                      .floatAtomics = floatAtomics,
                      .maxItems = maxItems};
    FailureOr<Output> output =
        lower(findKernel(module), {.warps = warps,
                                   .wideTranspose = wideTranspose,
                                   .recordsFailures = recordFailures,
                                   .features = features});
    if (failed(output))
      return failure();
    finding<Outcomes>() = {std::move(output->accesses),
                           std::move(output->assertions)};
    module.getBodyRegion().takeBody(output->module->getBodyRegion());
    module->setAttrs(output->module.get()->getAttrDictionary());
    module->setLoc(output->module->getLoc());
    return success();
  }
};

struct TranslatePass : TilePass<impl::TranslatePassBase<TranslatePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Lowered}; }
  void getDependentDialects(DialectRegistry &registry) const override {
    TilePass::getDependentDialects(registry);
    registerDialects(registry);
  }
  LogicalResult checkInput(ModuleOp module) override {
    return checkWorkItemCode(module);
  }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Binary> binary =
        toSpirv(OwningOpRef<ModuleOp>(module.clone()).get(), contract);
    if (failed(binary))
      return failure();
    finding<Translation>() = {binary->llvmText, ".ll"};
    finding<Binary>() = std::move(*binary);
    return unchanged();
  }
};

} // namespace

void addLowering(OpPassManager &passes, const Options &options) {
  const Features &has = options.features;
  passes.addPass(createPrepareDotsPass({has.dpas, has.tf32}));
  passes.addPass(
      createLowerToThreadsPass({.warps = options.warps,
                                .wideTranspose = options.wideTranspose,
                                .recordFailures = options.recordsFailures,
                                .blockIo = has.blockIo,
                                .doubles = has.doubles,
                                .floatAtomics = has.floatAtomics,
                                .maxItems = has.maxItems}));
}

void registerPasses() { registerXePasses(); }

} // namespace anytile::xe
