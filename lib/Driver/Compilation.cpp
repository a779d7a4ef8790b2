#include "Driver/Compilation.h"

#include "Import/Import.h"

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

FailureOr<Findings> Compilation::run(StringRef name, BuildPipeline build) {
  if (!module)
    return failure();
  return runPipeline(name, *module, build);
}

llvm::Error Compilation::takeError() {
  assert(!errors.empty() && "whatever fails reports why");
  return llvm::createStringError(errors);
}

} // namespace anytile
