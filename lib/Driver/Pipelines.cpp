#include "Driver/Pipelines.h"

#include "Target/Cpu/Passes.h"
#include "Target/Linalg/Passes.h"
#include "Target/Triton/Passes.h"
#include "Target/Xe/Passes.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile {

constexpr const char *kXeDevice = "pvc";

void addCpuTrimming(OpPassManager &passes, const ByArgument &values) {
  if (!values.empty()) {
    passes.addPass(createSpecialisePass({.values = toPairs(values)}));
    passes.addPass(createSimplifyPass());
  }
  passes.addPass(createSeparateEqualTailsPass());
  passes.addPass(createSplitOffFewRowsPass());
  passes.addPass(createTrimPass());
}

void buildCpuPipeline(OpPassManager &passes, const cpu::Settings &settings) {
  std::string device = settings.arch.empty() ? kHostCpu : settings.arch;
  addExpand(passes);
  passes.addPass(createExpandPtxPass());
  passes.addPass(createCheckInterfacePass());
  if (settings.isChecked)
    passes.addPass(createInsertChecksPass({settings.isStrict}));
  addNormalizeAddresses(passes);
  if (settings.trims)
    addCpuTrimming(passes, settings.values);
  passes.addPass(createFindBoundsPass());
  passes.addPass(cpu::createShortenLoadsPass());
  passes.addPass(cpu::createWidenDotsPass({device}));
  passes.addPass(createLowerAccessesPass({.prepare = false}));
  passes.addPass(createSimplifyPass());
  passes.addPass(cpu::createPrefetchRowsPass());
  passes.addPass(
      cpu::createEmitPass({device, settings.contract, settings.isStrict}));
}

void buildTritonPipeline(OpPassManager &passes,
                         const cuda::Settings &settings) {
  const std::string &device = settings.device.name;
  passes.addPass(createSpecialisePass(
      {toPairs(settings.values), toPairs(settings.divisors)}));
  passes.addPass(cuda::createMarkAcceptedPass({device}));
  if (!settings.hasBlockPointers)
    passes.addPass(cuda::createDropBlockPointersPass());
  if (settings.merging != cuda::Merging::Never)
    passes.addPass(cuda::createTryMergePass(
        {device, settings.merging == cuda::Merging::WhereLegal}));
  if (settings.trim)
    passes.addPass(cuda::createTryTrimPass(
        {device, settings.policy, settings.boundedFloats}));
  passes.addPass(legalize::createLegalizeShapesPass(
      {.device = device,
       .policy = settings.policy,
       .workarounds = false,
       .roundingFlag = settings.hasRoundingFlag}));
  if (settings.tma != cuda::Tma::Never)
    passes.addPass(cuda::createTryTmaPass(
        {device, settings.tma == cuda::Tma::WhereItPays}));
  passes.addPass(cuda::createWorkaroundsPass({device}));
  passes.addPass(cuda::createRestoreNarrowAtomicsPass());
}

void buildXePipeline(OpPassManager &passes, const XeSettings &settings) {
  passes.addPass(legalize::createLegalizeShapesPass(
      {.device = kXeDevice, .policy = settings.policy, .workarounds = false}));
  addPrepare(passes);
  passes.addPass(createCheckInterfacePass());
  xe::addLowering(passes, settings.options);
}

void buildLinalgPipeline(OpPassManager &passes) {
  addPrepare(passes);
  passes.addPass(linalg_export::createExportPass({.prepare = false}));
}

void buildReferencePipeline(OpPassManager &passes,
                            std::optional<legalize::Policy> policy) {
  if (policy)
    passes.addPass(legalize::createLegalizeShapesPass(
        {.policy = *policy, .poisonPadding = true}));
  addExpand(passes);
  passes.addPass(createExpandPtxPass());
  passes.addPass(createCheckInterfacePass());
}

FailureOr<cuda::Rewritten> cuda::rewrite(ModuleOp module,
                                         const Settings &settings) {
  FailureOr<Findings> findings =
      runPipeline("triton", module, [&](OpPassManager &passes) {
        buildTritonPipeline(passes, settings);
      });
  if (failed(findings))
    return failure();
  return Rewritten{findings->get<Changes>().isChanged ||
                       !settings.divisors.empty(),
                   std::move(findings->get<Trimmed>()),
                   std::move(findings->get<legalize::Report>()),
                   std::move(findings->get<Raised>()),
                   std::move(findings->get<merge::Merged>())};
}

} // namespace anytile
