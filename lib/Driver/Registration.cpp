// The passes and pipelines that `anytile-opt` knows by name.

#include "Driver/Hopper.h"
#include "Driver/Pipelines.h"
#include "Import/Import.h"
#include "Target/Cpu/Passes.h"
#include "Target/Hopper/Passes.h"
#include "Target/Linalg/Passes.h"
#include "Target/Triton/Passes.h"
#include "Target/Xe/Passes.h"
#include "Transforms/Merge/Passes.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

namespace anytile {
namespace {

using legalize::Policy;
using llvm::cl::desc;
using llvm::cl::init;

struct CpuOptions : PassPipelineOptions<CpuOptions> {
  Option<std::string> device{
      *this, "device", desc("The processor to compile for"), init(kHostCpu)};
  Option<bool> contract{*this, "contract",
                        desc("Let a product and a sum round once"), init(true)};
  Option<bool> checked{*this, "checked",
                       desc("Check accesses, divisions and slices")};
  Option<bool> strict{*this, "strict", desc("Check all that strict mode does")};

  cpu::Settings settings() const {
    return {.contract = contract,
            .arch = device,
            .isChecked = checked || strict,
            .isStrict = strict};
  }
};

struct TritonOptions : PassPipelineOptions<TritonOptions> {
  Option<std::string> device{*this, "device", desc("The GPU to compile for"),
                             init(kDefaultGpu)};
  Option<Policy> policy{*this, "policy", desc("What to do with an odd axis"),
                        init(Policy::Auto), legalize::policyValues()};
  Option<bool> trim{*this, "trim", desc("Take off hand-made padding"),
                    init(true)};
  Option<cuda::Tma> tma{
      *this, "tma", desc("Where to load by TMA"), init(cuda::Tma::Never),
      llvm::cl::values(clEnumValN(cuda::Tma::Never, "never", "Nowhere"),
                       clEnumValN(cuda::Tma::WhereItPays, "pays",
                                  "In the loops that are known to gain"),
                       clEnumValN(cuda::Tma::WhereLegal, "legal",
                                  "Wherever it can be done"))};
  Option<cuda::Merging> merge{
      *this, "merge", desc("Where to merge small programs"),
      init(cuda::Merging::Never),
      llvm::cl::values(clEnumValN(cuda::Merging::Never, "never", "Nowhere"),
                       clEnumValN(cuda::Merging::WhereItPays, "pays",
                                  "Where it is known to gain"),
                       clEnumValN(cuda::Merging::WhereLegal, "legal",
                                  "Wherever it can be done"))};

  cuda::Settings settings() const {
    // Only the name of the device reaches the passes, which look it up.
    return {.policy = policy,
            .trim = trim,
            .tma = tma,
            .merging = merge,
            .device = {.name = device}};
  }
};

struct HopperOptions : PassPipelineOptions<HopperOptions> {
  ListOption<std::string> overrides{*this, "overrides",
                                    desc("Choices to fix, such as rotate=0")};
  Option<bool> forced{*this, "forced",
                      desc("Take a kernel that is not known to gain")};

  HopperSettings settings() const {
    return {.isForced = forced, .schedule = llvm::to_vector(overrides)};
  }
};

struct XeOptions : PassPipelineOptions<XeOptions> {
  Option<Policy> policy{*this, "policy", desc("What to do with an odd axis"),
                        init(Policy::Auto), legalize::policyValues()};
  Option<unsigned> warps{*this, "warps",
                         desc("Sub-groups in a work-group, or 0 to choose")};
  Option<bool> wideTranspose{*this, "wide-transpose",
                             desc("Allow the transposing load of 32 rows")};
  Option<bool> blockIo{*this, "block-io",
                       desc("The device has 2D block messages"), init(true)};
  Option<bool> dpas{*this, "dpas", desc("The device has DPAS"), init(true)};

  XeSettings settings() const {
    return {policy,
            {.warps = warps,
             .wideTranspose = wideTranspose,
             .features = {.blockIo = blockIo, .dpas = dpas}}};
  }
};

struct ReferenceOptions : PassPipelineOptions<ReferenceOptions> {
  Option<Policy> policy{*this, "policy",
                        desc("If given, legalise first and poison the padding"),
                        legalize::policyValues()};

  std::optional<Policy> settings() const {
    return policy.hasValue() ? std::optional<Policy>(policy) : std::nullopt;
  }
};

} // namespace

template <typename Options, typename Build>
static void registerPipeline(StringRef name, StringRef summary, Build build) {
  PassPipelineRegistration<Options>(
      name, summary, [=](OpPassManager &passes, const Options &options) {
        build(passes, options.settings());
      });
}

void registerPassesAndPipelines(DialectRegistry &registry) {
  registerInputDialects(registry);
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  registerStripDebugInfoPass();

  registerCommonPasses();
  registerPaddingPasses();
  legalize::registerPasses();
  merge::registerPasses();
  PassPipelineRegistration<>(
      "anytile-prepare",
      "Inline, expand and simplify, ready for the address analysis",
      addPrepare);
  registerPipeline<ReferenceOptions>(
      "anytile-reference-pipeline",
      "From Triton IR to what the reference interpreter runs",
      buildReferencePipeline);

  cpu::registerPasses();
  registerPipeline<CpuOptions>("anytile-cpu-pipeline",
                               "From Triton IR to LLVM IR", buildCpuPipeline);

  cuda::registerPasses();
  registerPipeline<TritonOptions>(
      "anytile-triton-pipeline",
      "From any shapes to Triton IR that stock Triton accepts",
      buildTritonPipeline);

  hopper::registerDialects(registry);
  hopper::registerPasses();
  registerPipeline<HopperOptions>(
      "anytile-hopper-pipeline",
      "From Triton IR to the code of one thread of an H100",
      buildHopperPipeline);

  xe::registerDialects(registry);
  xe::registerPasses();
  registerPipeline<XeOptions>("anytile-xe-pipeline",
                              "From Triton IR to the code of one Xe work-item",
                              buildXePipeline);

  linalg_export::registerPasses();
  PassPipelineRegistration<>("anytile-linalg-pipeline",
                             "From Triton IR to linalg and memref",
                             buildLinalgPipeline);
}

} // namespace anytile
