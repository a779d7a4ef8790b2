// Runs loops twice, where the sums that they carry do not fit in registers.
//
// With a head of 192, the gradients of the keys and of the values take 192
// registers, and the scores 64 more. So the loops run once for what the first
// store needs, and again for the rest. The first result waits in shared memory
// meanwhile, since its store must not move above the loads of the second run.

#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile::hopper {

static bool hasTooManySums(Operation *root) {
  auto visit = [](scf::ForOp loop) {
    int64_t registers = 0, carried = 0;
    for (tt::DotOp dot : loop.getOps<tt::DotOp>()) {
      registers += shapeOf(dot.getType())[1] / 2;
      carried += isa<BlockArgument>(dot.getC());
    }
    return WalkResult(success(carried < 2 || registers + kSpareRegisters <=
                                                 kMostConsumerRegisters));
  };
  return root->walk(visit).wasInterrupted();
}

/// Takes a block of loops that are followed by stores.
static bool splitBlock(Block &block, int64_t rows) {
  auto first = llvm::find_if(
      block, [](Operation &op) { return contains<tt::DotOp>(&op); });
  auto last = std::find_if(first, block.end(), [](Operation &op) {
    return contains<tt::StoreOp>(&op);
  });
  auto store =
      last == block.end() ? tt::StoreOp() : dyn_cast<tt::StoreOp>(*last);
  auto ops = llvm::make_pointer_range(llvm::make_range(first, last));
  if (!store || llvm::none_of(ops, hasTooManySums) ||
      !hasWholeRows(store.getValue().getType(), rows) ||
      !llvm::is_contained(ops, store.getValue().getDefiningOp()))
    return false;
  OpBuilder b(&*first);
  IRMapping firstRun;
  for (Operation *op : llvm::to_vector(ops))
    b.clone(*op, firstRun);
  store.getValueMutable().set(firstRun.lookup(store.getValue()));
  store->setAttr(kWaitsInShared, b.getUnitAttr());
  return true;
}

void splitLargeLoops(tt::FuncOp kernel) {
  int64_t rows = rowsOf(kernel);
  SmallVector<Block *> blocks;
  kernel.walk([&](Block *block) { blocks.push_back(block); });
  bool isChanged = false;
  for (Block *block : blocks)
    isChanged |= splitBlock(*block, rows);
  if (isChanged)
    removeDeadCycles(kernel->getParentOfType<ModuleOp>());
}

} // namespace anytile::hopper
