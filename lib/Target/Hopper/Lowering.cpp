// The kernel function, its scalars, and the choice of what to do with each op.

#include "Target/Hopper/Lowering.h"

#include "Scalar/Conversions.h"
#include "Scalar/Integers.h"
#include "Target/Hopper/Hopper.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::hopper {

Type Lowering::storageOf(Type type) {
  if (isa<sm90::SlotType>(type))
    return b.getI32Type();
  Type elementType = elementOf(type);
  return isa<tt::PointerType, sm90::TensorMapType>(elementType) ? b.getI64Type()
                                                                : elementType;
}

Values Lowering::emit(Instruction kind, int64_t immediate, ValueRange inputs,
                      TypeRange outputs, Value predicate) {
  return b
      .make<sm90::InstructionOp>(outputs, kind, immediate, inputs, predicate)
      .getResults();
}

Value Lowering::read(Instruction kind, int64_t immediate, ValueRange inputs) {
  return emit(kind, immediate, inputs, b.getI32Type())[0];
}

LogicalResult Lowering::run(tt::FuncOp kernel) {
  // Triton's launcher passes two scratch pointers last.
  constexpr size_t kScratchPointers = 2;
  MLIRContext *context = b.getContext();
  SmallVector<Type> parameters;
  for (Type type : kernel.getArgumentTypes())
    parameters.push_back(isa<sm90::TensorMapType>(type)
                             ? LLVM::LLVMPointerType::get(context)
                             : storageOf(type));
  parameters.append(kScratchPointers, b.getI64Type());
  auto function = b.make<LLVM::LLVMFuncOp>(
      kernel.getSymName(), LLVM::LLVMFunctionType::get(
                               LLVM::LLVMVoidType::get(context), parameters));
  function->setAttr(sm90::kThreads, b.getI64IntegerAttr(schedule.threads()));
  function->setAttr(sm90::kSharedBytes,
                    b.getI64IntegerAttr(schedule.sharedBytes));
  function->setAttr(sm90::kRegisters,
                    b.getI64IntegerAttr(schedule.launchRegisters));
  function->setAttr(kHostProgram, kernel->getAttr(kHostProgram));
  schedule.attachTo(function);

  b.setInsertionPointToStart(function.addEntryBlock(b));
  Values arguments, maps;
  for (auto [type, parameter] :
       llvm::zip(kernel.getArgumentTypes(), function.getArguments())) {
    arguments.push_back(parameter);
    if (auto pointer = dyn_cast<tt::PointerType>(type))
      function.setArgAttr(parameter.getArgNumber(), sm90::kPointee,
                          TypeAttr::get(pointer.getPointee()));
    if (isa<sm90::TensorMapType>(type)) {
      arguments.back() = b.make<LLVM::PtrToIntOp>(b.getI64Type(), parameter);
      maps.push_back(arguments.back());
    }
  }
  thread = read(Instruction::ThreadId, 0);
  lane = b.with<arith::AndIOp>(thread, kWarpSize - 1);
  // The shuffle keeps what is computed from this in uniform registers.
  warp = read(Instruction::Shuffle, 0,
              {b.with<arith::DivUIOp>(thread, kWarpSize), b.i32(0)});
  warpgroup = b.with<arith::DivUIOp>(warp, kGroupWarps);
  sharedBase = read(Instruction::SharedBase, 0);
  setUpRings(kernel, maps);
  LogicalResult result = emitKernel(kernel, thread, arguments);
  b.make<LLVM::ReturnOp>(ValueRange());
  return result;
}

Value Lowering::emitScalar(Operation *op, ArrayRef<Value> operands) {
  if (operands.empty() || op->getNumResults() != 1)
    return {};
  Type from = elementOf(op->getOperand(0)),
       to = storageOf(op->getResult(0).getType());
  if (isa<tt::AddPtrOp>(op))
    return b.createOrFold<arith::AddIOp>(
        operands[0], b.fold<arith::MulIOp>(b.resize(operands[1], 64),
                                           bytesOf(pointeeOf(from))));
  if (isa<tt::BitcastOp, tt::IntToPtrOp, tt::PtrToIntOp>(op))
    return b.createOrFold<arith::BitcastOp>(to, operands[0]);
  if (auto cast = dyn_cast<tt::FpToFpOp>(op))
    return cast.getRounding() == tt::Rounding::TowardZero
               ? Value()
               : b.convert(operands[0], to);
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return scalar::floatToInteger(b, operands[0], to, isa<arith::FPToSIOp>(op));
  if (operands.size() == 2)
    if (Value guarded = scalar::divideOrShift(b, op, operands[0], operands[1]))
      return guarded;
  if (to.isIndex() || from.isIndex())
    return {};
  return b.recreate(op, operands, to)->getResult(0);
}

void Lowering::emitBarrier() {
  emit(Instruction::BarrierSync, kGroupThreads * schedule.warpgroups,
       b.i32(kConsumerBarrier));
}

Value Lowering::shuffleWord(Value word, Value from) {
  return read(Instruction::Shuffle, 0, {word, from});
}

Value Lowering::shuffleWordXor(Value word, uint32_t mask) {
  return read(Instruction::ShuffleXor, 0, {word, b.i32(mask)});
}

Value Lowering::sharedMemory(uint32_t) {
  refuse(currentOp)
      << "this moves elements between rows and columns, or between warps";
  return b.make<LLVM::ZeroOp>(
      LLVM::LLVMPointerType::get(b.getContext(), simt::kShared));
}

void Lowering::emitTurn(bool takes) {
  Value group =
      takes ? warpgroup
            : b.with<arith::RemUIOp>(b.with<arith::AddIOp>(warpgroup, 1),
                                     schedule.warpgroups);
  emit(takes ? Instruction::BarrierSync : Instruction::BarrierArrive,
       2 * kGroupThreads, b.with<arith::AddIOp>(group, kTurnBarriers));
}

std::pair<Value, Value> Lowering::ownCorner() {
  constexpr int64_t kColumns = 8;
  Value index = ownIndex(fragments.ofMatrix(kColumns));
  return {b.with<arith::DivUIOp>(index, kColumns),
          b.with<arith::AndIOp>(index, kColumns - 1)};
}

SmallVector<int64_t> Lowering::ownRows() const {
  SmallVector<int64_t> rows;
  for (int64_t slab : llvm::seq(fragments.slabs()))
    rows.append({slab * kMmaRows, slab * kMmaRows + 8});
  return rows;
}

bool Lowering::emitNarrowing(arith::TruncFOp op) {
  Type to = elementOf(op);
  if (!layouts.tiles.contains(op) || !elementOf(op.getIn()).isF32() ||
      op.getRoundingmode() || (layoutOf(op).registerMask() & 1) == 0)
    return false;
  ThreadTile part = get(op.getIn(), layoutOf(op));
  for (uint32_t reg : part.layout.liveRegisters(shapeOf(op.getType()))) {
    if (reg % 2 != 0)
      continue;
    Value word = read(to.isF16() ? Instruction::PackF16 : Instruction::PackBf16,
                      0, ArrayRef(part.registers).slice(reg, 2));
    llvm::copy(b.unpack(word, to), &part.registers[reg]);
  }
  define(op, part);
  return true;
}

void Lowering::emitPartialSums(sm90::PartialSumsOp op) {
  Value tile = op.getValue();
  ThreadTile part = getMatrix(tile);
  ThreadTile sums{layoutOf(op), Values(layoutOf(op).registers())};
  for (int64_t row : ownRows())
    for (int64_t first : {0, 1}) {
      Value sum = part.at(indexOf(tile, row, first));
      for (int64_t column = first + kMmaColumns; column < shapeOf(tile)[1];
           column += kMmaColumns)
        sum = b.make<arith::AddFOp>(sum, part.at(indexOf(tile, row, column)));
      sums.registers[sums.layout.registerOf(indexOf(op, row, first))] = sum;
    }
  define(op, sums);
}

bool Lowering::emitTargetOp(Operation *op) {
  if (!inCombiner)
    currentOp = op;
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    return emitNarrowing(narrowing);
  if (isa<tt::LoadOp>(op) && op->hasAttr(kInPairs))
    return emitLoadInPairs(cast<tt::LoadOp>(op));
  if (isa<tt::StoreOp>(op) && op->hasAttr(kInChunks)) {
    emitStoreInChunks(cast<tt::StoreOp>(op));
    return true;
  }
  if (!isa<sm90::Sm90Dialect>(op->getDialect()))
    return false;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](sm90::RingOp) {})
      .Case([&](sm90::CopyBoxOp copy) { emitCopy(copy); })
      .Case([&](sm90::CopyRowsOp copy) { emitCopyRows(copy); })
      .Case([&](sm90::WaitOp wait) { emitWait(wait); })
      .Case([&](sm90::ReleaseOp release) { emitRelease(release); })
      .Case([&](sm90::ReadOp load) { emitRead(load); })
      .Case([&](sm90::WriteOp store) { emitWrite(store); })
      .Case([&](sm90::MmaOp product) { emitProduct(product); })
      .Case([&](sm90::PartialSumsOp sums) { emitPartialSums(sums); })
      .Case([&](sm90::MmaWaitOp wait) {
        emitPinned(Instruction::WgmmaWait, wait.getPending(), wait.getTiles(),
                   wait.getResults());
      })
      .Case([&](sm90::EndBlockOp end) {
        emitPinned(Instruction::Pin, 0, end.getTiles(), end.getResults());
        sm90::RingOp ring = sm90::ringOf(end.getRing());
        awaitFull(ring, current(ring));
      })
      .Case([&](sm90::TakeTurnOp) { emitTurn(/*takes=*/true); })
      .Case([&](sm90::PassTurnOp) { emitTurn(/*takes=*/false); })
      .Case([&](sm90::WarpOp) { receive(op->getResults(), warp); })
      .Case([&](sm90::SetRegistersOp change) {
        emit(change.getGrows() ? Instruction::GrowRegisters
                               : Instruction::ShrinkRegisters,
             change.getCount());
      })
      .Case([&](sm90::StoreBoxOp store) { emitStoreBox(store); })
      .Default([&](Operation *) {
        refuse(op) << "this op is already one of a single thread";
      });
  return true;
}

LogicalResult lowerToThreads(tt::FuncOp kernel) {
  constexpr size_t kMaxRegisters = 256;
  Schedule schedule = *Schedule::of(kernel);
  Fragments fragments(rowsOf(kernel), schedule.warpgroups);
  FailureOr<simt::Layouts> layouts = simt::chooseLayouts(kernel, fragments);
  if (failed(layouts))
    return failure();
  WalkResult walk = kernel.walk([&](Operation *op) -> WalkResult {
    for (Value tile : op->getResults())
      if (auto found = layouts->tiles.find(tile);
          found != layouts->tiles.end() &&
          found->second.liveRegisters(shapeOf(tile)).size() > kMaxRegisters)
        return emitError(op->getLoc()) << "this tile does not fit in registers";
    return WalkResult::advance();
  });
  simt::ThreadBuilder b(kernel);
  if (walk.wasInterrupted() ||
      failed(Lowering(b, schedule, fragments, *layouts).run(kernel)))
    return failure();
  auto module = kernel->getParentOfType<ModuleOp>();
  kernel.erase();
  removeDeadOps(module);
  return success();
}

} // namespace anytile::hopper
