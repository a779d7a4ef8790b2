#include "Target/Cpu/Cpu.h"

#include "Target/Cpu/Emitter.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Verifier.h"

namespace anytile::cpu {

static bool hasMasks(ModuleOp module) {
  auto visit = [](arith::CmpIOp op) {
    return isTile(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(visit).wasInterrupted();
}

Trimmed dropPadding(tt::FuncOp kernel, const ByArgument &values) {
  auto module = kernel->getParentOfType<ModuleOp>();
  if (!hasMasks(module))
    return {};
  if (!values.empty()) {
    assumeValues(kernel, values);
    simplify(module);
  }
  separateEqualTails(module);
  removeRedundancy(module);
  return trim(module, {});
}

FailureOr<Output> compile(tt::FuncOp kernel, const Settings &settings) {
  auto report = [&](llvm::Error error) {
    return emitError(kernel.getLoc()) << toString(std::move(error));
  };
  llvm::Expected<Machine> machine =
      settings.arch.empty() ? Machine::host() : Machine::named(settings.arch);
  if (!machine)
    return report(machine.takeError());
  auto source = kernel->getParentOfType<ModuleOp>();
  Output output;
  dropPadding(kernel, settings.values);
  if (hasMasks(source))
    output.bounds = findBounds(source, {});
  removeRedundancy(source);
  source.walk([&](tt::DotOp dot) {
    if (!takesPairs(dot, *machine))
      widenDot(dot);
  });
  lowerAccesses(source);
  simplify(source);
  if (failed(verify(source)))
    return failure();

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module(kernel.getSymName(), context);
  CodeBuilder b(module, *machine);
  if (failed(Emitter(b, kernel, settings.contract).run()))
    return failure();
  llvm::raw_string_ostream(output.llvmText) << module;
  llvm::Expected<std::string> object = machine->compile(module);
  if (!object)
    return report(object.takeError());
  output.object = std::move(*object);
  return output;
}

} // namespace anytile::cpu
