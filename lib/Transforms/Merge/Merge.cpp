// Decides whether to merge, how many programs, and along which axis.

#include "Transforms/Merge/Merge.h"

#include "Launch/TensorMap.h"
#include "Transforms/Merge/Assemble.h"
#include "Transforms/Merge/Conditions.h"
#include "Transforms/Merge/Dependence.h"
#include "Transforms/Merge/Gain.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::merge {

/// Those of `wgmma`.
constexpr int64_t kRows = 64;
constexpr int64_t kMostMembers = 8;

static int64_t rowsOf(tt::DotOp dot) {
  return shapeOf(dot.getType())[rankOf(dot) - 2];
}

static bool isSmall(tt::DotOp dot) { return 2 * rowsOf(dot) <= kRows; }

bool hasSmallDots(ModuleOp module) {
  auto visit = [](tt::DotOp dot) {
    return isSmall(dot) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return contains<scf::ForOp>(module) && module.walk(visit).wasInterrupted();
}

/// Whether it may ask which thread or block it runs in.
static bool mayReadRegisters(Operation *op) {
  if (auto assembly = dyn_cast<tt::InlineAsmOp>(op))
    return assembly.getAsmString().contains('%');
  return isa<tt::ExternOp>(op) && op->getNumOperands() == 0;
}

/// Why `op` keeps a kernel from being merged; empty if it does not.
static std::string obstacleIn(Operation *op, const DenseSet<Operation *> &early,
                              int64_t size) {
  constexpr unsigned kMostAxes = 8;
  for (Type type : op->getResultTypes())
    if (shapeOf(type).size() > kMostAxes ||
        countElements(shapeOf(type)) * size > kMaxElements)
      return "a tile would be too large";
  if (llvm::any_of(op->getOperandTypes(), blockOf))
    return "it uses tensor descriptors";
  if (isa<tt::LoadOp>(op))
    return early.contains(op) ? ""
                              : "this load is volatile, or may follow a store";
  if (isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(op))
    return contains<tt::StoreOp>(op) ? "this combiner stores" : "";
  if (isa<tt::StoreOp>(op) || isControlFlow(op) || isAssumption(op) ||
      (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
       !mayReadRegisters(op)))
    return "";
  return ("this " + op->getName().stripDialect() +
          " must run once in each program")
      .str();
}

static llvm::Error mergeAlong(tt::FuncOp kernel, const Sharing &sharing,
                              const Device &device, Options options,
                              Merged &merged) {
  merged.axis = sharing.axis;
  // Only then are the programs that are left out few or short.
  bool leavesFewOut = sharing.keys.empty() &&
                      llvm::none_of(sharing.loops, std::mem_fn(&Loop::hasHead));
  merged.shrinksGrid = options.forGenerator || leavesFewOut;
  Grouping grouping{merged.programs, merged.shrinksGrid, options.forGenerator};
  if (!options.isForced)
    if (llvm::Error error =
            conditionsOfGain(sharing, grouping, device).moveInto(merged.gain))
      return error;
  if (llvm::Error error =
          conditionsOf(kernel, sharing, grouping).moveInto(merged.host))
    return error;
  return assemble(kernel, sharing, merged, options);
}

static Merged refuse(Operation *op, const Twine &reason) {
  return {.location = op->getLoc(),
          .note = ("programs are not merged: " + reason).str()};
}

static std::optional<Merged> findObstacle(tt::FuncOp kernel, int64_t size) {
  // The analyses take more than linear time.
  constexpr int64_t kMostValues = 20'000;
  std::optional<Merged> refusal;
  int64_t values = 0;
  DenseSet<Operation *> early = cuda::loadsBeforeAnyWrite(kernel);
  kernel.getBody().walk([&](Operation *op) {
    values += op->getNumResults();
    std::string obstacle = values > kMostValues ? "the kernel is too large"
                                                : obstacleIn(op, early, size);
    if (obstacle.empty())
      return WalkResult::advance();
    refusal = refuse(op, obstacle);
    return WalkResult::interrupt();
  });
  return refusal;
}

static tt::DotOp tallestDotOf(tt::FuncOp kernel) {
  tt::DotOp tallest;
  kernel.walk([&](tt::DotOp dot) {
    if (!tallest || rowsOf(dot) > rowsOf(tallest))
      tallest = dot;
  });
  return tallest;
}

static bool multipliesOnlyHalves(tt::FuncOp kernel) {
  auto visit = [](tt::DotOp dot) {
    return WalkResult(success(bitsOf(dot.getA().getType()) == 16));
  };
  return !kernel.walk(visit).wasInterrupted();
}

/// How many programs with dots of these rows make a group.
static int64_t groupSizeFor(int64_t rows, bool forGenerator) {
  if (forGenerator && rows == kRows)
    return 2;
  if (2 * rows > kRows)
    return 1;
  int64_t size =
      std::min<int64_t>(kRows / llvm::PowerOf2Ceil(rows), kMostMembers);
  return forGenerator && rows * size != kRows ? 1 : size;
}

/// The bytes of the tiles that a round multiplies by.
static int64_t bytesPerRound(Loop loop) {
  SetVector<Value> tiles;
  for (tt::DotOp dot : loop.op.getOps<tt::DotOp>()) {
    auto transpose = dot.getB().getDefiningOp<tt::TransOp>();
    tiles.insert(transpose ? transpose.getSrc() : dot.getB());
  }
  int64_t bytes = 0;
  for (Value tile : tiles)
    bytes += countElements(shapeOf(tile)) * bytesOf(tile.getType());
  return bytes;
}

/// Programs that already fill a `wgmma` gain only by loading less. That has
/// been measured for attention, in pairs that always stay together, where the
/// tiles are large or are looked up in a table.
static bool gainsInPairs(const Sharing &sharing) {
  constexpr int64_t kLargeRound = 32 << 10;
  auto gains = [&](Loop loop) {
    return llvm::hasNItemsOrMore(loop.op.getOps<tt::DotOp>(), 2) &&
           (!sharing.keys.empty() || bytesPerRound(loop) > kLargeRound);
  };
  return sharing.alwaysReachesLoops() && sharing.hasEqualKeysIn(2) &&
         llvm::all_of(sharing.loops, gains);
}

std::array<int64_t, 3> groupOf(tt::FuncOp kernel) {
  std::array<int64_t, 3> group = {1, 1, 1};
  if (auto stored = kernel->getAttrOfType<DenseI64ArrayAttr>(kGroup))
    for (auto [size, given] : llvm::zip(group, stored.asArrayRef()))
      size = std::clamp<int64_t>(given, 1, kMostMembers);
  return group;
}

Padded padRows(tt::FuncOp kernel, const Device &device) {
  tt::DotOp tallest = tallestDotOf(kernel);
  if (!tallest || !isSmall(tallest))
    return {};
  int64_t rows = rowsOf(tallest);
  int64_t size = groupSizeFor(rows, /*forGenerator=*/true);
  if (size == 1 || findObstacle(kernel, size))
    return {};
  Padded padded{rows, conditionsOfGainByPadding(kernel, device)};
  if (llvm::errorToBool(assembleAlone(kernel, size)))
    return {};
  kernel->setAttr(kHadFewRows, UnitAttr::get(kernel.getContext()));
  simplify(kernel->getParentOfType<ModuleOp>());
  return padded;
}

static Merged tryToMerge(tt::FuncOp kernel, const Device &device,
                         Options options) {
  tt::DotOp tallest = tallestDotOf(kernel);
  int64_t rows = tallest ? rowsOf(tallest) : 0;
  int64_t size = tallest ? groupSizeFor(rows, options.forGenerator) : 1;
  if (size == 1)
    return {};
  if (!options.isForced &&
      !(device.hasWarpgroups && multipliesOnlyHalves(kernel) &&
        rows * size % kRows == 0))
    return refuse(tallest, "such a dot is not known to gain");

  if (std::optional<Merged> refusal = findObstacle(kernel, size))
    return std::move(*refusal);

  SmallVector<Sharing, 0> candidates;
  for (unsigned axis : {0, 1, 2})
    if (std::optional<Sharing> sharing = Sharing::find(kernel, axis))
      candidates.push_back(std::move(*sharing));
  llvm::stable_sort(candidates, [](const Sharing &x, const Sharing &y) {
    return x.keys.size() < y.keys.size();
  });
  Merged refusal =
      refuse(tallest, "neighbours are not seen to share a loop's tiles");
  for (const Sharing &sharing : candidates) {
    Merged merged{.programs = size, .location = tallest.getLoc()};
    if (rows == kRows && !options.isForced && !gainsInPairs(sharing)) {
      refusal = refuse(tallest, "such programs are not known to gain");
      continue;
    }
    if (llvm::Error error =
            mergeAlong(kernel, sharing, device, options, merged)) {
      refusal = refuse(tallest, toString(std::move(error)));
      continue;
    }
    if (options.forGenerator && rows < kRows)
      kernel->setAttr(kHadFewRows, UnitAttr::get(kernel.getContext()));
    merged.note = llvm::formatv("{0} programs along axis {1} are merged, so "
                                "that a dot of {2} rows has {3}",
                                size, sharing.axis, rows, rows * size);
    auto module = kernel->getParentOfType<ModuleOp>();
    options.forGenerator ? simplify(module) : removeRedundancy(module);
    return merged;
  }
  return refusal;
}

Merged mergePrograms(tt::FuncOp kernel, const Device &device, Options options) {
  Merged merged = tryToMerge(kernel, device, options);
  // Nobody expects programs of 64 rows to merge, unless they have asked.
  bool isWorthANote = merged.programs > 1 || options.isForced ||
                      (merged.location && isSmall(tallestDotOf(kernel)));
  return isWorthANote ? std::move(merged) : Merged();
}

} // namespace anytile::merge
