#include "Transforms/Origins.h"

#include "Transforms/Checks.h"
#include "Transforms/MergePoints.h"

namespace anytile::checks {

static bool holdsPointers(Value value) {
  return isa<tt::PointerType>(elementOf(value));
}

/// Whether an op makes pointers that lead nowhere, such as the null ones that
/// `tl.cat` writes its parts over. They say nothing of where the others in
/// their tile came from.
static bool isPlaceholder(Operation *op) {
  if (auto cast = dyn_cast<tt::IntToPtrOp>(op))
    return uniformInteger(cast.getSrc()) == 0;
  return isa<ub::PoisonOp>(op);
}

namespace {

/// Where each pointer may flow.
class Flows {
public:
  explicit Flows(tt::FuncOp kernel) {
    kernel.getBody().walk([&](Operation *op) { follow(op); });
  }

  SetVector<Value> from(ArrayRef<Value> sources) const {
    SetVector<Value> reached(llvm::from_range, sources);
    for (size_t index = 0; index < reached.size(); ++index)
      reached.insert_range(next.lookup(reached[index]));
    return reached;
  }

  /// Pointers that come from no argument, such as those that were loaded.
  SmallVector<Value> unknown;

private:
  void follow(Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : mergePoint.sources)
        llvm::append_range(next[source->get()], mergePoint.targets);
    if (isa<scf::SCFDialect>(op->getDialect()) || isPlaceholder(op))
      return;
    // What enters a combiner or a map, or leaves it, may turn up in any of its
    // arguments and results.
    auto sources = llvm::to_vector_of<Value>(op->getOperands()),
         targets = llvm::to_vector_of<Value>(op->getResults());
    for (Region &region : op->getRegions()) {
      llvm::append_range(sources,
                         region.front().getTerminator()->getOperands());
      llvm::append_range(targets, region.getArguments());
    }
    llvm::erase_if(sources, std::not_fn(holdsPointers));
    llvm::erase_if(targets, std::not_fn(holdsPointers));
    if (sources.empty() || isAccess(op))
      return llvm::append_range(unknown, targets);
    for (Value source : sources)
      llvm::append_range(next[source], targets);
  }

  DenseMap<Value, SmallVector<Value, 2>> next;
};

} // namespace

Origins::Origins(tt::FuncOp kernel) {
  Flows flows(kernel);
  for (BlockArgument argument : kernel.getArguments()) {
    if (!holdsPointers(argument))
      continue;
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    names.push_back(named ? named.getName().str()
                          : "argument " +
                                std::to_string(argument.getArgNumber()));
    fromArray.push_back(flows.from(argument));
  }
  unknown = flows.from(flows.unknown);
}

SmallVector<int32_t> Origins::arraysOf(Value pointers) const {
  SmallVector<int32_t> arrays;
  for (auto [number, reached] : llvm::enumerate(fromArray))
    if (reached.contains(pointers))
      arrays.push_back(static_cast<int32_t>(number));
  return arrays;
}

} // namespace anytile::checks
