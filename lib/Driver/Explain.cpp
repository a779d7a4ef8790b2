// The report behind `anytile.explain`.

#include "Analysis/View.h"
#include "Driver/Compilation.h"
#include "Target/Xe/Passes.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace anytile {

namespace json = llvm::json;

static json::Object describeAccess(Operation *op, const Access &access,
                                   AddressAnalysis &analysis, bool onGpu) {
  StringRef name = nameOfAccess(op);
  json::Object entry{{"op", name.str()},
                     {"location", describeLine(op->getLoc())},
                     {"shape", json::Array(shapeOf(access.pointers))},
                     {"kind", "block"},
                     {"lowering", "scalar"},
                     {"transfers", 1},
                     {"reason", ""}};
  int64_t elements = countElements(shapeOf(access.pointers));
  if (elements == 1)
    return entry;
  View view(analysis, access);
  entry["kind"] = nameOf(view.kind);
  entry["reason"] = view.reason;
  bool isContiguous = access.isContiguous && view.runAxis && !view.guard.is(0);
  entry["transfers"] = isContiguous ? view.transfers : elements;
  if (isContiguous)
    entry["lowering"] = "vector";
  else if (!access.isContiguous)
    entry["reason"] = name == "atomic"
                          ? "an atomic updates one element at a time"
                          : "a volatile load reads one element at a time";
  else if (!onGpu)
    entry["lowering"] = name == "load" ? "gather" : "scatter";
  if (!isContiguous && entry.getString("reason") == "")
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
    axes.push_back(json::Object{{"location", describeLine(location)},
                                {"extent", legalize::extentOf(partition)},
                                {"pieces", std::move(pieces)}});
  }
  for (const auto &[location, movesData] : report.slices)
    slices.push_back(json::Object{{"location", describeLine(location)},
                                  {"moves_data", movesData}});
  root["axes"] = std::move(axes);
  root["slices"] = std::move(slices);
}

/// An index that is a tile becomes gathers, and each line has one entry for
/// all of its own.
static void noteGathers(ModuleOp module, legalize::Report &report) {
  llvm::StringSet<> lines;
  module.walk([&](tt::GatherOp op) {
    if (shapeOf(op.getSrc())[op.getAxis()] > 1 &&
        lines.insert(describeLine(op.getLoc())).second)
      report.slices.push_back({op.getLoc(), /*movesData=*/true});
  });
}

static void describeOnXe(json::Object &entry, ArrayRef<xe::Outcome> pieces) {
  int64_t messages = 0;
  for (const xe::Outcome &piece : pieces)
    messages += piece.messages;
  entry["transfers"] = messages;
  const xe::Outcome *slow = llvm::find_if(
      pieces, [](const xe::Outcome &piece) { return !piece.byBlocks; });
  if (llvm::any_of(pieces,
                   [](const xe::Outcome &piece) { return piece.byBlocks; })) {
    entry["lowering"] = "block_2d";
    entry["reason"] =
        slow == pieces.end()
            ? ""
            : "one piece goes element by element: " + slow->reason;
  } else if (slow != pieces.end() && !slow->reason.empty()) {
    entry["lowering"] = entry.getString("op") == "load" ? "gather" : "scatter";
    entry["reason"] = slow->reason;
  }
}

namespace {

/// What a GPU target made of a kernel. The pieces of an access have its
/// location.
struct Decisions {
  legalize::Report pieces;
  DenseMap<Location, SmallVector<xe::Outcome, 1>> onXe;
  /// The descriptors that each access uses, and why a load uses none.
  DenseMap<Location, int64_t> byTma;
  DenseMap<Location, std::string> notByTma;
  json::Array notes;

  void note(const Trimmed &trimmed) {
    for (const auto &[location, words] : trimmed.describe())
      notes.push_back(describeLine(location) + ": " + words);
  }

  LogicalResult decide(ModuleOp module, const cuda::Settings &settings) {
    FailureOr<cuda::Rewritten> result = cuda::rewrite(module, settings);
    if (failed(result))
      return failure();
    pieces = result->pieces;
    module.walk([&](Operation *op) {
      if (settings.device.blockCopy &&
          op->getName().stripDialect().starts_with("descriptor_"))
        ++byTma[op->getLoc()];
    });
    for (const auto &[location, reason] : result->raised.loads)
      if (!reason.empty())
        notByTma[location] = reason;
    if (const merge::Merged &merged = result->merged; merged.location)
      notes.push_back(describeLine(merged.location) + ": " + merged.note);
    note(result->trimmed);
    return success();
  }

  LogicalResult decide(ModuleOp module, const XeSettings &settings) {
    FailureOr<Findings> findings =
        runPipeline("xe", module, [&](OpPassManager &passes) {
          buildXePipeline(passes, settings);
        });
    if (failed(findings))
      return failure();
    pieces = findings->get<legalize::Report>();
    for (const xe::Outcome &outcome : findings->get<xe::Outcomes>().accesses)
      onXe[outcome.location].push_back(outcome);
    return success();
  }

  /// The CPU reads a slice where it lies, and copies the part that it inserts.
  LogicalResult decide(ModuleOp module, const cpu::Settings &settings) {
    if (failed(runPipeline("prepare", module, addPrepare)))
      return failure();
    module.walk([&](Operation *op) {
      if (isa<tile::SliceOp, tile::InsertOp>(op))
        pieces.slices.push_back({op->getLoc(), isa<tile::InsertOp>(op)});
    });
    if (!llvm::hasSingleElement(module.getOps<tt::FuncOp>()))
      return success();
    FailureOr<Findings> findings =
        runPipeline("trim", module, [&](OpPassManager &passes) {
          addCpuTrimming(passes, settings.values);
        });
    if (failed(findings))
      return failure();
    note(findings->get<Trimmed>());
    return success();
  }

  void describe(json::Object &entry, Location location) const {
    if (auto found = onXe.find(location); found != onXe.end())
      describeOnXe(entry, found->second);
    if (int64_t count = byTma.lookup(location)) {
      entry["lowering"] = "tma";
      entry["transfers"] = count;
      entry["reason"] = "";
    }
    if (notByTma.contains(location))
      entry["reason"] = "no TMA: " + notByTma.at(location);
  }
};

} // namespace

llvm::Expected<std::string> explain(Source source,
                                    const ExplainedTarget &target) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module || (module.getBody()->empty() && !findKernel(module)) ||
      failed(inlineCalls(module, /*keepNoinline=*/false)))
    return compilation.takeError();
  // Every op gets a location of its own, by which its pieces are known.
  Builder b(module);
  int64_t number = 0;
  module.walk([&](Operation *op) {
    op->setLoc(FusedLoc::get(module.getContext(), op->getLoc(),
                             b.getI64IntegerAttr(number++)));
  });
  Decisions decisions;
  OwningOpRef<ModuleOp> copy = module.clone();
  if (failed(std::visit(
          [&](const auto &settings) {
            return decisions.decide(*copy, settings);
          },
          target)) ||
      failed(compilation.run("prepare", addPrepare)))
    return compilation.takeError();

  AddressAnalysis analysis(module);
  json::Array accesses;
  module.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::of(op)) {
      json::Object entry =
          describeAccess(op, *access, analysis, /*onGpu=*/target.index() > 0);
      decisions.describe(entry, op->getLoc());
      accesses.push_back(std::move(entry));
    }
  });
  json::Object root{{"accesses", std::move(accesses)},
                    {"notes", std::move(decisions.notes)}};
  noteGathers(module, decisions.pieces);
  describePieces(decisions.pieces, root);
  return llvm::formatv("{0}", json::Value(std::move(root))).str();
}

} // namespace anytile
