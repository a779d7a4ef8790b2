#include "Target/Cpu/Machine.h"

#include "Checking/Calls.h"
#include "Runtime/Libdevice.h"
#include "Runtime/Print.h"
#include "Runtime/Turns.h"
#include "Target/Cpu/PerfMap.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar.h"

#include <pthread.h>

namespace anytile::cpu {

using namespace llvm;

static orc::JITTargetMachineBuilder describe(const Machine &machine) {
  [[maybe_unused]] static const bool initialised = [] {
    for (auto *initialise :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target,
          LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter,
          LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
          LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
      initialise();
    return true;
  }();
  orc::JITTargetMachineBuilder builder(Triple(
      machine.triple.empty() ? sys::getProcessTriple() : machine.triple));
  builder.setCPU(machine.name).setFeatures(machine.features);
  builder.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  builder.setCodeGenOptLevel(CodeGenOptLevel::Default);
  return builder;
}

Expected<Machine> Machine::host() {
  Expected<Device> device = Device::host();
  if (!device)
    return device.takeError();
  return Machine{std::move(*device)};
}

bool Machine::has(StringRef feature) const {
  return is_contained(split(features, ','), ("+" + feature).str());
}

Expected<std::string> Machine::compile(Module &module) const {
  Expected<std::unique_ptr<TargetMachine>> target =
      describe(*this).createTargetMachine();
  if (!target)
    return target.takeError();
  module.setTargetTriple((*target)->getTargetTriple());
  module.setDataLayout((*target)->createDataLayout());
  std::string problems;
  if (raw_string_ostream stream(problems); verifyModule(module, &stream))
    return createStringError("anytile made invalid code, which is a bug: " +
                             problems);

  // The code is already vectorised and blocked, so only clean-up is left.
  legacy::PassManager passes;
  passes.add(createSROAPass());
  passes.add(createEarlyCSEPass());
  passes.add(createCFGSimplificationPass());
  passes.add(createInstructionCombiningPass());
  passes.add(createLICMPass());
  passes.add(createEarlyCSEPass());
  passes.add(createCFGSimplificationPass());
  SmallString<0> object;
  raw_svector_ostream stream(object);
  if ((*target)->addPassesToEmitFile(passes, stream, nullptr,
                                     CodeGenFileType::ObjectFile))
    return createStringError(
        "LLVM cannot write object files for this processor");
  passes.run(module);
  return object.str().str();
}

static Expected<std::unique_ptr<orc::LLJIT>> startJit() {
  auto jit = orc::LLJITBuilder()
                 .setJITTargetMachineBuilder(describe({}))
                 .setPlatformSetUp(orc::setUpInactivePlatform)
                 .create();
  if (!jit)
    return jit;
  orc::SymbolMap symbols;
  auto define = [&](StringRef name, auto *function) {
    symbols[(*jit)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(function), JITSymbolFlags::Exported};
  };
  define(kPrintSymbol, printElement);
  define(kSortSymbol, sortRows);
  define(kWaitSymbol, waitForOthers);
  for (const auto &function : checking::functions())
    define(function.first(), function.second.call);
  for (const auto &function : libdevice())
    define(function.first(), function.second.call);
  if (Error error = (*jit)->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(symbols))))
    return error;
  return jit;
}

namespace {

/// Held while the JIT changes. A fork waits for it, since the child has no
/// thread to let it go.
std::mutex &jitMutex() {
  static std::mutex *mutex = [] {
    pthread_atfork([] { jitMutex().lock(); }, [] { jitMutex().unlock(); },
                   [] { jitMutex().unlock(); });
    return new std::mutex;
  }();
  return *mutex;
}

class LoadedKernel : public Executable {
public:
  explicit LoadedKernel(orc::JITDylib &library) : library(library) {}
  LoadedKernel(const LoadedKernel &) = delete;
  ~LoadedKernel() override {
    std::scoped_lock lock(jitMutex());
    consumeError(library.getExecutionSession().removeJITDylib(library));
  }

  size_t argumentCount() const override { return sizes[1]; }
  std::string run(const Launch &launch) const override {
    auto runner = static_cast<Runner>(sizes[3]);
    if (runner == Runner::Strict)
      return checking::runStrictly(program, sizes[0], launch);
    if (runner == Runner::InTurns)
      return runInTurns(launch, Threads::All, sizes[0], [&](Turn &turn) {
        return TurnState(turn).run(program, launch);
      });
    return runGrid({program, static_cast<size_t>(sizes[0]), sizes[2] != 0},
                   launch);
  }

  orc::JITDylib &library;
  ProgramFunction program = nullptr;
  const int64_t *sizes = nullptr;
};

} // namespace

Expected<std::unique_ptr<Executable>> loadObject(StringRef object) {
  // The JIT is never destroyed, since kernels may outlive static objects.
  static orc::LLJIT *jit = nullptr;
  static uint64_t loaded = 0;
  std::unique_ptr<LoadedKernel>
      kernel; // On a failure, this dies after the lock is let go.
  std::scoped_lock lock(jitMutex());
  if (!jit) {
    auto started = startJit();
    if (!started)
      return started.takeError();
    jit = started->release();
  }
  Expected<orc::JITDylib &> library =
      jit->createJITDylib(std::to_string(++loaded));
  if (!library)
    return library.takeError();
  kernel = std::make_unique<LoadedKernel>(*library);
  library->addToLinkOrder(jit->getMainJITDylib());
  if (Error error =
          jit->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)))
    return error;
  Expected<orc::ExecutorAddr> program = jit->lookup(*library, kProgramSymbol);
  if (!program)
    return program.takeError();
  Expected<orc::ExecutorAddr> sizes = jit->lookup(*library, kSizesSymbol);
  if (!sizes)
    return sizes.takeError();
  kernel->program = program->toPtr<ProgramFunction>();
  kernel->sizes = sizes->toPtr<const int64_t *>();
  addToPerfMap(object, program->getValue());
  return kernel;
}

} // namespace anytile::cpu
