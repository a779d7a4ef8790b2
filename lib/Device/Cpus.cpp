// The description of a CPU follows from the features that LLVM lists for it.

#include "Device/Device.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace anytile {

using namespace llvm;

/// A large server's cache is shared by many cores, or is the sum of several.
constexpr int64_t kLeastCacheBytes = int64_t{8} << 20,
                  kMostCacheBytes = int64_t{32} << 20;

static std::unique_ptr<MCSubtargetInfo> subtargetOf(const Device &cpu) {
  [[maybe_unused]] static const bool initialised = [] {
    for (auto *initialise :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86TargetMC,
          LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64TargetMC})
      initialise();
    return true;
  }();
  std::string error;
  Triple triple(cpu.triple);
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  assert(target && "the compiler runs only on x86-64 and AArch64");
  return std::unique_ptr<MCSubtargetInfo>(
      target->createMCSubtargetInfo(triple, cpu.name, cpu.features));
}

/// Fills in what follows from a name and features, and lists all the features.
static StringSet<> complete(Device &cpu) {
  StringSet<> has;
  for (const auto &feature : subtargetOf(cpu)->getEnabledProcessorFeatures())
    has.insert(feature.Key);
  bool isArm = Triple(cpu.triple).isAArch64();
  cpu.hasAvx2 = has.contains("avx2");
  cpu.hasAvx512 = has.contains("avx512dq") && has.contains("avx512bw");
  cpu.vectorBytes = has.contains("avx") ? 32 : 16;
  if (cpu.hasAvx512)
    cpu.vectorBytes = 64;
  cpu.vectorRegisters = cpu.hasAvx512 || isArm ? 32 : 16;
  cpu.convertsHalves = isArm || has.contains("f16c");
  if (!isArm)
    cpu.cacheBytes = std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE),
                                         kLeastCacheBytes, kMostCacheBytes);
  return has;
}

static std::string spell(const StringMap<bool> &present) {
  SmallVector<std::string> features;
  for (const auto &feature : present)
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  sort(features);
  return join(features, ",");
}

/// Linux saves AMX's registers only for a process that has asked, and may
/// refuse.
static bool mayUseAmx() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool isGranted =
      syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return isGranted;
#else
  return false;
#endif
}

Expected<Device> Device::cpu(StringRef model) {
  for (const char *triple :
       {"x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"}) {
    Device cpu{.triple = triple};
    // LLVM aborts if asked for 64-bit code for a 32-bit processor.
    if (!subtargetOf(cpu)->isCPUStringValid(model) ||
        (Triple(triple).isX86() &&
         X86::parseArchX86(model, /*Only64Bit=*/true) == X86::CK_None))
      continue;
    cpu.name = model;
    StringMap<bool> features;
    for (const auto &feature : complete(cpu))
      features[feature.first()] = true;
    cpu.features = spell(features);
    return cpu;
  }
  return createStringError(model +
                           " is not a 64-bit processor that LLVM knows");
}

Expected<Device> Device::host() {
  StringMap<bool> present = sys::getHostCPUFeatures();
  if (present.lookup("amx-tile") && !mayUseAmx())
    for (auto &feature : present)
      feature.second &= !feature.first().starts_with("amx-");
  Device host{.name = sys::getHostCPUName().str(),
              .triple = sys::getProcessTriple(),
              .features = spell(present)};
  if (StringRef model(std::getenv("ANYTILE_CPU")); !model.empty()) {
    Expected<Device> other = cpu(model);
    if (!other)
      return createStringError("ANYTILE_CPU: " + toString(other.takeError()));
    if (Triple(other->triple).getArch() != Triple(host.triple).getArch())
      return createStringError(
          "ANYTILE_CPU names a processor of another family");
    host = *other;
  }
  StringSet<> has = complete(host);
  for (StringRef name :
       {"avx", "avx2", "fma", "f16c", "avx512f", "avx512bf16", "avx512vbmi",
        "avx512vnni", "avxvnni", "amx-tile", "gfni", "sse4a"})
    if (has.contains(name) && !present.lookup(name))
      return createStringError("ANYTILE_CPU names a processor with " + name +
                               ", which this one lacks");
  return host;
}

} // namespace anytile
