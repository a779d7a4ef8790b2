#include "Emulator/Hopper/Program.h"

#include "Emulator/Slots.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::emulator::hopper {
namespace {

/// The limits of one block on an H100.
constexpr int64_t kMaxThreads = 1024, kMaxSharedBytes = 227 * 1024,
                  kMaxRegisters = 65536;

/// Whether one access moves `bytes` as these words.
bool areWordsOf(TypeRange words, unsigned bytes) {
  if (words.size() == 1)
    return llvm::is_contained({1U, 2U, 4U, 8U}, bytes) &&
           words[0].isInteger(8 * std::max(bytes, 2U));
  return (words.size() == 2 || words.size() == 4) &&
         bytes == 4 * words.size() &&
         llvm::all_of(words, [](Type word) { return word.isInteger(32); });
}

bool isWellFormed(sm90::InstructionOp op) {
  using enum sm90::Instruction;
  TypeRange inputs(op.getInputs()), outputs(op.getOutputs());
  auto has = [&](size_t inputCount, size_t outputCount) {
    return inputs.size() == inputCount && outputs.size() == outputCount;
  };
  unsigned immediate = op.getImmediate();
  switch (op.getKind()) {
  case ThreadId:
  case SharedBase:
  case Elect:
    return has(0, 1);
  case BlockId:
  case GridSize:
    return has(0, 1) && immediate < 3;
  case Shuffle:
  case ShuffleXor:
    return has(2, 1) && bitsOf(inputs[0]) == 32;
  case PackF16:
  case PackBf16:
    return has(2, 1) && inputs[0].isF32() && inputs[1].isF32();
  case Pin:
  case WgmmaWait:
    return inputs == outputs;
  case WarpSync:
  case FenceMbarrierInit:
  case FenceProxy:
  case WgmmaCommit:
    return has(0, 0);
  case BarrierSync:
  case BarrierArrive:
    return has(1, 0) && immediate > 0 && immediate % kLanes == 0;
  case MbarrierInit:
    return has(1, 0) && immediate > 0 && immediate < 1 << 20;
  case MbarrierExpect:
    return has(1, 0) && immediate < 1 << 20;
  case MbarrierArrive:
  case ArriveAfterChunks:
  case PrefetchMap:
    return has(1, 0);
  case MbarrierWait:
    return has(2, 0);
  case CopyChunk:
    return has(3, 0);
  case CopyTensor:
    return inputs.size() > 3 && outputs.empty();
  case LoadGlobal:
    return !inputs.empty() && inputs.drop_front() == outputs &&
           areWordsOf(outputs, immediate);
  case LoadShared:
    return inputs.size() == 1 && areWordsOf(outputs, immediate);
  case StoreGlobal:
  case StoreShared:
    return !inputs.empty() && outputs.empty() &&
           areWordsOf(inputs.drop_front(), immediate);
  case GrowRegisters:
  case ShrinkRegisters:
    return has(0, 0) && immediate % 8 == 0 && immediate >= 24 &&
           immediate <= 256;
  }
  return false;
}

bool isScalar(Type type) {
  return isa<LLVM::LLVMPointerType>(type) ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

/// A private word is kept in the slot of the pointer to it.
bool isPrivateWord(Value pointer) {
  return pointer.getDefiningOp<LLVM::AllocaOp>() != nullptr;
}

class Compiler {
public:
  Compiler(const Slots &slots, std::vector<Step> &steps)
      : slots(slots), steps(steps) {}

  /// Returns the operands of the region's terminator.
  ValueRange addRegion(Region &region) {
    for (Operation &op : region.front().without_terminator())
      if (!hasFailed)
        addOp(&op);
    return region.front().getTerminator()->getOperands();
  }

  bool hasFailed = false;

private:
  /// Returns the step's number.
  size_t add(StepKind kind, Operation *op, ValueRange operands = {},
             ValueRange results = {}) {
    Step &step = steps.emplace_back(Step{kind, op});
    for (Value operand : operands)
      step.operands.push_back(slots.first.at(operand));
    for (Value result : results)
      step.results.push_back(slots.first.at(result));
    return steps.size() - 1;
  }

  void addWhole(StepKind kind, Operation *op) {
    add(kind, op, op->getOperands(), op->getResults());
  }

  void move(Operation *op, ValueRange sources, ValueRange targets) {
    add(StepKind::Move, op, sources, targets);
  }

  void addIf(scf::IfOp op) {
    add(StepKind::Enter, op);
    size_t narrow = add(StepKind::Narrow, op, op.getCondition());
    move(op, addRegion(op.getThenRegion()), op.getResults());
    size_t otherwise = add(StepKind::Otherwise, op);
    if (!op.getElseRegion().empty())
      move(op, addRegion(op.getElseRegion()), op.getResults());
    size_t leave = add(StepKind::Leave, op);
    steps[narrow].target = otherwise;
    steps[otherwise].target = leave;
  }

  void closeLoop(Operation *op, size_t start, size_t test) {
    size_t repeat = add(StepKind::Repeat, op), leave = add(StepKind::Leave, op);
    steps[repeat].target = start;
    steps[test].target = leave;
  }

  void addFor(scf::ForOp op) {
    Value counter = op.getInductionVar();
    add(StepKind::Enter, op);
    move(op, op.getLowerBound(), counter);
    move(op, op.getInitArgs(), op.getRegionIterArgs());
    size_t test = add(StepKind::TestCounter, op, {counter, op.getUpperBound()});
    move(op, addRegion(op.getRegion()), op.getRegionIterArgs());
    add(StepKind::AdvanceCounter, op, op.getStep(), counter);
    closeLoop(op, test, test);
    move(op, op.getRegionIterArgs(), op.getResults());
  }

  void addWhile(scf::WhileOp op) {
    add(StepKind::Enter, op);
    move(op, op.getInits(), op.getBeforeArguments());
    size_t start = steps.size();
    ValueRange passed = addRegion(op.getBefore());
    move(op, passed.drop_front(), op.getResults());
    size_t test = add(StepKind::Narrow, op, passed.take_front());
    move(op, op.getResults(), op.getAfterArguments());
    move(op, addRegion(op.getAfter()), op.getBeforeArguments());
    closeLoop(op, start, test);
  }

  void addConstant(Operation *op) {
    Value result = op->getResult(0);
    APInt bits;
    if (APFloat real(0.0); matchPattern(result, m_ConstantFloat(&real)))
      bits = real.bitcastToAPInt();
    else if (!matchPattern(result, m_ConstantInt(&bits)))
      return refuse(op);
    addWhole(StepKind::Constant, op);
    steps.back().constant = bits.getZExtValue();
  }

  void addInstruction(sm90::InstructionOp op) {
    if (isWellFormed(op))
      return addWhole(StepKind::Instruction, op);
    hasFailed = true;
    emitError(op.getLoc()) << "`" << sm90::stringifyInstruction(op.getKind())
                           << "` has the wrong operands, results or immediate";
  }

  void addElementwise(Operation *op) {
    WarpFunction function = warpFunction(op);
    if (!function)
      return refuse(op);
    addWhole(StepKind::Compute, op);
    steps.back().function = std::move(function);
  }

  void addOp(Operation *op) {
    if (!llvm::all_of(op->getResultTypes(), isScalar) ||
        !llvm::all_of(op->getOperandTypes(), isScalar))
      return refuse(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](scf::IfOp branch) { addIf(branch); })
        .Case([&](scf::ForOp loop) { addFor(loop); })
        .Case([&](scf::WhileOp loop) { addWhile(loop); })
        .Case<arith::ConstantOp, LLVM::ConstantOp>(
            [&](auto) { addConstant(op); })
        .Case<ub::PoisonOp, LLVM::AllocaOp>(
            [&](auto) { add(StepKind::Poison, op, {}, op->getResults()); })
        .Case([&](LLVM::PtrToIntOp) { addWhole(StepKind::Move, op); })
        .Case([&](LLVM::LoadOp load) {
          if (!isPrivateWord(load.getAddr()))
            return refuse(op);
          addWhole(StepKind::Move, op);
        })
        .Case([&](LLVM::StoreOp store) {
          if (!isPrivateWord(store.getAddr()))
            return refuse(op);
          move(op, store.getValue(), store.getAddr());
        })
        .Case([&](sm90::InstructionOp instruction) {
          addInstruction(instruction);
        })
        .Case([&](sm90::WgmmaOp) { addWhole(StepKind::Wgmma, op); })
        .Default([&](Operation *) { addElementwise(op); });
  }

  void refuse(Operation *op) {
    hasFailed = true;
    emitError(op->getLoc()) << "the emulator cannot run " << op->getName();
  }

  const Slots &slots;
  std::vector<Step> &steps;
};

} // namespace

std::optional<Program> Program::compile(ModuleOp module) {
  auto kernels = llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>());
  if (kernels.size() != 1 || !kernels[0].getBody().hasOneBlock() ||
      !llvm::all_of(kernels[0].getArgumentTypes(), isScalar)) {
    emitError(module.getLoc())
        << "thread code is one function of scalars, with one block";
    return std::nullopt;
  }
  LLVM::LLVMFuncOp kernel = kernels[0];
  auto number = [&](StringRef name) -> uint64_t {
    auto attribute = kernel->getAttrOfType<IntegerAttr>(name);
    return attribute ? attribute.getValue().getLimitedValue(1U << 30) : 0;
  };
  uint64_t threads = number(sm90::kThreads),
           sharedBytes = number(sm90::kSharedBytes),
           registers = number(sm90::kRegisters);
  if (threads == 0 || threads % kLanes != 0 || threads > kMaxThreads ||
      sharedBytes > kMaxSharedBytes || threads * registers > kMaxRegisters) {
    emitError(kernel.getLoc())
        << "no block can have " << threads << " threads of " << registers
        << " registers, and " << sharedBytes << " bytes of shared memory";
    return std::nullopt;
  }

  Slots slots = Slots::allocate(kernel.front());
  Program program{kernel, static_cast<unsigned>(threads), sharedBytes,
                  static_cast<unsigned>(registers), slots.count};
  for (Value argument : kernel.getArguments()) {
    bool isMap = isa<LLVM::LLVMPointerType>(argument.getType());
    program.parameters.push_back(
        {static_cast<uint32_t>(slots.first.at(argument)),
         isMap ? 64 : bitsOf(argument.getType()), isMap});
  }
  Compiler compiler(slots, program.steps);
  compiler.addRegion(kernel.getBody());
  if (compiler.hasFailed)
    return std::nullopt;
  return program;
}

} // namespace anytile::emulator::hopper
