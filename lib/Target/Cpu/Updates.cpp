#include "Target/Cpu/Updates.h"

#include "Transforms/MergePoints.h"

namespace anytile::cpu {

DenseSet<Value> findUpdatedTiles(tt::FuncOp kernel) {
  SetVector<Value> updated;
  DenseMap<Value, SmallVector<Value, 2>> sourcesOf;
  kernel.walk([&](Operation *op) {
    if (auto insert = dyn_cast<tile::InsertOp>(op))
      updated.insert(insert.getDest());
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (Value target : mergePoint.targets)
        for (OpOperand *source : mergePoint.sources)
          sourcesOf[target].push_back(source->get());
  });
  for (size_t index = 0; index < updated.size(); ++index)
    updated.insert_range(sourcesOf.lookup(updated[index]));
  return {updated.begin(), updated.end()};
}

SmallVector<Value> findPartsToCopy(const DenseSet<Value> &updated) {
  SmallVector<Value> parts;
  for (Value tile : updated)
    for (Operation *user : tile.getUsers())
      if (isa<tile::SliceOp, tt::GatherOp>(user) &&
          2 * countElements(shapeOf(user->getResult(0))) <=
              countElements(shapeOf(tile)))
        parts.push_back(user->getResult(0));
  return parts;
}

} // namespace anytile::cpu
