#include "Target/Linalg/Roots.h"

#include "Dialect/Tile/Tile.h"
#include "Transforms/MergePoints.h"

namespace anytile::linalg_export {

/// Whether the pointers that `op` gives are those that it takes, moved.
static bool passesPointersOn(Operation *op) {
  return isa<tt::AddPtrOp, tt::SplatOp, tt::UnsplatOp, tt::BroadcastOp,
             tt::ExpandDimsOp, tt::TransOp, tt::ReshapeOp, tt::JoinOp,
             tt::SplitOp, tt::GatherOp, tile::SliceOp, tile::InsertOp,
             arith::SelectOp>(op) ||
         (isa<tt::BitcastOp>(op) &&
          op->getOperand(0).getType() == op->getResult(0).getType());
}

DenseMap<Value, Value> findRoots(tt::FuncOp function) {
  DenseMap<Value, SmallVector<Value, 2>> neighbours;
  DenseSet<Value> exposed;
  auto link = [&](ArrayRef<Value> values) {
    Value first;
    for (Value value : llvm::make_filter_range(values, holdsPointers)) {
      first = first ? first : value;
      neighbours[first].push_back(value);
      neighbours[value].push_back(first);
    }
  };
  function.getBody().walk([&](Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op)) {
      SmallVector<Value, 2> values = mergePoint.targets;
      for (OpOperand *source : mergePoint.sources)
        values.push_back(source->get());
      link(values);
    }
    if (isa<scf::SCFDialect>(op->getDialect()))
      return;
    SmallVector<Value> values(op->getOperands());
    llvm::append_range(values, op->getResults());
    if (passesPointersOn(op))
      return link(values);
    for (Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    bool isAccess = isa<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp>(op);
    exposed.insert_range(llvm::drop_begin(values, isAccess));
  });

  DenseMap<Value, Value> roots;
  for (Value argument : function.getArguments()) {
    if (!isa<tt::PointerType>(argument.getType()))
      continue;
    SetVector<Value> family;
    family.insert(argument);
    for (size_t at = 0; at < family.size(); ++at)
      family.insert_range(neighbours[family[at]]);
    auto isForeign = [&](Value value) {
      return exposed.contains(value) ||
             (value != argument &&
              llvm::is_contained(function.getArguments(), value));
    };
    if (llvm::none_of(family, isForeign))
      for (Value value : family)
        roots[value] = argument;
  }
  return roots;
}

} // namespace anytile::linalg_export
