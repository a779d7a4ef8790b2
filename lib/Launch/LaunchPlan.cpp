#include "Launch/LaunchPlan.h"

#include "Launch/Json.h"
#include "Transforms/Trim/Trim.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::launch {

namespace json = llvm::json;

Grid persistentGrid(const Grid &grid, uint64_t maxBlocks) {
  uint64_t programs = 1;
  for (int64_t extent : grid)
    programs = llvm::SaturatingMultiply<uint64_t>(programs,
                                                  std::max<int64_t>(extent, 0));
  return {static_cast<int64_t>(std::min(programs, maxBlocks)), 1, 1};
}

Grid mergedGrid(const Grid &grid, const Grid &programsPerBlock) {
  Grid blocks = grid;
  for (auto [extent, programs] : llvm::zip(blocks, programsPerBlock))
    if (extent > 0)
      extent = (extent - 1) / programs + 1;
  return blocks;
}

StringRef Conditions::check(const Grid &grid, Arguments arguments) const {
  Tensors none;
  for (const IntervalProgram &program : checks)
    if (StringRef refusal = program.run(grid, arguments, none);
        !refusal.empty())
      return refusal;
  return {};
}

LaunchPlan::LaunchPlan(DivisorChooser divisorChooser,
                       LengthChooser lengthChooser)
    : divisors(std::move(divisorChooser)), lengths(std::move(lengthChooser)) {
  watch(divisors.getWatched());
  for (unsigned number : llvm::make_first_range(lengths.getBounds()))
    watch(number);
}

Choice LaunchPlan::choose(const Grid &grid, Arguments arguments) {
  Choice choice{grid};
  Assumptions &key = choice.assumptions;
  key.values = lengths.choose(grid, arguments);
  key.divisors = divisors.choose(arguments);
  auto isBounded = [&](unsigned number) {
    return std::abs(arguments[number].real) < kFloatBound;
  };
  for (auto it = entries.find(key); it != entries.end();
       it = entries.find(key)) {
    const auto &[conditions, variant] = it->second;
    if (!llvm::all_of(conditions.boundedFloats, isBounded)) {
      assert(key.boundedFloats && "a variant for any floats has no such rule");
      key.boundedFloats = false;
      continue;
    }
    StringRef refusal = conditions.check(grid, arguments);
    if (refusal.empty()) {
      choice.needsEnds = conditions.host.countArguments() > arguments.size();
      if (choice.needsEnds)
        break;
      refusal = conditions.host.run(grid, arguments, choice.tensors);
    }
    if (!refusal.empty()) {
      key.refusals.push_back(refusal.str());
      continue;
    }
    choice.isAccepted = true;
    choice.variant = variant;
    break;
  }
  return choice;
}

void LaunchPlan::setConditions(const Assumptions &assumptions,
                               Conditions conditions) {
  watch(conditions);
  entries.try_emplace(assumptions, Entry{std::move(conditions), std::nullopt});
}

void LaunchPlan::setVariant(const Assumptions &assumptions,
                            Conditions conditions, unsigned variant) {
  watch(conditions);
  entries[assumptions] = {std::move(conditions), variant};
}

void LaunchPlan::watch(ArrayRef<unsigned> numbers) {
  for (unsigned number : numbers)
    if (!llvm::is_contained(watched, number))
      watched.push_back(number);
}

void LaunchPlan::watch(const Conditions &conditions) {
  watch(conditions.boundedFloats);
  for (const IntervalProgram &check : conditions.checks)
    watch(check.getWatched());
  watch(conditions.host.getWatched());
}

// JSON

std::string Assumptions::toJson() const {
  auto toPairs = [](const Facts &facts) {
    json::Array pairs;
    for (auto [number, fact] : facts)
      pairs.push_back(json::Array{number, fact});
    return pairs;
  };
  json::Value all = json::Object{{"values", toPairs(values)},
                                 {"divisors", toPairs(divisors)},
                                 {"bounded_floats", boundedFloats},
                                 {"refusals", json::Array(refusals)}};
  return llvm::formatv("{0}", all).str();
}

llvm::Expected<Conditions> Conditions::parse(StringRef text) {
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    return root.takeError();
  Conditions conditions;
  json::Path::Root path("a variant's conditions");
  json::ObjectMapper fields(*root, path);
  if (!fields ||
      !fields.mapOptional("bounded_floats", conditions.boundedFloats))
    return path.getError();
  if (const json::Value *host = root->getAsObject()->get("host"))
    if (llvm::Error error =
            IntervalProgram::parse(*host).moveInto(conditions.host))
      return error;
  if (const json::Array *checks = root->getAsObject()->getArray("checks"))
    for (const json::Value &check : *checks)
      if (llvm::Error error = IntervalProgram::parse(check).moveInto(
              conditions.checks.emplace_back()))
        return error;
  return conditions;
}

static bool fromJSON(const json::Value &json, NarrowAccess::Term &term,
                     json::Path path) {
  return fromTuple(json, path, term.factor, term.arguments);
}

static bool fromJSON(const json::Value &json, NarrowAccess &access,
                     json::Path path) {
  return fromTuple(json, path, access.elementBytes, access.terms);
}

namespace {

struct Bound {
  unsigned argument;
  int64_t longest;
};

bool fromJSON(const json::Value &json, Bound &bound, json::Path path) {
  return fromTuple(json, path, bound.argument, bound.longest);
}

} // namespace

llvm::Expected<LaunchPlan> LaunchPlan::parse(StringRef text, size_t maxSets) {
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    return root.takeError();
  std::vector<NarrowAccess> accesses;
  std::vector<Bound> bounds;
  json::Path::Root path("a launch plan");
  json::ObjectMapper fields(*root, path);
  if (!fields || !fields.map("accesses", accesses) ||
      !fields.map("bounds", bounds))
    return path.getError();
  Facts longest;
  for (const Bound &bound : bounds)
    longest.emplace_back(bound.argument, bound.longest);
  return LaunchPlan(DivisorChooser(std::move(accesses)),
                    LengthChooser(std::move(longest), maxSets));
}

} // namespace anytile::launch
