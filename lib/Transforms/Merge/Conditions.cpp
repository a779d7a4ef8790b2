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

/// How many neighbours in a row must share their tiles, on average.
static int64_t leastRunFor(const Sharing &sharing,
                           const ConditionOptions &options) {
  // Where loops have tails, the first programs of a run have too few rounds to
  // merge. Through Triton, they are slower for the registers that merging takes.
  constexpr int64_t kLeastRun = 16, kLeastRunWithTails = 64;
  if (options.forGenerator)
    return options.size;
  return llvm::any_of(sharing.loops, std::mem_fn(&Loop::hasTail))
             ? kLeastRunWithTails
             : kLeastRun;
}

static llvm::Error requireGain(const Sharing &sharing,
                               const ConditionOptions &options,
                               HostProgram &host) {
  constexpr int64_t kLeastRounds = 16, kLeastGroupsPerProcessor = 2;
  auto requireAtLeast = [&](Step step, int64_t least, StringRef otherwise) {
    host.require(host.add("less", host.constant(least - 1), step), otherwise);
  };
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
    requireAtLeast(run, leastRunFor(sharing, options),
                   "too few neighbours share their tiles");

  requireAtLeast(host.countPrograms(), options.size * kLeastGroupsPerProcessor * options.mustGainOn->processors,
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
  constexpr int64_t kMostRows = 128;
  Polynomials polynomials;
  HostProgram host(polynomials);
  if (options.mustGainOn)
    if (llvm::Error error =
            requireGain(sharing, options, host))
      return error;
  if (options.forGenerator) // It counts the rows along the axis in an i32.
    host.require(host.add("less", host.add("programs", sharing.axis),
                          host.constant(INT32_MAX / kMostRows)),
                 "the grid is too large");
  if (llvm::Error error =
          requireNoOverlap(kernel, sharing, options.shrinksGrid, host))
    return error;
  return host.toJson();
}

} // namespace anytile::merge
