#include "Emulator/Xe/Emulator.h"

#include "Emulator/Xe/WorkGroup.h"

namespace anytile {
namespace {

using namespace emulator;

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
  program.slots = Slots::allocate(program.kernel.front());
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (!isElementwise(op) || op->getNumOperands() == 0)
      return success();
    program.functions[op] = reference::elementFunction(op);
    if (program.functions[op])
      return success();
    return emitError(op->getLoc())
           << "the emulator cannot run " << op->getName();
  });
  return walk.wasInterrupted() ? nullptr
                               : std::make_unique<Emulator>(std::move(program));
}

} // namespace anytile
