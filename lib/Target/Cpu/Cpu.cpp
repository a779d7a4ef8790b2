#include "Target/Cpu/Cpu.h"

#include "Target/Cpu/Emitter.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile::cpu {

FailureOr<Output> compile(tt::FuncOp kernel, bool contract) {
  auto report = [&](llvm::Error error) {
    return emitError(kernel.getLoc()) << toString(std::move(error));
  };
  llvm::Expected<Machine> machine = Machine::host();
  if (!machine)
    return report(machine.takeError());
  auto source = kernel->getParentOfType<ModuleOp>();
  source.walk(widenDot);
  lowerAccesses(source);
  simplify(source);
  if (failed(verify(source)))
    return failure();

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module(kernel.getSymName(), context);
  CodeBuilder b(module, *machine);
  if (failed(Emitter(b, kernel, contract).run()))
    return failure();
  Output output;
  llvm::raw_string_ostream(output.llvmText) << module;
  llvm::Expected<std::string> object = machine->compile(module);
  if (!object)
    return report(object.takeError());
  output.object = std::move(*object);
  return output;
}

} // namespace anytile::cpu
