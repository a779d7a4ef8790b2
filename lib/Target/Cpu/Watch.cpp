// In a strict kernel, tells `checking::Watcher` what each access is about to
// touch: a vector at a time where it is contiguous, else element by element.

#include "Checking/Calls.h"
#include "Checking/Site.h"
#include "Runtime/HostCalls.h"
#include "Target/Cpu/Emitter.h"
#include "Transforms/Checks.h"
#include "Transforms/Origins.h"

namespace anytile::cpu {

using checking::AccessKind;

static AccessKind kindOf(Operation *op) {
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return load.getIsVolatile() ? AccessKind::VolatileLoad : AccessKind::Load;
  if (isa<tile::LoadOp>(op))
    return AccessKind::Load;
  if (isa<tt::StoreOp, tile::StoreOp>(op))
    return AccessKind::Store;
  auto atomic = dyn_cast<tt::AtomicRmwOp>(op);
  return atomic && atomic.getAtomicRmwOp() == tt::AtomicKind::Exchange
             ? AccessKind::Exchange
             : AccessKind::Update;
}

/// A volatile load is how kernels wait for a flag, so it acquires.
static tt::Ordering orderingOf(Operation *op) {
  if (auto atomic = dyn_cast<tt::AtomicRmwOp>(op))
    return atomic.getSem();
  if (auto swap = dyn_cast<tt::AtomicCasOp>(op))
    return swap.getSem();
  return kindOf(op) == AccessKind::VolatileLoad ? tt::Ordering::Acquire
                                                : tt::Ordering::Relaxed;
}

static bool mayAcquire(Operation *op) {
  return orderingOf(op) == tt::Ordering::Acquire ||
         orderingOf(op) == tt::Ordering::AcquireRelease;
}

static bool mayRelease(Operation *op) {
  return orderingOf(op) == tt::Ordering::Release ||
         orderingOf(op) == tt::Ordering::AcquireRelease;
}

static llvm::Constant *global(CodeBuilder &b, llvm::Constant *content) {
  return cast<llvm::Constant>(b.global(content));
}

static llvm::Constant *listOf(CodeBuilder &b, SmallVector<int32_t> arrays) {
  arrays.push_back(checking::kEndOfArrays);
  return global(b, llvm::ConstantDataArray::get(b.getContext(), arrays));
}

void Emitter::describeSites() {
  checks::Origins origins(kernel);
  auto arraysOf = [&](Operation *op) {
    SmallVector<int32_t> arrays = origins.arraysOf(op->getOperand(0));
    if (origins.isUnknown(op->getOperand(0)))
      arrays.push_back(checking::kNoArgument);
    return arrays;
  };
  SmallVector<Operation *> accesses;
  SetVector<int32_t> written;
  bool observes = false, observesWithoutAcquiring = false;
  kernel.walk([&](Operation *op) {
    if (!checks::isAccess(op))
      return;
    accesses.push_back(op);
    if (!isa<tt::LoadOp, tile::LoadOp>(op))
      written.insert_range(arraysOf(op));
    observes |= observesOthers(op);
    observesWithoutAcquiring |= observesOthers(op) && !mayAcquire(op);
  });

  auto names = llvm::map_to_vector(
      origins.names, [&](const std::string &name) -> llvm::Constant * {
        return b.CreateGlobalString(name);
      });
  llvm::Constant *nameList =
      global(b, llvm::ConstantArray::get(
                    llvm::ArrayType::get(b.getPtrTy(), names.size()), names));
  llvm::Constant *writtenList = listOf(b, llvm::to_vector(written));
  for (Operation *op : accesses) {
    // An atomic whose result is dropped follows another only by luck, unless
    // the program has seen by some other means that it does.
    bool acquires =
        mayAcquire(op) && (observesOthers(op) || observesWithoutAcquiring);
    sites[op] = global(
        b, llvm::ConstantStruct::getAnon(
               {b.CreateGlobalString(describeLocation(op->getLoc())),
                b.CreateGlobalString(describeCalls(op->getLoc())),
                listOf(b, arraysOf(op)), writtenList, nameList,
                b.getInt32(static_cast<int32_t>(kindOf(op))),
                b.getInt32(bytesOf(pointeeOf(op->getOperand(0).getType()))),
                b.getInt32(acquires), b.getInt32(mayRelease(op) && observes)}));
  }
}

void Emitter::watch(Operation *op) {
  auto call = [&](StringRef symbol, llvm::Value *first, llvm::Value *second) {
    auto word = [&](llvm::Value *value) {
      return b.CreateBitOrPointerCast(value, b.getInt64Ty());
    };
    return b.call(symbol, b.getInt64Ty(),
                  {word(first), word(second), b.index(0), b.index(0)});
  };
  auto byElement = [&] {
    Value pointers = op->getOperand(0), mask = checks::maskOperandOf(op);
    forEachVector(shapeOf(pointers), 1, [&](const Lanes &element) {
      b.branch(mask ? evaluate(mask, element) : b.getTrue(), [&] {
        call(checking::kTouch, evaluate(pointers, element), b.index(1));
      });
    });
  };
  auto touchVector = [&](const Lanes &lanes, llvm::Value *address,
                         llvm::Value *active) {
    llvm::Type *bits = b.getIntNTy(lanes.width);
    llvm::Value *set = active ? b.CreateBitCast(active, bits)
                              : llvm::Constant::getAllOnesValue(bits);
    call(checking::kTouch, address, b.CreateZExt(set, b.getInt64Ty()));
  };
  auto byRun = [&](const ContiguousAccess &access) {
    b.branch(
        access.guard, [&] { forEachRun(access, {}, touchVector); }, byElement);
  };

  call(checking::kBegin, program, sites.at(op));
  outliner.section([&] {
    if (auto load = dyn_cast<tile::LoadOp>(op))
      byRun(contiguousAccessOf(load));
    else if (auto store = dyn_cast<tile::StoreOp>(op))
      byRun(contiguousAccessOf(store));
    else
      byElement();
  });
  // The watcher has the message, and there is no element to name.
  leaveIf(b.CreateIsNull(call(checking::kPermit, b.index(0), b.index(0))), [&] {
    b.CreateStore(b.index(0), arena);
    return b.CreateGlobalString("error");
  });
}

} // namespace anytile::cpu
