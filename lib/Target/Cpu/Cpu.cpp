#include "Target/Cpu/Cpu.h"

#include "Target/Cpu/Emitter.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile::cpu {

/// Takes off what padding it can, and returns the arguments whose values might
/// take off more.
static ByArgument dropPadding(tt::FuncOp kernel, const ByArgument &values) {
  auto module = kernel->getParentOfType<ModuleOp>();
  if (!module
           .walk([](arith::CmpIOp op) {
             return isTile(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
           })
           .wasInterrupted())
    return {};
  if (!values.empty()) {
    assumeValues(kernel, values);
    simplify(module);
  }
  separateEqualTails(module);
  removeRedundancy(module);
  trim(module, {});
  ByArgument bounds = findBounds(module, {});
  removeRedundancy(module);
  return bounds;
}

FailureOr<Output> compile(tt::FuncOp kernel, bool contract,
                          const ByArgument &values) {
  auto report = [&](llvm::Error error) {
    return emitError(kernel.getLoc()) << toString(std::move(error));
  };
  llvm::Expected<Machine> machine = Machine::host();
  if (!machine)
    return report(machine.takeError());
  auto source = kernel->getParentOfType<ModuleOp>();
  Output output;
  output.bounds = dropPadding(kernel, values);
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
  llvm::raw_string_ostream(output.llvmText) << module;
  llvm::Expected<std::string> object = machine->compile(module);
  if (!object)
    return report(object.takeError());
  output.object = std::move(*object);
  return output;
}

} // namespace anytile::cpu
