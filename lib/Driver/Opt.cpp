// `anytile-opt`: MLIR's own driver, with our passes.

#include "Driver/Opt.h"

#include "Driver/Pipelines.h"
#include "Import/Import.h"
#include "Transforms/TilePass.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ToolOutputFile.h"

#include <unistd.h>

namespace anytile {

static LogicalResult refuse(const Twine &message) {
  llvm::errs() << "anytile-opt: error: " << message << "\n";
  return failure();
}

static bool overwrites(StringRef output, StringRef input) {
  namespace fs = llvm::sys::fs;
  fs::file_status read, written;
  std::error_code error =
      input == "-" ? fs::status(STDIN_FILENO, read) : fs::status(input, read);
  return !error && fs::is_regular_file(read) && output != "-" &&
         !fs::status(output, written) && fs::equivalent(read, written);
}

/// What a file with this suffix holds, or nothing if that is not known.
static StringRef formatOf(StringRef suffix) {
  return llvm::StringSwitch<StringRef>(suffix)
      .Cases({".mlir", ".ttir", ".ttgir"}, "MLIR")
      .Cases({".ll", ".llir"}, "LLVM IR")
      .Case(".ptx", "PTX")
      .Cases({".o", ".cubin", ".spv"}, "a binary")
      .Default("");
}

/// The printed module or, if the last pass translates it, that translation.
static FailureOr<Translation> runPasses(StringRef text, StringRef name,
                                        DialectRegistry &registry,
                                        const MlirOptMainConfig &config,
                                        const OptHooks &hooks) {
  // One for each part of a split file. It outlives the part's context, so only
  // text may be read from it.
  std::vector<std::shared_ptr<PipelineRun>> runs;
  MlirOptMainConfig joined = config;
  joined.setPassPipelineSetupFn([&](PassManager &passes) {
    if (failed(config.setupPassPipeline(passes)))
      return failure();
    Step::join(passes, runs.emplace_back(std::make_shared<PipelineRun>()));
    return success();
  });
  Translation printed{"", ".mlir"}, translated;
  llvm::raw_string_ostream stream(printed.text);
  if (failed(MlirOptMain(stream,
                         llvm::MemoryBuffer::getMemBufferCopy(text, name),
                         registry, joined)))
    return failure();
  for (const std::shared_ptr<PipelineRun> &run : runs)
    if (auto &part = run->findings.get<Translation>(); !part.text.empty())
      translated = {translated.text + part.text, part.suffix};
  if (!translated.text.empty())
    return translated;
  if (!config.shouldEmitBytecode() && failed(hooks.respell(printed.text)))
    return failure();
  return printed;
}

/// As `mlir-opt` does it, but for the checks on the text.
static LogicalResult runOnFile(StringRef inputPath, StringRef outputPath,
                               DialectRegistry &registry,
                               const MlirOptMainConfig &config,
                               const OptHooks &hooks) {
  std::string remarks = config.getRemarksOutputFile();
  for (StringRef path :
       {outputPath, config.getReproducerFilename(), StringRef(remarks)})
    if (overwrites(path, inputPath))
      return refuse("the output would overwrite the input, " + path);
  FailureOr<OptHooks::Input> input = hooks.read(inputPath);
  if (failed(input))
    return failure();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  FailureOr<StringRef> text = admitText(context, input->text, input->name);
  if (failed(text))
    return failure();

  // The output is opened last, so that a failure leaves what was there.
  FailureOr<Translation> result =
      runPasses(*text, input->name, registry, config, hooks);
  if (failed(result))
    return failure();
  StringRef named = formatOf(llvm::sys::path::extension(outputPath)),
            made = formatOf(result->suffix);
  if (!named.empty() && named != made)
    return refuse("the output is " + made + ", but " + outputPath +
                  " is named as " + named);
  std::string error;
  std::unique_ptr<llvm::ToolOutputFile> output =
      openOutputFile(outputPath, &error);
  if (!output)
    return refuse(error);
  output->os() << result->text;
  output->keep();
  return success();
}

int runOpt(int argc, char **argv, const OptHooks &hooks) {
  DialectRegistry registry;
  registerPassesAndPipelines(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "anytile's passes on Triton IR\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  int status =
      asMainReturnCode(config.shouldShowDialects() || config.shouldListPasses()
                           ? MlirOptMain(argc, argv, input, output, registry)
                           : runOnFile(input, output, registry, config, hooks));
  llvm::outs().flush();
  return status;
}

} // namespace anytile
