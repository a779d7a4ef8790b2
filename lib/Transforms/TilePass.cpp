#include "Transforms/TilePass.h"

#include "Transforms/Dump.h"

namespace anytile {

void Step::join(OpPassManager &passes,
                const std::shared_ptr<PipelineRun> &run) {
  for (Pass &pass : passes.getPasses())
    if (auto *step = dynamic_cast<Step *>(&pass))
      step->run = run;
}

FailureOr<Device> findDevice(StringRef name, ModuleOp module) {
  llvm::Expected<Device> device = Device::named(name);
  if (!device)
    return emitError(module.getLoc()) << toString(device.takeError());
  return std::move(*device);
}

FailureOr<Findings> runPipeline(StringRef name, ModuleOp module,
                                BuildPipeline build) {
  assert(module && "the importer has accepted the module");
  PassManager passes(module->getName());
  passes.enableVerifier();
  build(passes);
  auto run = std::make_shared<PipelineRun>();
  run->isTrusted = true;
  Step::join(passes, run);
  FailureOr<std::shared_ptr<Dump>> dump = Dump::start(name, module, passes);
  if (failed(dump) || failed(passes.run(module)))
    return failure();
  if (*dump &&
      failed((*dump)->finish(module, run->findings.get<Translation>())))
    return failure();
  return std::move(run->findings);
}

} // namespace anytile
