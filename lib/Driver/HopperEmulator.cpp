#include "Driver/HopperEmulator.h"

#include "Dialect/Sm90/Sm90.h"
#include "Emulator/Hopper/Emulator.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"

namespace anytile {
namespace {

/// Keeps the thread code alive beside its emulator.
struct EmulatedThreads : Executable {
  size_t argumentCount() const override { return emulator->argumentCount(); }
  std::string run(const Launch &launch) const override {
    return emulator->run(launch);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Executable> emulator;
};

Interface interfaceOfThreads(LLVM::LLVMFuncOp kernel) {
  Interface interface{kernel.getSymName().str()};
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    llvm::raw_string_ostream name(interface.arguments.emplace_back());
    if (auto pointee =
            kernel.getArgAttrOfType<TypeAttr>(number, sm90::kPointee))
      name << "*" << pointee.getValue();
    else if (isa<LLVM::LLVMPointerType>(type))
      name << "i64";
    else
      name << type;
  }
  return interface;
}

} // namespace

llvm::Expected<ReferenceKernel> emulateHopper(Source threadCode,
                                              uint64_t seed) {
  auto kernel = std::make_unique<EmulatedThreads>();
  MLIRContext &context = kernel->context;
  context.loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                      ub::UBDialect, LLVM::LLVMDialect, tt::TritonDialect,
                      sm90::Sm90Dialect>();
  context.printOpOnDiagnostic(false);
  std::string error;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (error.empty())
      error = describeLocation(diagnostic.getLocation()) +
              ": error: " + diagnostic.str();
  });
  // The lexer needs a terminating zero, which a string has.
  kernel->module = parseSourceString<ModuleOp>(threadCode.text.str(), &context,
                                               threadCode.name);
  if (kernel->module)
    kernel->emulator = emulator::makeHopperEmulator(*kernel->module, seed);
  if (!kernel->emulator)
    return llvm::createStringError(error);
  Interface interface =
      interfaceOfThreads(*kernel->module->getOps<LLVM::LLVMFuncOp>().begin());
  return ReferenceKernel{std::move(interface), std::move(kernel)};
}

} // namespace anytile
