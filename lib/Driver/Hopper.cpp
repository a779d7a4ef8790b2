// The pipeline of the Hopper generator. Settings and results are JSON.

#include "Driver/Hopper.h"

#include "Driver/Compilation.h"
#include "Import/Import.h"
#include "Target/Hopper/Passes.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/Passes.h"
#include "Transforms/Trim/Passes.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile {

namespace json = llvm::json;

llvm::Expected<HopperSettings> parseHopperSettings(StringRef text) {
  llvm::Expected<cuda::Settings> common = parseCudaSettings(text);
  if (!common)
    return common.takeError();
  HopperSettings settings{*common};
  json::Value root = llvm::cantFail(json::parse(text));
  json::Path::Root path("the settings");
  json::ObjectMapper fields(root, path);
  std::optional<bool> native;
  std::string schedule;
  if (!fields.mapOptional("native", native) ||
      !fields.mapOptional("schedule", schedule) ||
      !fields.mapOptional("contract", settings.ptx.contract) ||
      !fields.mapOptional("bound_waits", settings.ptx.boundsWaits) ||
      !fields.mapOptional("libdevice", settings.ptx.libdevice))
    return path.getError();
  settings.isForced = native == true;
  for (StringRef choice : llvm::split(schedule, ','))
    if (!choice.empty())
      settings.schedule.push_back(choice.str());
  return settings;
}

void buildHopperPipeline(OpPassManager &passes,
                         const HopperSettings &settings) {
  const std::string &device = settings.common.device.name;
  passes.addPass(
      createSpecialisePass({.values = toPairs(settings.common.values)}));
  passes.addPass(hopper::createOpenDescriptorsPass());
  addPrepare(passes);
  if (settings.common.trim)
    passes.addPass(
        createTrimPass({.device = device,
                        .granule = hopper::kMmaColumns,
                        .boundedFloats = settings.common.boundedFloats,
                        .onDevice = true}));
  passes.addPass(hopper::createCombinePass());
  passes.addPass(hopper::createSkipMasksPass());
  passes.addPass(hopper::createStagePass({device}));
  passes.addPass(hopper::createSchedulePass(
      {device, settings.schedule, settings.isForced}));
  passes.addPass(hopper::createOrderProgramsPass());
  passes.addPass(hopper::createRotatePass());
  passes.addPass(hopper::createAssignRolesPass());
  passes.addPass(hopper::createPlaceWaitsPass());
  passes.addPass(hopper::createLowerToThreadsPass());
}

static json::Object factsOf(const hopper::Summary &summary,
                            const Trimmed &trimmed) {
  const hopper::Schedule &schedule = summary.schedule;
  json::Array notes{schedule.describe()};
  for (const auto &[location, words] : trimmed.describe())
    notes.push_back(describeLine(location) + ": " + words);
  return json::Object{{"name", summary.name},
                      {"is_trimmed", !trimmed.axes.empty()},
                      {"bounded_floats", json::Array(trimmed.boundedArguments)},
                      {"host", llvm::cantFail(json::parse(summary.host))},
                      {"warps", schedule.threads() / hopper::kWarpSize},
                      {"shared", schedule.sharedBytes},
                      {"blocks", schedule.blocks},
                      {"is_rotated", schedule.rotate != 0},
                      {"is_persistent", schedule.persist != 0},
                      {"notes", std::move(notes)},
                      {"copied", json::Array(summary.copied)}};
}

llvm::Expected<HopperKernel> generateForHopper(Source source,
                                               const HopperSettings &settings) {
  Compilation compilation(source);
  const hopper::PtxOptions &ptx = settings.ptx;
  FailureOr<Findings> findings =
      compilation.run("hopper", [&](OpPassManager &passes) {
        buildHopperPipeline(passes, settings);
        passes.addPass(hopper::createTranslatePass(
            {ptx.contract, ptx.boundsWaits, ptx.libdevice}));
      });
  if (failed(findings))
    return compilation.takeError();
  json::Value facts =
      factsOf(findings->get<hopper::Summary>(), findings->get<Trimmed>());
  return HopperKernel{std::move(findings->get<hopper::Listings>()),
                      std::move(findings->get<hopper::Ptx>()),
                      llvm::formatv("{0}", facts)};
}

} // namespace anytile
