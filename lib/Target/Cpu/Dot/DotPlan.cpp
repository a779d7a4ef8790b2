#include "Target/Cpu/Dot/DotPlan.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace anytile::cpu {

/// The packed rows of the left operand should stay in the first-level cache,
/// and a chunk of the right one in the second.
constexpr int64_t kMaxLeftBytes = 32 << 10, kMaxRightBytes = 256 << 10;
constexpr int64_t kMaxChunkWords = 512, kMaxRounds = 128,
                  kMaxCopiedBytes = 4 << 20;
/// The hardware follows about this many rows of weights at once.
constexpr int64_t kMaxStreams = 8;
/// Addresses this far apart share a set of the first-level cache, of which a
/// panel may take so many ways.
constexpr int64_t kWayBytes = 4096, kMaxWays = 5;

static int64_t ceilDiv(int64_t x, int64_t y) {
  return llvm::divideCeilSigned(x, y);
}

/// The size of the fewest even pieces, of at most `most`, that cover `extent`.
static int64_t evenPiece(int64_t extent, int64_t most) {
  return ceilDiv(extent, ceilDiv(extent, most));
}

static int64_t roundsInChunk(const DotProblem &problem, int64_t most) {
  if (!problem.canDefer)
    return 1;
  int64_t copied = kMaxCopiedBytes / std::max<int64_t>(problem.bytesInRound, 1);
  return std::clamp<int64_t>(std::min(most, copied), 1, kMaxRounds);
}

/// Whether lanes that are `stride` apart, over `span` elements, take one place
/// of each group or lie within one group.
static bool fitsGroups(const DotProblem &problem, int64_t stride,
                       int64_t span) {
  return llvm::all_of(problem.groups, [&](int64_t group) {
    return group == stride || group >= span;
  });
}

static std::optional<DotPlan> asInnerProducts(DotPlan plan,
                                              const DotProblem &problem,
                                              const Machine &machine) {
  const MicroKernel &kernel = *plan.kernel;
  if (!problem.isTurned || problem.rows > 2 * kFewRows ||
      !kernel.asLaneKernel() || kernel.flushesSubnormals)
    return std::nullopt;
  int64_t vectors = ceilDiv(problem.depth, plan.lanes * kernel.group);
  plan.words = vectors * plan.lanes;
  plan.rounds = roundsInChunk(
      problem, kMaxLeftBytes / (problem.rows * plan.words * plan.wordBytes));
  // Adding up the lanes of a sum takes about 3 instructions. Turning and
  // packing a vector of the right operand takes about 5.
  if (3 * problem.rows > 5 * vectors * plan.rounds)
    return std::nullopt;
  plan.takesInnerProducts = true;
  plan.blockRows = evenPiece(problem.rows, machine.vectorRegisters / 4);
  int64_t fit = (machine.vectorRegisters - 1) / (plan.blockRows + 1);
  plan.blockColumns = std::min<int64_t>(
      {problem.columns, kMaxStreams,
       fit < 4 ? fit : static_cast<int64_t>(llvm::bit_floor<uint64_t>(fit))});
  if (problem.hasSplitTable) {
    // Half of the registers are left for sums, and each lookup serves them all.
    plan.blockRows = evenPiece(problem.rows, machine.vectorRegisters / 2);
    plan.blockColumns =
        std::min<int64_t>(problem.columns, plan.blockRows > 2 ? 1 : 2);
    int64_t span = kVectorsInLookup * plan.stride * plan.lanes;
    plan.looksUpBytes = problem.hasShortEntries && plan.stride <= 2 &&
                        problem.depth % span == 0 &&
                        fitsGroups(problem, plan.stride, span);
  }
  plan.panels = ceilDiv(problem.columns, plan.blockColumns);
  return plan;
}

/// Few rows make a single block, as wide as the registers allow.
static int64_t vectorsInPanel(const DotPlan &plan, const DotProblem &problem,
                              const Machine &machine) {
  int64_t vectors = ceilDiv(problem.columns, plan.lanes),
          most = plan.kernel->maxVectors(machine);
  if (!plan.kernel->asLaneKernel())
    return evenPiece(vectors, most);
  if (int64_t fit = (machine.vectorRegisters - 1) / (problem.rows + 1);
      problem.rows <= kFewRows && fit > 1)
    return evenPiece(vectors, std::min(fit, kMaxStreams));
  // One vector is not left to make a panel alone.
  return vectors == most + 1 ? vectors : evenPiece(vectors, most);
}

static DotPlan asBlocks(DotPlan plan, const DotProblem &problem,
                        const Machine &machine) {
  const MicroKernel &kernel = *plan.kernel;
  int64_t vectors = vectorsInPanel(plan, problem, machine);
  plan.words = ceilDiv(problem.depth, kernel.group * kernel.wordsInStep) *
               kernel.wordsInStep;
  plan.blockColumns = vectors * plan.lanes;
  plan.panels = ceilDiv(problem.columns, plan.blockColumns);
  plan.blockRows = kernel.maxRows(machine, vectors);
  if (!kernel.sumsInTiles)
    plan.blockRows = std::min(plan.blockRows, problem.rows);

  int64_t pitch = problem.columns * problem.sumBytes;
  bool isRightReady =
      problem.isRightInArena && kernel.group == 1 &&
      problem.columns % plan.lanes == 0 &&
      problem.depth * std::gcd(pitch, kWayBytes) <= kMaxWays * kWayBytes;
  plan.packsRight = problem.isTurned || !kernel.asLaneKernel() ||
                    kernel.flushesSubnormals ||
                    (problem.rows > plan.blockRows && !isRightReady);
  if (plan.packsRight)
    plan.rounds = roundsInChunk(
        problem, std::min({kMaxChunkWords / plan.words,
                           kMaxLeftBytes /
                               (plan.blockRows * plan.words * plan.wordBytes),
                           kMaxRightBytes / plan.rightBytes()}));
  plan.packsLeft = !problem.isLeftInArena || kernel.group > 1 ||
                   plan.stride > 1 || plan.isDeferred();
  return plan;
}

static int64_t chooseStride(const DotPlan &plan, const DotProblem &problem) {
  constexpr int64_t kMaxStride = 8;
  if (!problem.isTurned || problem.groups.empty() || plan.kernel->group > 1)
    return 1;
  int64_t stride = *llvm::min_element(problem.groups),
          span = stride * plan.lanes;
  bool fits = fitsGroups(problem, stride, span);
  return fits && stride <= kMaxStride && problem.depth % span == 0 ? stride : 1;
}

DotPlan DotPlan::choose(const DotProblem &problem, const MicroKernel &kernel,
                        const Machine &machine) {
  DotPlan plan{.kernel = &kernel,
               .lanes = machine.vectorBytes / problem.sumBytes,
               .wordBytes =
                   kernel.wordBytes ? kernel.wordBytes : problem.sumBytes};
  plan.stride = chooseStride(plan, problem);
  if (std::optional<DotPlan> inner = asInnerProducts(plan, problem, machine))
    return *inner;
  return asBlocks(plan, problem, machine);
}

int64_t DotPlan::stepsInTurn(int64_t depth) const {
  constexpr int64_t kUnrolledSteps = 2;
  if (looksUpBytes)
    return kVectorsInLookup * stride;
  return std::max(stride,
                  std::gcd(depth / (lanes * kernel->group), kUnrolledSteps));
}

int64_t DotPlan::leftPitch() const {
  return (ceilDiv(rounds * words * wordBytes, kLineBytes) + 1) * kLineBytes;
}

int64_t DotPlan::rightPitch() const { return blockColumns * wordBytes; }

int64_t DotPlan::rightBytes() const {
  return panels * rounds * words * rightPitch();
}

std::string DotPlan::describe() const {
  std::string text =
      llvm::formatv("{0}, {1} of {2}x{3}", kernel->name,
                    takesInnerProducts ? "inner products" : "blocks", blockRows,
                    blockColumns);
  if (packsRight)
    text += ", packed";
  if (isDeferred())
    text += llvm::formatv(", {0} rounds at a time", rounds);
  return text;
}

} // namespace anytile::cpu
