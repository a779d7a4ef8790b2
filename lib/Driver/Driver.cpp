#include "Driver/Compilation.h"
#include "Import/Import.h"
#include "Reference/Reference.h"
#include "Target/Linalg/Linalg.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile {

FailureOr<Interface> interfaceOf(ModuleOp module) {
  tt::FuncOp kernel = findKernel(module);
  if (!kernel)
    return failure();
  Interface interface{kernel.getSymName().str()};
  for (BlockArgument argument : kernel.getArguments()) {
    if (isTile(argument))
      return emitError(argument.getLoc())
             << "a kernel takes scalars and pointers, not "
             << argument.getType();
    auto pointer = dyn_cast<tt::PointerType>(argument.getType());
    llvm::raw_string_ostream(
        interface.arguments.emplace_back(pointer ? "*" : ""))
        << (pointer ? pointer.getPointee() : argument.getType());
  }
  return interface;
}

llvm::Expected<CpuKernel> compileForCpu(Source source,
                                        const cpu::Settings &settings) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module || failed(expandForHost(module)))
    return compilation.takeError();
  FailureOr<Interface> interface = interfaceOf(module);
  if (succeeded(interface) && settings.isChecked)
    insertChecks(findKernel(module));
  if (failed(interface) || failed(prepareForAnalysis(module)))
    return compilation.takeError();
  FailureOr<cpu::Output> output = cpu::compile(findKernel(module), settings);
  if (failed(output))
    return compilation.takeError();
  return CpuKernel{std::move(*interface), std::move(*output)};
}

llvm::Expected<Export> exportToLinalg(Source source) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module || failed(prepareForAnalysis(module)))
    return compilation.takeError();
  Export result;
  if (auto functions = module.getOps<tt::FuncOp>(); !functions.empty())
    result.name = (*functions.begin()).getSymName();
  if (failed(upstream::exportModule(module)))
    return compilation.takeError();
  llvm::raw_string_ostream(result.text) << module << "\n";
  return result;
}

llvm::Expected<ReferenceKernel>
interpret(Source source, std::optional<legalize::Policy> policy) {
  auto kernel = std::make_unique<Interpreted>(source);
  ModuleOp module = kernel->compilation.getModule();
  bool isReady = module &&
                 (!policy || succeeded(legalize::legalizeShapes(
                                 module, {*policy, /*poisonPadding=*/true}))) &&
                 succeeded(expandForHost(module));
  if (!isReady)
    return kernel->compilation.takeError();
  FailureOr<Interface> interface = interfaceOf(module);
  if (succeeded(interface))
    kernel->interpreter = makeInterpreter(module);
  if (!kernel->interpreter)
    return kernel->compilation.takeError();
  return ReferenceKernel{std::move(*interface), std::move(kernel)};
}

} // namespace anytile
