#include "Transforms/Dump.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

namespace anytile {
namespace {

/// Leaves out the passes that run inside another, since that replays them.
struct Recorder : PassInstrumentation {
  explicit Recorder(std::shared_ptr<Dump> dump) : dump(std::move(dump)) {}

  void runBeforePass(Pass *pass, Operation *module) override {
    if (depth++ == 0)
      dump->writeInput(*pass, module);
  }
  void runAfterPass(Pass *, Operation *) override { --depth; }

  std::shared_ptr<Dump> dump;
  unsigned depth = 0;
};

} // namespace

/// The start of the first public function's name, fit for the name of a file.
static std::string kernelName(ModuleOp module) {
  constexpr size_t kLongest = 64;
  auto functions = llvm::make_filter_range(
      module.getOps<tt::FuncOp>(),
      [](tt::FuncOp function) { return function.isPublic(); });
  if (functions.empty())
    return "empty";
  std::string name =
      (*functions.begin()).getSymName().take_front(kLongest).str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

FailureOr<std::shared_ptr<Dump>>
Dump::start(StringRef pipeline, ModuleOp module, PassManager &passes) {
  namespace fs = llvm::sys::fs;
  SmallString<128> root(StringRef(std::getenv("ANYTILE_DUMP")));
  if (root.empty())
    return std::shared_ptr<Dump>();
  auto dump = std::make_shared<Dump>();
  std::error_code error = fs::make_absolute(root);
  if (!error)
    error = fs::create_directories(root);
  if (!error)
    error = fs::createUniqueDirectory(
        root + "/" + kernelName(module) + "-" + pipeline, dump->folder);
  if (error)
    return emitError(module.getLoc()) << "ANYTILE_DUMP: cannot write in "
                                      << root.str() << ": " << error.message();
  passes.addInstrumentation(std::make_unique<Recorder>(dump));
  return dump;
}

void Dump::write(const Twine &name, function_ref<void(raw_ostream &)> print) {
  std::string path =
      llvm::formatv("{0}/{1:D2}-{2}", folder, count++, name.str());
  llvm::Error error = llvm::writeToOutput(path, [&](raw_ostream &stream) {
    print(stream);
    return llvm::Error::success();
  });
  if (error)
    problem = toString(std::move(error));
}

static void printWithLocations(Operation *module, raw_ostream &stream) {
  module->print(stream, OpPrintingFlags().enableDebugInfo());
}

void Dump::writeInput(Pass &pass, Operation *module) {
  // This gives `name{options}`.
  std::string text;
  llvm::raw_string_ostream textStream(text);
  pass.printAsTextualPipeline(textStream);
  StringRef options =
      StringRef(text).split('{').second.drop_back(text.ends_with('}') ? 1 : 0);
  StringRef name = pass.getArgument();
  name.consume_front("anytile-");
  write(name + ".mlir", [&](raw_ostream &stream) {
    stream << "// anytile-opt --mlir-print-debuginfo --" << pass.getArgument();
    if (!options.empty())
      stream << "='" << options << "'";
    stream << "\n";
    printWithLocations(module, stream);
  });
}

LogicalResult Dump::finish(ModuleOp module, const Translation &translation) {
  if (translation.text.empty())
    write("result.mlir",
          [&](raw_ostream &stream) { printWithLocations(module, stream); });
  else
    write("result" + translation.suffix,
          [&](raw_ostream &stream) { stream << translation.text; });
  if (!problem.empty())
    return emitError(module.getLoc()) << "ANYTILE_DUMP: " << problem;
  return success();
}

} // namespace anytile
