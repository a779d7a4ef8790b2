#include "Emulator/Emulator.h"

#include "Emulator/WorkGroup.h"

namespace anytile {
namespace {

using namespace emulator;

/// Gives each value slots, which the next one takes over after its last use.
class SlotAllocator {
public:
  explicit SlotAllocator(Program &program) : program(program) {}

  void visit(Block &block) {
    DenseMap<Operation *, SmallVector<Value>> dying;
    auto place = [&](Value value) {
      size_t count = elementsOf(value.getType());
      program.slots[value] =
          spare[count].empty()
              ? std::exchange(program.slotCount, program.slotCount + count)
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
        spare[elementsOf(value.getType())].push_back(program.slots[value]);
    }
  }

private:
  Program &program;
  DenseMap<size_t, SmallVector<size_t>> spare;
};

class Emulator : public Executable {
public:
  explicit Emulator(Program program) : program(std::move(program)) {}

  size_t argumentCount() const override {
    return LLVM::LLVMFuncOp(program.kernel).getNumArguments();
  }

  std::string run(const Launch &launch) const override {
    for (int32_t z = 0; z < launch.grid[2]; ++z)
      for (int32_t y = 0; y < launch.grid[1]; ++y)
        for (int32_t x = 0; x < launch.grid[0]; ++x)
          if (std::string error = WorkGroup(program, launch, {x, y, z}).run();
              !error.empty())
            return error + describeProgram({x, y, z});
    return {};
  }

private:
  Program program;
};

} // namespace

std::unique_ptr<Executable> makeEmulator(ModuleOp module, bool wideTranspose) {
  Program program;
  program.wideTranspose = wideTranspose;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    if (function.getCConv() == LLVM::CConv::SPIR_KERNEL)
      program.kernel = function;
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (!global.getConstant())
      program.sharedBytes =
          cast<LLVM::LLVMArrayType>(global.getGlobalType()).getNumElements();
  program.lanes = program.kernel.getIntelReqdSubGroupSize().value_or(0);
  program.items = program.kernel.getReqdWorkGroupSizeAttr()[0];
  SlotAllocator(program).visit(program.kernel.front());
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (!isLanewise(op) || op->getNumOperands() == 0)
      return success();
    program.functions[op] = reference::laneFunction(op);
    if (program.functions[op])
      return success();
    return emitError(op->getLoc())
           << "the emulator cannot run " << op->getName();
  });
  return walk.wasInterrupted() ? nullptr
                               : std::make_unique<Emulator>(std::move(program));
}

} // namespace anytile
