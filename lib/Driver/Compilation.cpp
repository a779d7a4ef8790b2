#include "Driver/Compilation.h"

#include "Import/Import.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile {

Compilation::Compilation(Source source) {
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this, name = source.name.str()](
                                              Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
        !errors.empty())
      return;
    bool isPlaced =
        diagnostic.getLocation()->findInstanceOf<FileLineColLoc>() != nullptr;
    errors = (isPlaced ? describeLocation(diagnostic.getLocation())
                       : name + ":1:1") +
             ": error: " + diagnostic.str();
  });
  module = importModule(context, source.text, source.name);
}

llvm::Error Compilation::takeError() {
  return llvm::createStringError(std::move(errors));
}

LogicalResult expandForHost(ModuleOp module) {
  if (failed(inlineCalls(module, /*keepNoinline=*/false)) ||
      failed(expandHandles(module, /*descriptors=*/true)))
    return failure();
  module.walk(expandScaledDot);
  return verify(module);
}

LogicalResult prepareForAnalysis(ModuleOp module) {
  if (failed(expandForHost(module)))
    return failure();
  simplify(module);
  carryScalars(module);
  simplify(module);
  return verify(module);
}

} // namespace anytile
