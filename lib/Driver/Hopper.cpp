// The pipeline of the Hopper generator. Settings and results are JSON.

#include "Driver/Hopper.h"

#include "Driver/Compilation.h"
#include "Import/Import.h"
#include "Target/Hopper/Passes.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/Merge/Passes.h"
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
  std::optional<bool> native, merge = false;
  std::string schedule;
  if (!fields.mapOptional("native", native) ||
      !fields.mapOptional("native_merge", merge) ||
      !fields.mapOptional("schedule", schedule) ||
      !fields.mapOptional("contract", settings.ptx.contract) ||
      !fields.mapOptional("bound_waits", settings.ptx.boundsWaits) ||
      !fields.mapOptional("libdevice", settings.ptx.libdevice))
    return path.getError();
  settings.isForced = native == true;
  settings.common.merging = cuda::mergingFor(merge);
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
  passes.addPass(hopper::createCombinePass({settings.ptx.contract}));
  if (cuda::Merging merging = settings.common.merging;
      merging != cuda::Merging::Never)
    passes.addPass(merge::createMergeProgramsPass(
        {.device = device,
         .forced = merging == cuda::Merging::WhereLegal,
         .forGenerator = true}));
  passes.addPass(merge::createPadRowsPass({device}));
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

static json::Object factsOf(Findings &findings, bool isForced) {
  auto &summary = findings.get<hopper::Summary>();
  const auto &trimmed = findings.get<Trimmed>();
  auto &merged = findings.get<merge::Merged>();
  const hopper::Schedule &schedule = summary.schedule;
  json::Array notes{schedule.describe()}, checks, group{1, 1, 1};
  checks.push_back(std::move(summary.gain));
  if (merged.programs > 1) {
    checks.push_back(std::move(merged.gain));
    checks.push_back(std::move(merged.host));
  }
  group[merged.axis] = merged.programs;
  if (merged.location)
    notes.push_back(describeLine(merged.location) + ": " + merged.note);
  auto &padded = findings.get<merge::Padded>();
  if (padded.rows > 0)
    notes.push_back(llvm::formatv("dots of {0} rows are padded to {1}",
                                  padded.rows, hopper::kMmaRows));
  if (padded.rows > 0 && !isForced)
    checks.push_back(std::move(padded.host));
  for (const auto &[location, words] : trimmed.describe())
    notes.push_back(describeLine(location) + ": " + words);
  return json::Object{{"name", summary.name},
                      {"is_trimmed", !trimmed.axes.empty()},
                      {"bounded_floats", json::Array(trimmed.boundedArguments)},
                      {"host", llvm::cantFail(json::parse(summary.host))},
                      {"checks", std::move(checks)},
                      {"is_merged", merged.programs > 1},
                      {"programs_per_block", std::move(group)},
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
  json::Value facts = factsOf(*findings, settings.isForced);
  return HopperKernel{std::move(findings->get<hopper::Listings>()),
                      std::move(findings->get<hopper::Ptx>()),
                      llvm::formatv("{0}", facts)};
}

} // namespace anytile
