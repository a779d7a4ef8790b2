// The entries of the Xe target.

#include "Driver/Compilation.h"
#include "Emulator/Xe/Emulator.h"
#include "Import/Import.h"
#include "Target/Xe/Passes.h"
#include "Target/Xe/Surface.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace anytile {

llvm::Expected<ReferenceKernel> emulate(Source source,
                                        const XeSettings &settings) {
  auto kernel = std::make_unique<Interpreted>(source);
  Compilation &compilation = kernel->compilation;
  FailureOr<Findings> findings = compilation.run(
      "xe", [&](OpPassManager &passes) { buildXePipeline(passes, settings); });
  if (succeeded(findings))
    kernel->interpreter =
        makeEmulator(compilation.getModule(), settings.options.wideTranspose);
  if (!kernel->interpreter)
    return compilation.takeError();
  return ReferenceKernel{findings->get<Interface>(), std::move(kernel)};
}

llvm::Expected<XeKernel> compileForXe(Source source,
                                      const XeSettings &settings) {
  Compilation compilation(source);
  FailureOr<Findings> findings =
      compilation.run("xe", [&](OpPassManager &passes) {
        buildXePipeline(passes, settings);
        passes.addPass(xe::createTranslatePass({settings.options.contract}));
      });
  if (failed(findings))
    return compilation.takeError();
  XeKernel kernel{"", std::move(findings->get<xe::Binary>()),
                  findings->get<Interface>(),
                  findings->get<xe::Outcomes>().assertions};
  llvm::raw_string_ostream(kernel.workItemText) << compilation.getModule();
  return kernel;
}

static llvm::json::Object toJson(const LinearLayout &layout) {
  llvm::json::Object bases;
  for (const LinearLayout::Input &input : layout.getInputs()) {
    llvm::json::Array all;
    for (const LinearLayout::Point &basis : input.bases)
      all.push_back(llvm::json::Array(Shape(basis.begin(), basis.end())));
    bases[input.name] = std::move(all);
  }
  return llvm::json::Object{{"text", layout.str()},
                            {"bases", std::move(bases)}};
}

llvm::Expected<std::string> describeLayout(Source source, bool isColumnMajor,
                                           bool isStore, bool wideTranspose) {
  Compilation compilation(source, /*admit=*/false);
  ModuleOp module = compilation.getModule();
  if (!module)
    return compilation.takeError();
  auto fail = [&](const Twine &message) {
    emitError(module.getLoc()) << message;
    return compilation.takeError();
  };
  auto stated = module->getAttrOfType<TypeAttr>("tile.type");
  auto type = stated ? dyn_cast<RankedTensorType>(stated.getValue()) : nullptr;
  if (!type || !type.getEncoding() || !type.hasStaticShape() ||
      countElements(type.getShape()) > kMaxElements)
    return fail(
        "expected a tile with a layout, such as tensor<16x32xf16, #mma>");
  llvm::Expected<LinearLayout> layout =
      layoutOf(type.getEncoding(), type.getShape());
  if (!layout)
    return fail(toString(layout.takeError()));
  llvm::json::Object root{{"shape", llvm::json::Array(type.getShape())},
                          {"layout", toJson(*layout)}};

  // The planner wants the last two axes called y and x, or x and y.
  LinearLayout::Outputs outputs = layout->getOutputs();
  if (outputs.size() >= 2 && bitsOf(type) >= 8) {
    outputs.end()[isColumnMajor ? -1 : -2].name = "y";
    outputs.end()[isColumnMajor ? -2 : -1].name = "x";
    auto operand =
        cast<DictionaryAttr>(type.getEncoding()).getAs<IntegerAttr>("opIdx");
    if (auto plan = xe::planBlocks({layout->getInputs(), outputs},
                                   {bitsOf(type), isStore,
                                    operand && operand.getValue() == 1,
                                    wideTranspose})) {
      root["message"] = plan->message.str();
      root["blocks"] = toJson({plan->layout.getInputs(), layout->getOutputs()});
    }
  }
  return llvm::formatv("{0}", llvm::json::Value(std::move(root))).str();
}

} // namespace anytile
