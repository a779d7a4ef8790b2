// `anytile-opt`: the compiler's steps as passes for MLIR's own driver.

#include "Driver/Compilation.h"
#include "Import/Import.h"
#include "Target/Linalg/Linalg.h"
#include "Transforms/Passes.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

namespace anytile {
namespace {

/// A pass that admits its module first, since `anytile-opt` parses any IR.
template <typename Self>
struct AdmittingPass : PassWrapper<Self, OperationPass<ModuleOp>> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<tile::TileDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = this->getOperation();
    if (failed(admitModule(module)) ||
        failed(static_cast<Self *>(this)->transform(module)))
      this->signalPassFailure();
  }
};

struct LegalizeShapes : AdmittingPass<LegalizeShapes> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LegalizeShapes)

  LegalizeShapes() = default;
  LegalizeShapes(const LegalizeShapes &other) : AdmittingPass(other) {}

  StringRef getArgument() const override { return "anytile-legalize-shapes"; }
  StringRef getDescription() const override {
    return "Split or pad every axis into powers of two";
  }
  LogicalResult transform(ModuleOp module) {
    return legalize::legalizeShapes(module, {policy, poisonPadding});
  }

  Option<legalize::Policy> policy{
      *this, "policy", llvm::cl::desc("What to do with an odd axis"),
      llvm::cl::init(legalize::Policy::Auto),
      llvm::cl::values(
          clEnumValN(legalize::Policy::Auto, "auto",
                     "Split where a dot gains by it, else pad"),
          clEnumValN(legalize::Policy::Pad, "pad", "One piece"),
          clEnumValN(legalize::Policy::Split, "split", "Up to three pieces"))};
  Option<bool> poisonPadding{
      *this, "poison-padding",
      llvm::cl::desc("Mark junk lanes with ub.poison, for testing")};
};

struct LowerAccesses : AdmittingPass<LowerAccesses> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerAccesses)

  StringRef getArgument() const override { return "anytile-lower-accesses"; }
  StringRef getDescription() const override {
    return "Turn loads and stores that have contiguous runs into tile ops";
  }

  static LogicalResult transform(ModuleOp module) {
    if (failed(prepareForAnalysis(module)))
      return failure();
    lowerAccesses(module);
    simplify(module);
    return success();
  }
};

struct ExportLinalg : AdmittingPass<ExportLinalg> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExportLinalg)

  StringRef getArgument() const override { return "anytile-export-linalg"; }
  StringRef getDescription() const override {
    return "Rewrite Triton IR as linalg on tensors and memref copies";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    AdmittingPass::getDependentDialects(registry);
    upstream::registerDialects(registry);
  }

  static LogicalResult transform(ModuleOp module) {
    return success(succeeded(prepareForAnalysis(module)) &&
                   succeeded(upstream::exportModule(module)));
  }
};

} // namespace

/// As `mlir-opt` does it, but for the checks on the text.
static LogicalResult runOnFile(StringRef input, StringRef output,
                               DialectRegistry &registry,
                               const MlirOptMainConfig &config,
                               Respell respell) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(input, &error);
  if (file) {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    FailureOr<StringRef> text =
        admitText(context, file->getBuffer(), file->getBufferIdentifier());
    if (failed(text))
      return failure();
    file = llvm::MemoryBuffer::getMemBufferCopy(*text,
                                                file->getBufferIdentifier());
  }
  // The output is opened last, so that a failure leaves what was there.
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  if (file && (failed(MlirOptMain(stream, std::move(file), registry, config)) ||
               (!config.shouldEmitBytecode() && failed(respell(printed)))))
    return failure();
  std::unique_ptr<llvm::ToolOutputFile> result =
      error.empty() ? openOutputFile(output, &error) : nullptr;
  if (!result) {
    llvm::errs() << error << "\n";
    return failure();
  }
  result->os() << printed;
  result->keep();
  return success();
}

int runOpt(int argc, char **argv, Respell respell) {
  PassRegistration<LegalizeShapes>();
  PassRegistration<LowerAccesses>();
  PassRegistration<ExportLinalg>();
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  registerStripDebugInfoPass();
  DialectRegistry registry;
  registerInputDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "anytile's passes on Triton IR\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  int status = asMainReturnCode(
      config.shouldShowDialects() || config.shouldListPasses()
          ? MlirOptMain(argc, argv, input, output, registry)
          : runOnFile(input, output, registry, config, respell));
  llvm::outs().flush();
  return status;
}

} // namespace anytile
