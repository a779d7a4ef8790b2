// Ops that meet the world one lane at a time: gathers, scatters, atomics,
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
    Codes in = evaluateAll({pointers, value}, lanes);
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

/// A lane as the integer that holds it in memory, and the reverse.
static Code toStored(CodeBuilder &b, Code lane) {
  unsigned bits = lane->getType()->getScalarSizeInBits();
  return b.CreateZExtOrBitCast(lane, b.getIntNTy(std::max(bits, 8U)));
}

static Code fromStored(CodeBuilder &b, Code stored, Type type) {
  return b.CreateTruncOrBitCast(stored, b.typeOf(type));
}

/// Returns the integer that was in memory.
static Code swap(CodeBuilder &b, Code address, Code expected, Code desired,
                 tt::Ordering sem) {
  AtomicOrdering ordering = orderingOf(sem);
  Code pair = b.CreateAtomicCmpXchg(
      address, expected, desired,
      llvm::Align(expected->getType()->getScalarSizeInBits() / 8), ordering,
      llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering));
  return b.CreateExtractValue(pair, 0);
}

static Code addFloat(CodeBuilder &b, Code address, Code value, Type type,
                     tt::Ordering sem) {
  llvm::LoadInst *first = b.CreateAlignedLoad(
      b.getIntNTy(bitsOf(type)), address, llvm::Align(bytesOf(type)));
  first->setAtomic(AtomicOrdering::Monotonic);
  Codes seen = {first};
  b.repeat(seen, [&] {
    Code expected = seen[0];
    Code sum = b.CreateFAdd(widenFloat(b, fromStored(b, expected, type), type),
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
  define(op, 1, [&](const Lanes &lane) {
    auto update = [&] {
      Code address = b.pointer(evaluate(op.getPtr(), lane)),
           value = evaluate(op.getVal(), lane);
      Code old = kind == FAdd
                     ? addFloat(b, address, value, type, op.getSem())
                     : b.CreateAtomicRMW(kind, address, toStored(b, value),
                                         llvm::Align(bytesOf(type)),
                                         orderingOf(op.getSem()));
      return Codes{fromStored(b, old, type)};
    };
    auto skip = [&] {
      return Codes{llvm::Constant::getNullValue(b.typeOf(type))};
    };
    return b.choose(op.getMask() ? evaluate(op.getMask(), lane) : b.getTrue(),
                    update, skip)[0];
  });
}

void Emitter::emitSwap(tt::AtomicCasOp op) {
  define(op, 1, [&](const Lanes &lane) {
    Codes in = evaluateAll(op->getOperands(), lane);
    return fromStored(b,
                      swap(b, b.pointer(in[0]), toStored(b, in[1]),
                           toStored(b, in[2]), op.getSem()),
                      op.getType());
  });
}

void Emitter::emitPrint(tt::PrintOp op) {
  auto print = [&](unsigned operand, ArrayRef<int64_t> shape, Code position,
                   PrintFormat format, unsigned bits, Code value) {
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
    forEachVector(shapeOf(tile), 1, [&](const Lanes &lane) {
      Code value = evaluate(tile, lane), position = b.index(0);
      if (format == PrintFormat::Real)
        value = b.CreateFPExt(widenFloat(b, value, elementOf(tile)),
                              b.getDoubleTy());
      value = b.CreateBitCast(
          value, b.getIntNTy(value->getType()->getScalarSizeInBits()));
      for (auto [at, stride] :
           llvm::zip(lane.at, rowMajorStrides(shapeOf(tile))))
        position = b.step(position, at, b.index(stride));
      print(index, shapeOf(tile), position, format, bitsOf(tile.getType()),
            b.CreateIntCast(value, b.getInt64Ty(),
                            format == PrintFormat::Signed));
    });
  }
}

void Emitter::leaveIf(Code condition, function_ref<Code()> message) {
  llvm::BasicBlock *leave = b.newBlock(), *next = b.newBlock();
  b.CreateCondBr(condition, leave, next,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(leave);
  b.CreateRet(message());
  b.SetInsertPoint(next);
}

void Emitter::spend(Region &region) {
  constexpr int64_t kLeast = 8, kMost = 1 << 24;
  int64_t lanes = kLeast;
  for (Operation &op : region.front())
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
      lanes += isTile(value) && !isPure(&op) ? countLanes(shapeOf(value)) : 0;
  for (auto dot : region.getOps<tt::DotOp>())
    lanes += countLanes(shapeOf(dot.getType()));
  Code place = b.CreatePtrAdd(program, b.index(offsetof(ProgramState, budget)));
  Code left = b.CreateSub(b.CreateLoad(b.getInt32Ty(), place),
                          b.getInt32(std::min(lanes, kMost)));
  b.CreateStore(left, place);
  llvm::BasicBlock *poll = b.newBlock(), *next = b.newBlock();
  b.CreateCondBr(b.CreateIsNeg(left), poll, next,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(poll);
  Code function = b.CreateLoad(
      b.getPtrTy(),
      b.CreatePtrAdd(program, b.index(offsetof(ProgramState, poll))));
  Code message =
      b.CreateCall(llvm::FunctionType::get(b.getPtrTy(), b.getPtrTy(), false),
                   function, program);
  leaveIf(b.CreateIsNotNull(message), [&] { return message; });
  b.CreateBr(next);
  b.SetInsertPoint(next);
}

void Emitter::emitAssert(tt::AssertOp op) {
  forEachVector(
      shapeOf(op.getCondition()), vectorWidth(), [&](const Lanes &lanes) {
        Code holds = evaluate(op.getCondition(), lanes);
        leaveIf(b.CreateNot(lanes.width > 1 ? b.CreateAndReduce(holds) : holds),
                [&] {
                  Codes lane = lanes.at;
                  if (lanes.width > 1) {
                    Code bits = b.CreateBitCast(b.CreateNot(holds),
                                                b.getIntNTy(lanes.width));
                    Code first = b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz,
                                                         bits, b.getTrue());
                    lane[lanes.axis] = b.CreateAdd(
                        lane[lanes.axis], b.CreateZExt(first, b.getInt64Ty()));
                  }
                  lane.insert(lane.begin(), b.getInt64(lane.size()));
                  for (auto [index, word] : llvm::enumerate(lane))
                    b.CreateStore(word, b.CreateConstGEP1_64(b.getInt64Ty(),
                                                             arena, index));
                  return b.CreateGlobalString(assertionMessage(op));
                });
      });
}

} // namespace anytile::cpu
