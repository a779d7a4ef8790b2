#include "Emulator/Slots.h"

#include "mlir/IR/Operation.h"

using namespace mlir;

namespace anytile::emulator {
namespace {

class SlotAllocator {
public:
  explicit SlotAllocator(Slots &slots) : slots(slots) {}

  void visit(Block &block) {
    DenseMap<Operation *, SmallVector<Value>> dying;
    auto place = [&](Value value) {
      size_t count = elementsOf(value.getType());
      slots.first[value] = spare[count].empty()
                               ? std::exchange(slots.count, slots.count + count)
                               : spare[count].pop_back_val();
      // A loop writes its arguments again while it reads what its body yields.
      Operation *last = isa<BlockArgument>(value) ? block.getTerminator()
                                                  : value.getDefiningOp();
      for (Operation *user : value.getUsers())
        if (Operation *here = block.findAncestorOpInBlock(*user);
            last->isBeforeInBlock(here))
          last = here;
      dying[last].push_back(value);
    };
    llvm::for_each(block.getArguments(), place);
    for (Operation &op : block) {
      llvm::for_each(op.getResults(), place);
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          visit(inner);
      for (Value value : dying.lookup(&op))
        spare[elementsOf(value.getType())].push_back(slots.first[value]);
    }
  }

private:
  Slots &slots;
  DenseMap<size_t, SmallVector<size_t>> spare;
};

} // namespace

Slots Slots::allocate(Block &body) {
  Slots slots;
  SlotAllocator(slots).visit(body);
  return slots;
}

} // namespace anytile::emulator
