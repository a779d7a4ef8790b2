#include "Driver/Compilation.h"

#include "Import/Import.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile {

Compilation::Compilation(Source source, bool admit) {
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [this, name = source.name.str()](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
            !errors.empty())
          return;
        auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
        bool isPlaced = place && place.getLine() > 0;
        errors = (isPlaced ? describeLocation(diagnostic.getLocation())
                           : name + ":1:1") +
                 ": error: " + diagnostic.str();
      });
  module =
      (admit ? importModule : parseModule)(context, source.text, source.name);
}

llvm::Error Compilation::takeError() { return llvm::createStringError(errors); }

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
  rebuildIndices(module);
  simplify(module);
  carryScalars(module);
  simplify(module);
  return verify(module);
}

} // namespace anytile
