// One work-group as it runs.

#pragma once

#include "Emulator/Slots.h"
#include "Reference/Element.h"
#include "Runtime/Launch.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/XeVMDialect.h"

namespace anytile::emulator {

/// What is the same for every launch of a kernel.
struct Program {
  LLVM::LLVMFuncOp kernel;
  unsigned lanes = 0;
  unsigned items = 0;
  uint64_t sharedBytes = 0;
  bool wideTranspose = false;
  Slots slots;
  DenseMap<Operation *, reference::ElementFunction> functions;
};

/// The work-items that run an op, in order.
using Items = ArrayRef<unsigned>;

class WorkGroup {
public:
  WorkGroup(const Program &program, const Launch &launch, Grid position);

  /// Returns an error message, which is empty on success.
  std::string run();

private:
  enum class Use : uint8_t { Read, Write, Atomic };

  // WorkGroup.cpp
  /// One element of a value, for each work-item.
  uint64_t *of(Value value, size_t element = 0) {
    return &state[(program.slots.first.at(value) + element) * program.items];
  }
  void fail(Operation *op, const Twine &message);
  void count(const char *what, uint64_t amount = 1);
  void assign(ValueRange targets, ValueRange sources, Items items);
  /// Returns the operands of the region's terminator.
  ValueRange runRegion(Region &region, Items items);
  void runOp(Operation *op, Items items);
  void runElementwise(Operation *op, Items items);
  void runFor(scf::ForOp op, Items items);
  void runWhile(scf::WhileOp op, Items items);
  void runIf(scf::IfOp op, Items items);
  void runCall(LLVM::CallOp op, Items items);
  void runPrint(LLVM::CallOp op, Items items);

  // Memory.cpp
  /// False after an error or an interruption.
  bool goesOn();
  /// The bytes at an address, or null after an error.
  char *reach(Operation *op, Value pointer, uint64_t address, unsigned bytes,
              unsigned item, Use use);
  void runAccess(Operation *op, Items items);

  // SubGroup.cpp
  /// The first item of each sub-group that runs `op`. All of its items must.
  SmallVector<unsigned> subGroups(Operation *op, Items items);
  struct Block;
  void runBlock(Operation *op, const Block &block, Value data, Items items);
  void runBlockLoad(xevm::BlockLoad2dOp op, Items items);
  void runBlockStore(xevm::BlockStore2dOp op, Items items);
  void runDpas(xevm::MMAOp op, Items items);
  void runShuffle(LLVM::CallOp op, Items items);

  const Program &program;
  const Launch &launch;
  Grid position;
  std::vector<uint64_t> state;
  std::vector<char> sharedMemory;
  /// For each address, the items that have used it since the last barrier.
  struct Users {
    static constexpr int16_t kNone = -1, kSeveral = -2;
    int16_t reader = kNone;
    int16_t writer = kNone;
  };
  DenseMap<uint64_t, Users> users;
  std::string error;
};

} // namespace anytile::emulator
