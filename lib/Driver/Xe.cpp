// The pipelines of the Xe target.

#include "Driver/Compilation.h"
#include "Emulator/Emulator.h"
#include "Import/Import.h"
#include "Target/Xe/Surface.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace anytile {

FailureOr<xe::Output> lowerForXe(ModuleOp module, const XeSettings &settings) {
  if (!module ||
      failed(legalize::legalizeShapes(
          module,
          {settings.policy, /*poisonPadding=*/false, /*forTriton=*/false})) ||
      failed(prepareForAnalysis(module)) || failed(interfaceOf(module)))
    return failure();
  return xe::lower(findKernel(module), settings.options);
}

namespace {

/// Keeps the work-item code alive beside its emulator.
struct Emulated : Interpreted {
  using Interpreted::Interpreted;
  OwningOpRef<ModuleOp> code;
};

} // namespace

llvm::Expected<ReferenceKernel> emulate(Source source,
                                        const XeSettings &settings) {
  auto kernel = std::make_unique<Emulated>(source);
  ModuleOp module = kernel->compilation.getModule();
  FailureOr<xe::Output> output = lowerForXe(module, settings);
  if (succeeded(output)) {
    kernel->code = std::move(output->module);
    kernel->interpreter =
        makeEmulator(*kernel->code, settings.options.wideTranspose);
  }
  if (!kernel->interpreter)
    return kernel->compilation.takeError();
  return ReferenceKernel{*interfaceOf(module), std::move(kernel)};
}

llvm::Expected<XeKernel> compileForXe(Source source,
                                      const XeSettings &settings) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  FailureOr<xe::Output> output = lowerForXe(module, settings);
  if (failed(output))
    return compilation.takeError();
  XeKernel kernel;
  llvm::raw_string_ostream(kernel.workItemText) << *output->module;
  FailureOr<xe::Binary> binary = xe::toSpirv(*output->module);
  if (failed(binary))
    return compilation.takeError();
  kernel.binary = std::move(*binary);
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
      countLanes(type.getShape()) > kMaxLanes)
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
