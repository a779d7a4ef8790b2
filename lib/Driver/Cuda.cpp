// The pipelines for an NVIDIA GPU. Settings and results are JSON.

#include "Driver/Compilation.h"
#include "Import/Import.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile {

namespace json = llvm::json;

llvm::Expected<cuda::Settings> parseCudaSettings(StringRef text) {
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    return root.takeError();
  cuda::Settings settings;
  json::Path::Root path("the settings");
  json::ObjectMapper fields(*root, path);
  std::string policy = "auto", device = kDefaultGpu;
  std::optional<bool> tma = false, merge = false;
  std::vector<std::vector<int64_t>> values, divisors;
  if (!fields || !fields.mapOptional("policy", policy) ||
      !fields.mapOptional("device", device) ||
      !fields.mapOptional("trim", settings.trim) ||
      !fields.mapOptional("tma", tma) || !fields.mapOptional("merge", merge) ||
      !fields.mapOptional("bounded_floats", settings.boundedFloats) ||
      !fields.mapOptional("block_pointers", settings.hasBlockPointers) ||
      !fields.mapOptional("rounding_flag", settings.hasRoundingFlag) ||
      !fields.mapOptional("values", values) ||
      !fields.mapOptional("divisors", divisors))
    return path.getError();
  std::optional<Device> gpu = Device::gpu(device);
  if (!gpu)
    return llvm::createStringError("'" + device + "' is not the name of a GPU");
  settings.device = *gpu;
  settings.policy = legalize::parsePolicy(policy).value_or(settings.policy);
  settings.tma = tma == true ? cuda::Tma::WhereLegal : cuda::Tma::Never;
  if (!tma)
    settings.tma = cuda::Tma::WhereItPays;
  settings.merging = cuda::mergingFor(merge);
  for (auto [pairs, table] :
       {std::pair(&values, &settings.values), {&divisors, &settings.divisors}})
    for (const std::vector<int64_t> &pair : *pairs)
      if (pair.size() == 2)
        (*table)[pair[0]] = pair[1];
  return settings;
}

llvm::Expected<std::string> surveyForCuda(Source source,
                                          const cuda::Settings &settings) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module)
    return compilation.takeError();
  FailureOr<json::Object> found =
      cuda::survey(module, settings.policy, settings.device);
  if (failed(found))
    return compilation.takeError();
  tt::FuncOp kernel = findKernel(module);
  (*found)["arguments"] = kernel.getNumArguments();
  (*found)["location"] = describeLocation(kernel.getLoc());
  return llvm::formatv("{0}", json::Value(std::move(*found))).str();
}

llvm::Expected<CudaKernel> rewriteForCuda(Source source,
                                          const cuda::Settings &settings) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module)
    return compilation.takeError();
  FailureOr<cuda::Rewritten> result = cuda::rewrite(module, settings);
  if (failed(result))
    return compilation.takeError();
  json::Object facts{
      {"is_changed", result->isChanged},
      {"is_trimmed", !result->trimmed.axes.empty()},
      {"bounded_floats", json::Array(result->trimmed.boundedArguments)},
      {"host", std::move(result->raised.host)}};
  if (merge::Merged &merged = result->merged; merged.programs > 1) {
    json::Array sizes{1, 1, 1};
    if (merged.shrinksGrid)
      sizes[merged.axis] = merged.programs;
    facts["host"] = std::move(merged.host);
    facts["checks"] = json::Array{std::move(merged.gain)};
    facts["is_merged"] = true;
    facts["programs_per_block"] = std::move(sizes);
  }
  return CudaKernel{printModule(module),
                    llvm::formatv("{0}", json::Value(std::move(facts)))};
}

} // namespace anytile
