#include "Transforms/Merge/Gain.h"

#include "Launch/HostProgram.h"
#include "Transforms/Merge/Dependence.h"

namespace anytile::merge {

using cuda::HostProgram;
using Step = HostProgram::Step;

/// The first values of what `compare` compares, if those are only sums of what
/// `search` carries and of what lies outside it, as in `while high - low > 1`.
static SmallVector<Value> limitsIn(arith::CmpIOp compare, Operation *search) {
  SmallVector<Value> limits;
  SetVector<Value> parts(compare->operand_begin(), compare->operand_end());
  for (size_t at = 0; at < parts.size(); ++at) {
    Operation *op = ownerOf(parts[at]);
    if (op == search)
      limits.push_back(sourcesOf(parts[at])[0]);
    else if (!search->isAncestor(op))
      limits.push_back(parts[at]);
    else if (isa<arith::AddIOp, arith::SubIOp, arith::ExtSIOp>(op))
      parts.insert_range(op->getOperands());
    else
      return {};
  }
  return limits;
}

/// Integers between which the result of a search is taken to lie.
static SmallVector<Value> limitsOf(Operation *search) {
  SmallVector<Value> limits;
  if (auto loop = dyn_cast<scf::WhileOp>(search))
    for (auto compare : loop.getBefore().getOps<arith::CmpIOp>())
      llvm::append_range(limits, limitsIn(compare, search));
  if (isa<scf::ForOp>(search))
    llvm::append_range(limits, search->getOperands());
  llvm::erase_if(limits, [](Value it) { return !it.getType().isInteger(); });
  return limits;
}

/// How many neighbours have one value of `key`, on average, if the host can
/// tell. A search is taken to give neighbours near results. This decides only
/// how fast a launch is, and never what it computes.
static std::optional<Step> runLengthOf(Value key, Step programs,
                                       HostProgram &host) {
  Operation *op = key.getDefiningOp();
  if (isa<arith::DivSIOp, arith::DivUIOp>(op) && programIdIn(op->getOperand(0)))
    return host.of(op->getOperand(1));
  if (isa<tt::ReduceOp>(op)) // As in `sum(starts <= id)`.
    return host.add("div", programs,
                    host.constant(shapeOf(op->getOperand(0))[0]));
  SmallVector<Value> limits = limitsOf(op);
  if (limits.size() < 2)
    return std::nullopt;
  Step least = host.of(limits[0]), greatest = least;
  for (Value limit : limits) {
    least = host.add("min", least, host.of(limit));
    greatest = host.add("max", greatest, host.of(limit));
  }
  Step values = host.add("sub", greatest, least);
  return host.add("div", programs, host.add("max", values, host.constant(1)));
}

/// The least such run, over the keys and the grid.
static std::optional<Step> runLengthOf(const Sharing &sharing,
                                       HostProgram &host) {
  Step programs = host.add("programs", sharing.axis), least = programs;
  auto mark = host.mark();
  for (Value key : sharing.keys) {
    std::optional<Step> run = runLengthOf(key, programs, host);
    if (!run || host.isBlindSince(mark)) {
      host.rewind(mark);
      return std::nullopt;
    }
    least = host.add("min", least, *run);
  }
  return least;
}

/// About how much greater `scalar` is in each program of a run than in the one
/// before.
static double growthOf(Value scalar, const Sharing &sharing,
                       unsigned depth = 0) {
  constexpr unsigned kMostDepth = 14;
  Operation *op = scalar.getDefiningOp();
  if (!op || depth > kMostDepth || llvm::is_contained(sharing.keys, scalar))
    return 0;
  if (auto id = dyn_cast<tt::ProgramIdOp>(op))
    return static_cast<unsigned>(id.getAxis()) == sharing.axis ? 1 : 0;
  auto of = [&](unsigned number) {
    return growthOf(op->getOperand(number), sharing, depth + 1);
  };
  if (isa<arith::ExtSIOp, arith::TruncIOp>(op))
    return of(0);
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return of(0) + (isa<arith::AddIOp>(op) ? of(1) : -of(1));
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
    return std::max(of(0), of(1));
  if (!isa<arith::MulIOp, arith::DivSIOp>(op))
    return 0;
  auto factor =
      static_cast<double>(uniformInteger(op->getOperand(1)).value_or(0));
  if (factor == 0)
    return 0;
  return isa<arith::MulIOp>(op) ? of(0) * factor : of(0) / factor;
}

/// How many neighbours in a row must share their tiles, on average. Where loops
/// have tails, the first programs of a run have too few rounds to gain.
static int64_t leastRunFor(const Sharing &sharing, Grouping grouping) {
  constexpr int64_t kLeastRun = 16, kLeastRunWithTails = 64;
  if (grouping.forGenerator && !sharing.keys.empty() &&
      sharing.hasEqualKeysIn(grouping.size))
    return grouping.size;
  bool hasTails = llvm::any_of(sharing.loops, std::mem_fn(&Loop::hasTail));
  int64_t least =
      hasTails && !grouping.forGenerator ? kLeastRunWithTails : kLeastRun;
  // A merged block takes longer to start, which a short sequence never repays.
  constexpr double kLeastRoundsOfRun = 8, kLeastGrowth = 1.0 / 1024;
  for (Loop loop : sharing.loops) {
    double growth = growthOf(loop.op.getUpperBound(), sharing) /
                    static_cast<double>(loop.step);
    if (growth >= kLeastGrowth)
      least = std::max(least, static_cast<int64_t>(kLeastRoundsOfRun / growth));
  }
  return least;
}

llvm::Expected<llvm::json::Object> conditionsOfGain(const Sharing &sharing,
                                                    Grouping grouping,
                                                    const Device &device) {
  constexpr int64_t kLeastRounds = 16;
  Polynomials polynomials;
  HostProgram host(polynomials);
  std::optional<Step> run = runLengthOf(sharing, host);
  if (!run)
    return llvm::createStringError(
        "a launch does not show how many of its programs share their tiles");
  host.requireAtLeast(*run, leastRunFor(sharing, grouping),
                      "too few neighbours share their tiles");

  int64_t perProcessor = grouping.forGenerator
                             ? std::max<int64_t>(grouping.size, 4)
                             : 2 * grouping.size;
  host.requireAtLeast(host.countPrograms(), perProcessor * device.processors,
                      "too few programs would be left to fill the GPU");

  auto mark = host.mark();
  Step rounds = host.constant(0);
  for (Loop loop : sharing.loops)
    if (loop.isShared) {
      Step length = host.add("sub", host.of(loop.op.getUpperBound()),
                             host.of(loop.op.getLowerBound()));
      rounds = host.add("max", rounds,
                        host.add("div", length, host.constant(loop.step)));
    }
  host.requireAtLeast(host.add("top", rounds), kLeastRounds,
                      "its loops are short");
  if (host.isBlindSince(mark)) // Each group then judges by its own bounds.
    host.rewind(mark);
  return host.toJson();
}

static int64_t widestDotOf(tt::FuncOp kernel) {
  int64_t columns = 0;
  kernel.walk([&](tt::DotOp dot) {
    columns = std::max(columns, shapeOf(dot.getType()).back());
  });
  return columns;
}

/// A native block runs its rounds several times as fast, but fewer such blocks
/// fit at once. So it gains if all fit. In a larger launch of short loops it
/// loses, unless it has less to do and neighbours share few tiles in the cache.
llvm::json::Object conditionsOfGainByPadding(tt::FuncOp kernel,
                                             const Device &device) {
  constexpr int64_t kNarrowHead = 64, kWidestOfThreeBlocks = 96,
                    kLeastRunOfPrefill = 4;
  int64_t head = widestDotOf(kernel);
  // A few programs of a decode always return at once.
  int64_t mostPrograms = head <= kWidestOfThreeBlocks
                             ? 3 * device.processors
                             : 5 * device.processors / 2;
  Polynomials polynomials;
  HostProgram host(polynomials);
  Step allFit =
      host.add("less", host.countPrograms(), host.constant(mostPrograms + 1));
  bool tritonPads = head > kNarrowHead && !llvm::isPowerOf2_64(head);
  Step gainsAnyway = host.constant(tritonPads ? 1 : 0);
  for (unsigned axis : {0, 1, 2})
    if (std::optional<Sharing> sharing = Sharing::find(kernel, axis))
      if (std::optional<Step> run = runLengthOf(*sharing, host))
        gainsAnyway =
            host.add("min", gainsAnyway,
                     host.add("less", *run, host.constant(kLeastRunOfPrefill)));
  host.require(host.add("max", allFit, gainsAnyway),
               "so many programs of few rows are not known to gain");
  return host.toJson();
}

} // namespace anytile::merge
