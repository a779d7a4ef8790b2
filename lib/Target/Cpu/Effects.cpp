// Ops that meet the world one element at a time: gathers, scatters, atomics,
// prints and assertions.

#include "Runtime/HostCalls.h"
#include "Target/Cpu/Emitter.h"

#include "llvm/IR/MDBuilder.h"

namespace anytile::cpu {

using llvm::AtomicOrdering;

void Emitter::emitGatherLoad(Value result, Value pointers, Value mask,
                             Value other) {
  auto plain = result.getDefiningOp<tt::LoadOp>();
  bool isVolatile = plain && plain.getIsVolatile();
  define(result, vectorWidth(), [&](const Lanes &lanes) {
    // A load in a spin loop must not be moved out of it.
    if (isVolatile)
      b.CreateFence(AtomicOrdering::SequentiallyConsistent,
                    llvm::SyncScope::SingleThread);
    auto optional = [&](Value tile) {
      return tile ? evaluate(tile, lanes) : nullptr;
    };
    return load(b.pointer(evaluate(pointers, lanes)), elementOf(result),
                lanes.width, optional(mask), optional(other));
  });
}

void Emitter::emitScatterStore(Value pointers, Value value, Value mask) {
  forEachVector(shapeOf(pointers), vectorWidth(), [&](const Lanes &lanes) {
    SmallVector<llvm::Value *> in = evaluateAll({pointers, value}, lanes);
    store(b.pointer(in[0]), in[1], mask ? evaluate(mask, lanes) : nullptr);
  });
}

static AtomicOrdering orderingOf(tt::Ordering ordering) {
  constexpr std::array kOrderings = {
      AtomicOrdering::Monotonic, AtomicOrdering::Acquire,
      AtomicOrdering::Release, AtomicOrdering::AcquireRelease};
  return kOrderings[static_cast<size_t>(ordering) -
                    static_cast<size_t>(tt::Ordering::Relaxed)];
}

/// An element as the integer that holds it in memory, and the reverse.
static llvm::Value *toStored(CodeBuilder &b, llvm::Value *element) {
  unsigned bits = element->getType()->getScalarSizeInBits();
  return b.CreateZExtOrBitCast(element, b.getIntNTy(std::max(bits, 8U)));
}

static llvm::Value *fromStored(CodeBuilder &b, llvm::Value *stored, Type type) {
  return b.CreateTruncOrBitCast(stored, b.typeOf(type));
}

/// Returns the integer that was in memory.
static llvm::Value *swap(CodeBuilder &b, llvm::Value *address,
                         llvm::Value *expected, llvm::Value *desired,
                         tt::Ordering sem) {
  AtomicOrdering ordering = orderingOf(sem);
  llvm::Value *pair = b.CreateAtomicCmpXchg(
      address, expected, desired,
      llvm::Align(expected->getType()->getScalarSizeInBits() / 8), ordering,
      llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering));
  return b.CreateExtractValue(pair, 0);
}

static llvm::Value *addFloat(CodeBuilder &b, llvm::Value *address,
                             llvm::Value *value, Type type, tt::Ordering sem) {
  llvm::LoadInst *first = b.CreateAlignedLoad(
      b.getIntNTy(bitsOf(type)), address, llvm::Align(bytesOf(type)));
  first->setAtomic(AtomicOrdering::Monotonic);
  SmallVector<llvm::Value *> seen = {first};
  b.repeat(seen, [&] {
    llvm::Value *expected = seen[0];
    llvm::Value *sum =
        b.CreateFAdd(widenFloat(b, fromStored(b, expected, type), type),
                     widenFloat(b, value, type));
    seen[0] =
        swap(b, address, expected, toStored(b, narrowFloat(b, sum, type)), sem);
    return b.CreateICmpNE(seen[0], expected);
  });
  return seen[0];
}

void Emitter::emitAtomic(tt::AtomicRmwOp op) {
  using enum llvm::AtomicRMWInst::BinOp;
  constexpr std::array kKinds = {And, Or,  Xor,  Add,  FAdd,
                                 Max, Min, UMax, UMin, Xchg};
  auto kind = kKinds[static_cast<size_t>(op.getAtomicRmwOp()) -
                     static_cast<size_t>(tt::AtomicKind::And)];
  Type type = elementOf(op.getType());
  define(op, 1, [&](const Lanes &element) {
    auto update = [&] {
      llvm::Value *address = b.pointer(evaluate(op.getPtr(), element)),
                  *value = evaluate(op.getVal(), element);
      llvm::Value *old =
          kind == FAdd ? addFloat(b, address, value, type, op.getSem())
                       : b.CreateAtomicRMW(kind, address, toStored(b, value),
                                           llvm::Align(bytesOf(type)),
                                           orderingOf(op.getSem()));
      return SmallVector<llvm::Value *>{fromStored(b, old, type)};
    };
    auto skip = [&] {
      return SmallVector<llvm::Value *>{
          llvm::Constant::getNullValue(b.typeOf(type))};
    };
    return b.choose(op.getMask() ? evaluate(op.getMask(), element)
                                 : b.getTrue(),
                    update, skip)[0];
  });
}

void Emitter::emitSwap(tt::AtomicCasOp op) {
  define(op, 1, [&](const Lanes &element) {
    SmallVector<llvm::Value *> in = evaluateAll(op->getOperands(), element);
    return fromStored(b,
                      swap(b, b.pointer(in[0]), toStored(b, in[1]),
                           toStored(b, in[2]), op.getSem()),
                      op.getType());
  });
}

void Emitter::emitPrint(tt::PrintOp op) {
  auto print = [&](unsigned operand, ArrayRef<int64_t> shape,
                   llvm::Value *position, PrintFormat format, unsigned bits,
                   llvm::Value *value) {
    b.call(kPrintSymbol, b.getVoidTy(),
           {program, b.CreateGlobalString(printLabel(op, operand)),
            b.global(llvm::ConstantDataArray::get(b.getContext(), shape)),
            b.getInt64(shape.size()), position,
            b.getInt32(static_cast<int32_t>(format)), b.getInt32(bits), value});
  };
  if (op.getArgs().empty())
    print(0, {}, b.index(0), PrintFormat::None, 0, b.index(0));
  for (auto [index, tile] : llvm::enumerate(op.getArgs())) {
    PrintFormat format = printFormatOf(op, index);
    forEachVector(shapeOf(tile), 1, [&](const Lanes &element) {
      llvm::Value *value = evaluate(tile, element), *position = b.index(0);
      if (format == PrintFormat::Real)
        value = b.CreateFPExt(widenFloat(b, value, elementOf(tile)),
                              b.getDoubleTy());
      value = b.CreateBitCast(
          value, b.getIntNTy(value->getType()->getScalarSizeInBits()));
      for (auto [at, stride] :
           llvm::zip(element.at, rowMajorStrides(shapeOf(tile))))
        position = b.step(position, at, b.index(stride));
      print(index, shapeOf(tile), position, format, bitsOf(tile.getType()),
            b.CreateIntCast(value, b.getInt64Ty(),
                            format == PrintFormat::Signed));
    });
  }
}

void Emitter::leaveIf(llvm::Value *condition,
                      function_ref<llvm::Value *()> message) {
  llvm::BasicBlock *leave = b.newBlock(), *next = b.newBlock();
  b.CreateCondBr(condition, leave, next,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(leave);
  b.CreateRet(message());
  b.SetInsertPoint(next);
}

/// Roughly how many operations on elements one run of a region makes. The loops
/// in it pay for their own rounds. A float cannot overflow.
static double workOf(Region &region) {
  double work = 0;
  for (Operation &op : region.getOps()) {
    if (isa<scf::ForOp, scf::WhileOp>(op))
      continue;
    int64_t elements = 1;
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
      elements = std::max(elements, countElements(shapeOf(value)));
    if (auto dot = dyn_cast<tt::DotOp>(op))
      elements =
          countElements(shapeOf(dot.getType())) * shapeOf(dot.getA()).back();
    work += static_cast<double>(elements);
    // The arm of an `if` runs once, and a combiner once for each element.
    double runs = isa<scf::IfOp>(op) ? 1 : static_cast<double>(elements);
    for (Region &inner : op.getRegions())
      work += runs * workOf(inner);
  }
  return work;
}

void Emitter::spend(MutableArrayRef<Region> regions) {
  constexpr double kLeast = 8, kMost = 1 << 24;
  double work = kLeast;
  for (Region &region : regions)
    work += workOf(region);
  auto cost = static_cast<uint32_t>(std::min(work, kMost));
  llvm::Value *place =
      b.CreatePtrAdd(program, b.index(offsetof(ProgramState, budget)));
  llvm::Value *left =
      b.CreateSub(b.CreateLoad(b.getInt32Ty(), place), b.getInt32(cost));
  b.CreateStore(left, place);
  llvm::BasicBlock *poll = b.newBlock(), *next = b.newBlock();
  b.CreateCondBr(b.CreateIsNeg(left), poll, next,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(poll);
  llvm::Value *function = b.CreateLoad(
      b.getPtrTy(),
      b.CreatePtrAdd(program, b.index(offsetof(ProgramState, poll))));
  llvm::Value *message =
      b.CreateCall(llvm::FunctionType::get(b.getPtrTy(), b.getPtrTy(), false),
                   function, program);
  leaveIf(b.CreateIsNotNull(message), [&] { return message; });
  b.CreateBr(next);
  b.SetInsertPoint(next);
}

void Emitter::emitAssert(tt::AssertOp op) {
  forEachVector(
      shapeOf(op.getCondition()), vectorWidth(), [&](const Lanes &lanes) {
        llvm::Value *holds = evaluate(op.getCondition(), lanes);
        leaveIf(b.CreateNot(lanes.width > 1 ? b.CreateAndReduce(holds) : holds),
                [&] {
                  SmallVector<llvm::Value *> at = lanes.at;
                  if (lanes.width > 1) {
                    llvm::Value *bits = b.CreateBitCast(
                        b.CreateNot(holds), b.getIntNTy(lanes.width));
                    llvm::Value *first = b.CreateBinaryIntrinsic(
                        llvm::Intrinsic::cttz, bits, b.getTrue());
                    at[lanes.axis] = b.CreateAdd(
                        at[lanes.axis], b.CreateZExt(first, b.getInt64Ty()));
                  }
                  at.insert(at.begin(), b.getInt64(at.size()));
                  for (auto [index, word] : llvm::enumerate(at))
                    b.CreateStore(word, b.CreateConstGEP1_64(b.getInt64Ty(),
                                                             arena, index));
                  return b.CreateGlobalString(assertionMessage(op) +
                                              describeCalls(op.getLoc()));
                });
      });
}

} // namespace anytile::cpu
