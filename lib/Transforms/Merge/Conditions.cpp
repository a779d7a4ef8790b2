#include "Transforms/Merge/Conditions.h"

#include "Launch/HostProgram.h"
#include "Transforms/Merge/Dependence.h"

#include <set>

namespace anytile::merge {

using cuda::HostProgram;
using Step = HostProgram::Step;

/// Adds the arguments whose arrays `pointers` may point into. False if it may
/// point anywhere.
static bool addArrays(Value pointers, std::set<unsigned> &arrays) {
  DenseSet<Value> seen;
  for (SmallVector<Value> pending = {pointers}; !pending.empty();) {
    Value value = pending.pop_back_val();
    if (!isa<tt::PointerType>(elementOf(value)) || !seen.insert(value).second)
      continue;
    if (std::optional<unsigned> number = argumentOf(value)) {
      arrays.insert(*number);
      continue;
    }
    Operation *op = ownerOf(value);
    if (isa<tt::IntToPtrOp, tt::LoadOp, tt::ExternOp, tt::InlineAsmOp>(op) ||
        (op->getNumRegions() > 0 && !isControlFlow(op)))
      return false;
    llvm::append_range(pending, dependenciesOf(value));
  }
  return true;
}

/// A `while` that loads what another program stores may be waiting for it. And
/// where each member has a block, a late one must probe what the early ones
/// did, whatever they have stored since.
static llvm::Error requireNoOverlap(tt::FuncOp kernel, const Sharing &sharing,
                                    bool shrinksGrid, HostProgram &host) {
  auto steers = [&](Operation *op) {
    for (; op; op = op->getParentOp())
      if (isa<scf::WhileOp>(op) || (!shrinksGrid && sharing.probe.contains(op)))
        return true;
    return false;
  };
  std::set<unsigned> read, written;
  bool knowsReads = true, knowsWrites = true;
  kernel.walk([&](Operation *op) {
    if (auto load = dyn_cast<tt::LoadOp>(op); load && steers(load))
      knowsReads &= addArrays(load.getPtr(), read);
    if (auto store = dyn_cast<tt::StoreOp>(op))
      knowsWrites &= addArrays(store.getPtr(), written);
  });
  constexpr StringLiteral kMayOverlap =
      "it may store into an array that steers its programs";
  if (!knowsReads || (!knowsWrites && !read.empty()))
    return llvm::createStringError(kMayOverlap);
  auto endsBefore = [&](unsigned x, unsigned y) {
    return host.add("less", host.add("argument", kernel.getNumArguments() + x),
                    host.add("argument", y));
  };
  for (unsigned x : read)
    for (unsigned y : written) {
      if (x == y)
        return llvm::createStringError(kMayOverlap);
      host.require(host.add("max", endsBefore(x, y), endsBefore(y, x)),
                   kMayOverlap);
    }
  return llvm::Error::success();
}

/// The values between which a search moves, as in `while low < high`.
static SmallVector<Value> limitsOf(scf::WhileOp search) {
  auto startOf = [&](Value value) -> Value {
    if (ownerOf(value) == search)
      return sourcesOf(value)[0];
    return search->isAncestor(ownerOf(value)) ? Value() : value;
  };
  for (auto compare : search.getBefore().getOps<arith::CmpIOp>()) {
    SmallVector<Value> limits =
        llvm::map_to_vector(compare->getOperands(), startOf);
    if (!llvm::is_contained(limits, Value()) && !isTile(compare))
      return limits;
  }
  return {};
}

/// The least number of neighbours that have one value of `key`, on average, if
/// the host can tell. A search is taken to give neighbours near results. This
/// decides only how fast a launch is, and never what it computes.
static std::optional<Step> runLengthOf(Value key, Step programs,
                                       HostProgram &host) {
  Operation *op = key.getDefiningOp();
  if (isa<arith::DivSIOp, arith::DivUIOp>(op) &&
      op->getOperand(0).getDefiningOp<tt::ProgramIdOp>())
    return host.of(op->getOperand(1));
  SmallVector<Value> limits;
  if (auto search = dyn_cast<scf::WhileOp>(op))
    limits = limitsOf(search);
  if (auto search = dyn_cast<scf::ForOp>(op))
    limits = {search.getLowerBound(), search.getUpperBound()};
  if (limits.empty())
    return std::nullopt;
  Step low = host.of(limits[0]), high = host.of(limits[1]);
  Step distance =
      host.add("max", host.add("sub", high, low), host.add("sub", low, high));
  return host.add("div", programs, host.add("max", distance, host.constant(1)));
}

static llvm::Error requireGain(const Sharing &sharing, int64_t size,
                               const Device &device, HostProgram &host) {
  // Where loops have tails, the first programs of a run have too few rounds to
  // merge, and are slower for the registers that merging takes.
  constexpr int64_t kLeastRun = 16, kLeastRunWithTails = 64, kLeastRounds = 16,
                    kLeastGroupsPerProcessor = 2;
  auto requireAtLeast = [&](Step step, int64_t least, StringRef otherwise) {
    host.require(host.add("less", host.constant(least - 1), step), otherwise);
  };
  bool hasTails = llvm::any_of(sharing.loops, std::mem_fn(&Loop::hasTail));
  SmallVector<Step> runs = {host.add("programs", sharing.axis)};
  for (Value key : sharing.keys) {
    auto mark = host.mark();
    std::optional<Step> run = runLengthOf(key, runs[0], host);
    if (!run || host.isBlindSince(mark))
      return llvm::createStringError(
          "a launch does not show how many of its programs share their tiles");
    runs.push_back(*run);
  }
  for (Step run : runs)
    requireAtLeast(run, hasTails ? kLeastRunWithTails : kLeastRun,
                   "too few neighbours share their tiles");

  Step programs = host.constant(1);
  for (int axis : {0, 1, 2})
    programs = host.add("mul", programs, host.add("programs", axis));
  requireAtLeast(programs, size * kLeastGroupsPerProcessor * device.processors,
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
  requireAtLeast(host.add("top", rounds), kLeastRounds, "its loops are short");
  if (host.isBlindSince(mark)) // Each group then judges by its own bounds.
    host.rewind(mark);
  return llvm::Error::success();
}

llvm::Expected<llvm::json::Object>
conditionsOf(tt::FuncOp kernel, const Sharing &sharing,
             const ConditionOptions &options) {
  Polynomials polynomials;
  HostProgram host(polynomials);
  if (options.mustGainOn)
    if (llvm::Error error =
            requireGain(sharing, options.size, *options.mustGainOn, host))
      return error;
  if (llvm::Error error =
          requireNoOverlap(kernel, sharing, options.shrinksGrid, host))
    return error;
  return host.toJson();
}

} // namespace anytile::merge
