#include "Target/Cpu/Machine.h"

#include "Runtime/Libdevice.h"
#include "Runtime/Print.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar.h"

#include <unistd.h>

namespace anytile::cpu {

using namespace llvm;

static orc::JITTargetMachineBuilder describe(const Machine &machine) {
  [[maybe_unused]] static const bool initialised =
      InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  orc::JITTargetMachineBuilder builder((Triple(sys::getProcessTriple())));
  builder.setCPU(machine.name).setFeatures(machine.features);
  builder.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  builder.setCodeGenOptLevel(CodeGenOptLevel::Default);
  return builder;
}

/// A large server's cache is shared by many cores, or is the sum of several.
constexpr int64_t kLeastCacheBytes = int64_t{8} << 20,
                  kMostCacheBytes = int64_t{32} << 20;

Expected<Machine> Machine::host() {
  Machine machine{sys::getHostCPUName().str()};
  StringMap<bool> present = sys::getHostCPUFeatures();
  SmallVector<std::string> features;
  for (const auto &feature : present)
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  sort(features);
  machine.features = join(features, ",");
  Expected<std::unique_ptr<TargetMachine>> target =
      describe(machine).createTargetMachine();
  if (StringRef model(std::getenv("ANYTILE_CPU")); target && !model.empty()) {
    if (!(*target)->getMCSubtargetInfo()->isCPUStringValid(model))
      return createStringError("ANYTILE_CPU names " + model +
                               ", which is not a processor that LLVM knows");
    machine = {model.str()};
    target = describe(machine).createTargetMachine();
  }
  if (!target)
    return target.takeError();
  auto enabled = (*target)->getMCSubtargetInfo()->getEnabledProcessorFeatures();
  auto has = [&](StringRef name) {
    return any_of(enabled, [&](const auto &it) { return name == it.Key; });
  };
  for (StringRef name : {"avx", "avx2", "fma", "f16c", "avx512f"})
    if (has(name) && !present.lookup(name))
      return createStringError("ANYTILE_CPU names a processor with " + name +
                               ", which this one lacks");
  bool isArm = (*target)->getTargetTriple().isAArch64();
  machine.hasAvx512 = has("avx512dq") && has("avx512bw");
  machine.vectorBytes = machine.hasAvx512 ? 64 : 16 << has("avx");
  machine.vectorRegisters = machine.hasAvx512 || isArm ? 32 : 16;
  machine.convertsHalves = isArm || has("f16c");
  if (!isArm)
    machine.cacheBytes = std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE),
                                             kLeastCacheBytes, kMostCacheBytes);
  return machine;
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
  define(kPrintSymbol, printLane);
  define(kSortSymbol, sortRows);
  for (const auto &function : libdevice())
    define(function.first(), function.second.call);
  if (Error error = (*jit)->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(symbols))))
    return error;
  return jit;
}

namespace {

class LoadedKernel : public Executable {
public:
  explicit LoadedKernel(orc::JITDylib &library) : library(library) {}
  LoadedKernel(const LoadedKernel &) = delete;
  ~LoadedKernel() override {
    consumeError(library.getExecutionSession().removeJITDylib(library));
  }

  size_t argumentCount() const override { return sizes[1]; }
  std::string run(const Launch &launch) const override {
    return runGrid(program, sizes[0], launch);
  }

  orc::JITDylib &library;
  ProgramFunction program = nullptr;
  const int64_t *sizes = nullptr;
};

} // namespace

Expected<std::unique_ptr<Executable>> loadObject(StringRef object) {
  // The JIT is never destroyed, since kernels may outlive static objects.
  static std::mutex mutex;
  static orc::LLJIT *jit = nullptr;
  static uint64_t loaded = 0;
  std::scoped_lock lock(mutex);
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
  auto kernel = std::make_unique<LoadedKernel>(*library);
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
  return kernel;
}

} // namespace anytile::cpu
