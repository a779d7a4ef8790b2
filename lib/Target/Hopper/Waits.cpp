// Products run in the background, and end in the order that they started. This
// waits for each one just before its result is used, and releases each slot
// once all that reads it has ended.
//
// No product runs past the end of its block, except in a loop that only
// accumulates. There each round waits for the one before it, so that the tensor
// cores never stand idle. That holds a second slot, so it needs a third.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/TilePass.h"

namespace anytile::hopper {
namespace {

sm90::MmaOp overlappingProductOf(scf::ForOp loop) {
  sm90::MmaOp product = accumulatingProductOf(loop);
  auto isShort = [](sm90::WaitOp wait) {
    return sm90::ringOf(wait).getSlots() < 3;
  };
  return llvm::any_of(loop.getOps<sm90::WaitOp>(), isShort) ? sm90::MmaOp()
                                                            : product;
}

class BlockWaits {
public:
  explicit BlockWaits(Block &block) : block(block) {}

  void run() {
    auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
    accumulating = loop ? overlappingProductOf(loop) : sm90::MmaOp();
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      awaitOperandsOf(op);
      releaseBefore(op);
      if (auto product = dyn_cast<sm90::MmaOp>(op))
        running.push_back(product);
      if (auto wait = dyn_cast<sm90::WaitOp>(op))
        held.push_back(wait);
      if (auto inner = dyn_cast<scf::ForOp>(op);
          inner && overlappingProductOf(inner))
        accumulatingLoops.push_back(inner);
    }
    if (accumulating)
      awaitPreviousRound(loop);
    for (scf::ForOp inner : accumulatingLoops)
      awaitLastRound(inner);
  }

private:
  static bool uses(Operation *op, Value value) {
    return llvm::any_of(value.getUsers(),
                        [&](Operation *user) { return op->isAncestor(user); });
  }

  /// Whether control leaves the block at `op`, or may start products elsewhere.
  static bool needsAll(Operation *op) {
    return op->hasTrait<OpTrait::IsTerminator>() || isa<sm90::WriteOp>(op) ||
           (op->getNumRegions() > 0 && contains<sm90::MmaOp>(op));
  }

  void awaitOperandsOf(Operation *op) {
    size_t count = needsAll(op) ? running.size() : 0;
    for (size_t place = count; place < running.size(); ++place)
      if (uses(op, running[place]))
        count = place + 1;
    if (count == 0 || accumulating)
      return;
    TileBuilder b(op);
    for (; count > 0; --count) {
      Value result = running.front();
      running.erase(running.begin());
      await(b, result, running.size());
    }
  }

  static void await(TileBuilder &b, ValueRange results, size_t pending) {
    auto wait = b.make<sm90::MmaWaitOp>(results.getTypes(), results, pending);
    for (auto [result, ready] : llvm::zip(results, wait.getResults()))
      result.replaceAllUsesExcept(ready, wait);
  }

  void releaseBefore(Operation *op) {
    auto hasEnded = [&](Operation *user) {
      return block.findAncestorOpInBlock(*user)->isBeforeInBlock(op) &&
             !llvm::is_contained(running, user);
    };
    TileBuilder b(op);
    llvm::erase_if(held, [&](sm90::WaitOp wait) {
      if (!llvm::all_of(wait->getUsers(), hasEnded))
        return false;
      b.setLoc(wait.getLoc());
      b.make<sm90::ReleaseOp>(wait.getRing(), /*previous=*/false);
      return true;
    });
  }

  /// Releases the slots that a loop's product reads and that the loop waits
  /// for.
  static void releaseOperands(TileBuilder &b, scf::ForOp loop, Value condition,
                              bool previous) {
    sm90::MmaOp product = accumulatingProductOf(loop);
    b.setInsertionPointToStart(b.make<scf::IfOp>(condition).thenBlock());
    for (sm90::WaitOp wait : loop.getOps<sm90::WaitOp>())
      if (uses(product, wait))
        b.make<sm90::ReleaseOp>(wait.getRing(), previous);
  }

  void awaitPreviousRound(scf::ForOp loop) {
    TileBuilder b(block.getTerminator());
    await(b, {}, 1);
    Value isLater = b.make<arith::CmpIOp>(
        arith::CmpIPredicate::ne, loop.getInductionVar(), loop.getLowerBound());
    releaseOperands(b, loop, isLater, /*previous=*/true);
  }

  /// Moves below a loop the scalars that only its epilogue needs, such as the
  /// place of the tile. They then run under the last product.
  void sinkScalars(scf::ForOp loop) {
    auto isLater = [&](Operation *user) {
      return loop->isBeforeInBlock(block.findAncestorOpInBlock(*user));
    };
    for (Operation *op = loop->getPrevNode(); op;) {
      Operation *moved = std::exchange(op, op->getPrevNode());
      if (isMemoryEffectFree(moved) && moved->getNumRegions() == 0 &&
          !moved->hasTrait<OpTrait::ConstantLike>() &&
          llvm::none_of(moved->getOperands(),
                        [](Value value) {
                          return isTile(value) &&
                                 isa<FloatType>(elementOf(value));
                        }) &&
          llvm::all_of(moved->getUsers(), isLater))
        moved->moveAfter(loop);
    }
  }

  void awaitLastRound(scf::ForOp loop) {
    sinkScalars(loop);
    Value sums = loop.getResult(
        accumulatingProductOf(loop)->use_begin()->getOperandNumber());
    // A release may be that of a tile which the loop read in every round.
    Operation *next = loop->getNextNode();
    while (!uses(next, sums) && !needsAll(next) &&
           !contains<sm90::MmaOp, sm90::WaitOp, sm90::ReleaseOp, tt::StoreOp,
                     sm90::StoreBoxOp>(next))
      next = next->getNextNode();
    TileBuilder b(loop.getLoc(), next);
    await(b, sums, 0);
    Value hasRun = b.make<arith::CmpIOp>(
        arith::CmpIPredicate::slt, loop.getLowerBound(), loop.getUpperBound());
    releaseOperands(b, loop, hasRun, /*previous=*/false);
  }

  Block &block;
  sm90::MmaOp accumulating;
  /// Oldest first.
  SmallVector<sm90::MmaOp> running;
  SmallVector<sm90::WaitOp> held;
  SmallVector<scf::ForOp> accumulatingLoops;
};

} // namespace

void placeWaits(tt::FuncOp kernel) {
  SmallVector<Block *> blocks;
  kernel.walk([&](Block *block) { blocks.push_back(block); });
  for (Block *block : blocks)
    BlockWaits(*block).run();
}

} // namespace anytile::hopper
