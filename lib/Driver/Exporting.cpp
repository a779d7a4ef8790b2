#include "Driver/Exporting.h"

#include "Driver/Compilation.h"
#include "Target/Cpu/Export/Export.h"

namespace anytile {

llvm::Expected<ExportedObject>
exportObject(Source source, const cpu::Settings &settings, StringRef name) {
  Compilation compilation(source);
  FailureOr<Findings> findings =
      compilation.run("cpu", [&](OpPassManager &passes) {
        buildCpuPipeline(passes, settings);
      });
  if (failed(findings))
    return compilation.takeError();
  tt::FuncOp kernel = findKernel(compilation.getModule());
  auto &code = findings->get<cpu::Code>();
  if (name.empty())
    name = kernel.getSymName();
  if (failed(cpu::addLauncher(code, kernel, name)))
    return compilation.takeError();
  llvm::Expected<std::string> object = code.machine.compile(*code.module);
  if (!object) {
    emitError(kernel.getLoc()) << toString(object.takeError());
    return compilation.takeError();
  }
  ExportedObject exported{.interface = findings->get<Interface>(),
                          .processor = code.machine.name,
                          .object = std::move(*object)};
  for (BlockArgument argument : kernel.getArguments()) {
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    exported.names.push_back(named ? named.getName().str() : "");
  }
  return exported;
}

} // namespace anytile
