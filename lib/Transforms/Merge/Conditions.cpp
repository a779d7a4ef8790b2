#include "Transforms/Merge/Conditions.h"

#include "Launch/HostProgram.h"
#include "Transforms/Merge/Dependence.h"

#include <set>

namespace anytile::merge {

using cuda::HostProgram;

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

llvm::Expected<llvm::json::Object>
conditionsOf(tt::FuncOp kernel, const Sharing &sharing, Grouping grouping) {
  constexpr int64_t kMostRows = 128;
  Polynomials polynomials;
  HostProgram host(polynomials);
  if (grouping.forGenerator) {
    // It counts the rows along the axis in an i32. It needs no test of overlap,
    // since it refuses any `while` that loads what the kernel may write.
    host.require(host.add("less", host.add("programs", sharing.axis),
                          host.constant(INT32_MAX / kMostRows)),
                 "the grid is too large");
  } else if (llvm::Error error = requireNoOverlap(kernel, sharing,
                                                  grouping.shrinksGrid, host)) {
    return error;
  }
  return host.toJson();
}

} // namespace anytile::merge
