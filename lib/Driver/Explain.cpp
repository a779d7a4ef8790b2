// The report behind `anytile.explain`.

#include "Analysis/View.h"
#include "Driver/Compilation.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace anytile {

namespace json = llvm::json;

/// `file:line`
static std::string lineOf(Location location) {
  return StringRef(describeLocation(location)).rsplit(':').first.str();
}

static json::Object describeAccess(Operation *op, const Access &access,
                                   AddressAnalysis &analysis, bool onGpu) {
  StringRef name = nameOfAccess(op);
  json::Object entry{{"op", name.str()},
                     {"location", lineOf(op->getLoc())},
                     {"shape", json::Array(shapeOf(access.pointers))},
                     {"kind", "block"},
                     {"lowering", "scalar"},
                     {"transfers", 1},
                     {"reason", ""}};
  int64_t lanes = countLanes(shapeOf(access.pointers));
  if (lanes == 1)
    return entry;
  View view(analysis, access);
  entry["kind"] = nameOf(view.kind);
  entry["reason"] = view.reason;
  bool inRuns = access.movesInRuns && view.runAxis && !view.guard.is(0);
  entry["transfers"] = inRuns ? view.transfers : lanes;
  if (inRuns)
    entry["lowering"] = "vector";
  else if (!access.movesInRuns)
    entry["reason"] = name == "atomic"
                          ? "an atomic updates one lane at a time"
                          : "a volatile load reads one lane at a time";
  else if (!onGpu)
    entry["lowering"] = name == "load" ? "gather" : "scatter";
  if (!inRuns && entry.getString("reason") == "")
    entry["reason"] = "its index arithmetic overflows";
  return entry;
}

static void describePieces(const legalize::Report &report, json::Object &root) {
  json::Array axes, slices;
  for (const auto &[location, partition] : report.axes) {
    json::Array pieces;
    for (const legalize::Piece &piece : partition)
      pieces.push_back(json::Object{
          {"start", piece.start}, {"size", piece.size}, {"used", piece.used}});
    axes.push_back(json::Object{{"location", lineOf(location)},
                                {"extent", legalize::extentOf(partition)},
                                {"pieces", std::move(pieces)}});
  }
  for (const auto &[location, movesData] : report.slices)
    slices.push_back(json::Object{{"location", lineOf(location)},
                                  {"moves_data", movesData}});
  root["axes"] = std::move(axes);
  root["slices"] = std::move(slices);
}

using Outcomes = DenseMap<Location, SmallVector<xe::Outcome, 1>>;

/// What Xe makes of the pieces of each access. Every op first gets a location
/// of its own, by which its pieces are known.
static FailureOr<Outcomes> outcomesOnXe(ModuleOp module,
                                        const XeSettings &settings) {
  if (failed(inlineCalls(module, /*keepNoinline=*/false)))
    return failure();
  Builder b(module);
  int64_t number = 0;
  module.walk([&](Operation *op) {
    op->setLoc(FusedLoc::get(module.getContext(), op->getLoc(),
                             b.getI64IntegerAttr(number++)));
  });
  OwningOpRef<ModuleOp> copy = module.clone();
  FailureOr<xe::Output> output = lowerForXe(*copy, settings);
  if (failed(output))
    return failure();
  Outcomes outcomes;
  for (const xe::Outcome &outcome : output->accesses)
    outcomes[outcome.location].push_back(outcome);
  return outcomes;
}

static void describeOnXe(json::Object &entry, ArrayRef<xe::Outcome> pieces) {
  int64_t messages = 0;
  for (const xe::Outcome &piece : pieces)
    messages += piece.messages;
  entry["transfers"] = messages;
  const xe::Outcome *slow =
      llvm::find_if(pieces, [](const xe::Outcome &it) { return !it.byBlocks; });
  if (llvm::any_of(pieces, [](const xe::Outcome &it) { return it.byBlocks; })) {
    entry["lowering"] = "block_2d";
    entry["reason"] = slow == pieces.end()
                          ? ""
                          : "one piece goes lane by lane: " + slow->reason;
  } else if (slow != pieces.end() && !slow->reason.empty()) {
    entry["lowering"] = entry.getString("op") == "load" ? "gather" : "scatter";
    entry["reason"] = slow->reason;
  }
}

llvm::Expected<std::string> explain(Source source,
                                    std::optional<legalize::Policy> policy,
                                    std::optional<xe::Options> xe) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module)
    return compilation.takeError();
  FailureOr<Outcomes> outcomes =
      policy && xe ? outcomesOnXe(module, {*policy, *xe}) : Outcomes();
  if (failed(outcomes))
    return compilation.takeError();
  FailureOr<legalize::Report> pieces = legalize::Report();
  // The lines whose descriptors reach the GPU as they are.
  llvm::StringSet<> byTma;
  if (policy) {
    OwningOpRef<ModuleOp> copy = module.clone();
    pieces = legalize::legalizeShapes(*copy, {*policy});
    copy->walk([&](Operation *op) {
      if (op->getName().stripDialect().starts_with("descriptor_"))
        byTma.insert(lineOf(op->getLoc()));
    });
  }
  DenseSet<Location> throughDescriptors;
  module.walk([&](Operation *op) {
    if (op->getName().stripDialect().starts_with("descriptor_"))
      throughDescriptors.insert(op->getLoc());
  });
  if (failed(pieces) || failed(prepareForAnalysis(module)))
    return compilation.takeError();

  AddressAnalysis analysis(module);
  json::Array accesses;
  module.walk([&](Operation *op) {
    // The CPU reads a slice where it lies, and copies the part that it inserts.
    if (!policy && isa<tile::SliceOp, tile::InsertOp>(op))
      pieces->slices.push_back({op->getLoc(), isa<tile::InsertOp>(op)});
    std::optional<Access> access = Access::of(op);
    if (!access)
      return;
    json::Object entry =
        describeAccess(op, *access, analysis, policy.has_value());
    Location origin = op->getLoc();
    while (auto call = dyn_cast<CallSiteLoc>(origin))
      origin = call.getCallee();
    if (xe) {
      describeOnXe(entry, outcomes->lookup(op->getLoc()));
    } else if (throughDescriptors.contains(origin) &&
               byTma.contains(lineOf(origin))) {
      entry["lowering"] = "tma";
      entry["transfers"] = 1;
      entry["reason"] = "";
    }
    accesses.push_back(std::move(entry));
  });
  json::Object root{{"accesses", std::move(accesses)}};
  describePieces(*pieces, root);
  return llvm::formatv("{0}", json::Value(std::move(root))).str();
}

} // namespace anytile
