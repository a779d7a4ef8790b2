// Xe's side of the thread-level lowering: its kernel function, DPAS, block
// messages, atomics and printing.

#pragma once

#include "Simt/Lowering.h"
#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Surface.h"
#include "Target/Xe/Xe.h"

namespace anytile::xe {

using simt::ThreadTile;

/// A `BlockAccess` whose formulas have become scalars of the kernel.
struct Blocks {
  Placement placement;
  BlockPlan plan;
  SurfaceOf<Value> surface;
  unsigned elementBytes;
};

class Lowering : simt::Lowering {
public:
  /// `b` is a builder for `target`, the module that gets the code.
  Lowering(ItemBuilder &b, ModuleOp target, Geometry geometry,
           const Layouts &layouts, const DenseMap<Operation *, Blocks> &blocks,
           const Options &options)
      : simt::Lowering(b, "Xe", geometry, layouts), b(b), target(target),
        blocks(blocks), options(options) {}

  LogicalResult run(tt::FuncOp kernel);

  /// See `Output`.
  std::vector<std::string> assertions;

private:
  // Lowering.cpp
  Type storageOf(Type type) override { return b.storageOf(type); }
  Value programId(unsigned axis) override;
  Value programCount(unsigned axis) override;
  Value emitScalar(Operation *op, ArrayRef<Value> operands) override {
    return xe::emitScalar(b, op, operands);
  }
  void emitBarrier() override { b.barrier(); }
  Value shuffleWord(Value word, Value lane) override {
    return b.shuffleWord(word, lane);
  }
  Value sharedMemory(uint32_t bytes) override;
  bool emitTargetOp(Operation *op) override;

  // Dot.cpp
  void emitDot(tt::DotOp op);
  void emitDpas(tt::DotOp op, const ThreadTile &lhs, const ThreadTile &rhs,
                ThreadTile &sums);
  void emitUnrolledDot(tt::DotOp op, const ThreadTile &lhs,
                       const ThreadTile &rhs, ThreadTile &sums);
  void emitStagedDot(tt::DotOp op, const ThreadTile &lhs, const ThreadTile &rhs,
                     ThreadTile &sums);
  /// Writes to shared memory, from element `start` of it on, the stretch of an
  /// operand's axis `k` that has `length` elements from `first`.
  void stage(const ThreadTile &part, AxisBits k, uint32_t first,
             uint32_t length, uint32_t start);

  // Effects.cpp
  void emitAtomic(Operation *op);
  void emitPrint(tt::PrintOp op);
  void emitAssert(tt::AssertOp op);
  void recordFailure(tt::AssertOp op);

  // BlockIo.cpp
  /// The surface and the coordinates of one message.
  Values locate(const Blocks &access, const Distribution &layout,
                uint32_t message);
  void emitBlockLoad(tt::LoadOp op, const Blocks &access);
  void emitBlockStore(tt::StoreOp op, const Blocks &access);
  void storeBlocks(const Blocks &access, const ThreadTile &part);

  ItemBuilder &b;
  ModuleOp target;
  const DenseMap<Operation *, Blocks> &blocks;
  const Options &options;
  LLVM::GlobalOp sharedArray;
  /// The address at which a failed assertion is recorded, if it is.
  Value failureRecord;
};

} // namespace anytile::xe
