#include "Driver/Compilation.h"
#include "Reference/Reference.h"
#include "Target/Cpu/Export/Export.h"
#include "Transforms/Trim/Passes.h"

namespace anytile {

llvm::Expected<CpuKernel> compileForCpu(Source source,
                                        const cpu::Settings &settings) {
  Compilation compilation(source);
  FailureOr<Findings> findings =
      compilation.run("cpu", [&](OpPassManager &passes) {
        buildCpuPipeline(passes, settings);
      });
  if (failed(findings))
    return compilation.takeError();
  auto &code = findings->get<cpu::Code>();
  cpu::nameSymbols(*code.module, findings->get<Interface>().name);
  llvm::Expected<std::string> object = code.machine.compile(*code.module);
  if (!object) {
    emitError(findKernel(compilation.getModule()).getLoc())
        << toString(object.takeError());
    return compilation.takeError();
  }
  return CpuKernel{findings->get<Interface>(),
                   {std::move(*object),
                    std::move(findings->get<Translation>().text),
                    findings->get<FoundBounds>().longest,
                    findings->get<FoundBounds>().fewRows}};
}

llvm::Expected<Export> exportToLinalg(Source source) {
  Compilation compilation(source);
  if (failed(compilation.run("linalg", buildLinalgPipeline)))
    return compilation.takeError();
  ModuleOp module = compilation.getModule();
  Export result;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (result.name.empty() && function.isPublic())
      result.name = function.getName();
  llvm::raw_string_ostream(result.text) << module << "\n";
  return result;
}

llvm::Expected<ReferenceKernel>
interpret(Source source, std::optional<legalize::Policy> policy) {
  auto kernel = std::make_unique<Interpreted>(source);
  Compilation &compilation = kernel->compilation;
  FailureOr<Findings> findings =
      compilation.run("reference", [&](OpPassManager &passes) {
        buildReferencePipeline(passes, policy);
      });
  if (succeeded(findings))
    kernel->interpreter = makeInterpreter(compilation.getModule());
  if (!kernel->interpreter)
    return compilation.takeError();
  return ReferenceKernel{findings->get<Interface>(), std::move(kernel)};
}

} // namespace anytile
