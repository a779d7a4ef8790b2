// The function, its control flow, and the choice of what to do with each op.

#include "Runtime/HostCalls.h"
#include "Target/Cpu/Dot/DotEmitter.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace anytile::cpu {

LogicalResult Emitter::run() {
  llvm::Type *pointer = b.getPtrTy();
  llvm::Function *function = b.startFunction(
      pointer, {pointer, pointer, pointer, pointer}, kProgramSymbol);
  function->addParamAttr(1, llvm::Attribute::NoAlias);
  function->addParamAttr(1, llvm::Attribute::getWithAlignment(
                                b.getContext(), llvm::Align(kVectorBytes)));
  arena = function->getArg(1);
  program = function->getArg(2);
  grid = function->getArg(3);
  for (BlockArgument argument : kernel.getArguments())
    scalars[argument] =
        load(b.CreateConstGEP1_64(b.getInt64Ty(), function->getArg(0),
                                  argument.getArgNumber()),
             argument.getType(), 1);
  for (tt::DotOp dot : plan.keepingDots)
    DotEmitter(*this, dot).startProgram();
  if (isStrict)
    describeSites();
  spend(kernel.getBody());
  emitBody(kernel.getBody());
  b.CreateRet(llvm::Constant::getNullValue(pointer));
  outliner.run(*function);

  Runner runner = hasWaitingLoop(kernel) ? Runner::InTurns : Runner::Plain;
  std::array<int64_t, 4> sizes = {
      plan.arenaBytes, kernel.getNumArguments(), !plan.deferredIn.empty(),
      static_cast<int64_t>(isStrict ? Runner::Strict : runner)};
  auto *table = cast<llvm::GlobalVariable>(
      b.global(llvm::ConstantDataArray::get(b.getContext(), sizes)));
  table->setName(kSizesSymbol);
  table->setLinkage(llvm::GlobalValue::ExternalLinkage);
  return failure(hasFailed);
}

void Emitter::emitBody(Region &region) {
  auto isTileType = [](Type type) { return isTile(type); };
  for (Operation &op : region.front().without_terminator()) {
    if (op.getNumResults() == 1 && plan.isRecomputed(op.getResult(0)))
      continue;
    if (op.getNumRegions() > 0 ||
        llvm::any_of(op.getOperandTypes(), isTileType) ||
        llvm::any_of(op.getResultTypes(), isTileType))
      outliner.section([&] { emitOp(&op); });
    else
      emitOp(&op);
  }
}

llvm::Value *Emitter::elementwise(Operation *op, ArrayRef<llvm::Value *> in,
                                  unsigned width) {
  if (llvm::Value *result = emitElementwise(b, op, in, contract))
    return result;
  if (!std::exchange(hasFailed, true))
    (void)reportUnsupportedOnHost(op);
  return llvm::PoisonValue::get(b.typeOf(op->getResult(0).getType(), width));
}

SmallVector<llvm::Value *> Emitter::apply(Region &region,
                                          ArrayRef<llvm::Value *> arguments) {
  Lanes lanes{{}, 0, widthOf(arguments[0])};
  for (auto [argument, value] : llvm::zip(region.getArguments(), arguments))
    scalars[argument] = value;
  for (Operation &op : region.front().without_terminator()) {
    if (lanes.width == 1 || op.getNumOperands() == 0) {
      emitOp(&op);
      continue;
    }
    llvm::Value *result =
        elementwise(&op, evaluateAll(op.getOperands(), lanes), lanes.width);
    scalars[op.getResult(0)] = result;
  }
  return evaluateAll(region.front().getTerminator()->getOperands(), lanes);
}

void Emitter::send(Value source, Value target) {
  if (isTile(source))
    return outliner.section([&] { copy(source, plan.offsets.at(target)); });
  llvm::AllocaInst *&variable = carried[target];
  if (!variable)
    variable = b.variable(b.typeOf(target.getType()));
  b.CreateStore(scalars.at(source), variable);
}

void Emitter::receive(ValueRange targets, ValueRange storage) {
  for (auto [target, key] : llvm::zip(targets, storage))
    if (!isTile(target))
      scalars[target] = b.get(carried.at(key));
}

void Emitter::emitFor(scf::ForOp op) {
  for (auto [init, result] : llvm::zip(op.getInitArgs(), op.getResults()))
    send(init, result);
  llvm::Value *end = scalars.at(op.getUpperBound()),
              *step = scalars.at(op.getStep());
  SmallVector<llvm::Value *> at = {scalars.at(op.getLowerBound())};
  auto below =
      op.getUnsignedCmp() ? llvm::CmpInst::ICMP_ULT : llvm::CmpInst::ICMP_SLT;
  llvm::Value *runs =
      b.CreateAnd(b.CreateICmp(below, at[0], end),
                  b.CreateICmp(below, b.integer(step, 0), step));
  auto iterate = [&] {
    scalars[op.getInductionVar()] = at[0];
    receive(op.getRegionIterArgs(), op.getResults());
    spend(op.getRegion());
    emitBody(op.getRegion());
    MutableArrayRef<OpOperand> yielded =
        op.getBody()->getTerminator()->getOpOperands();
    for (OpOperand &use : yielded)
      if (plan.scratch.contains(&use))
        copy(use.get(), plan.scratch.at(&use));
    for (auto [use, result] : llvm::zip(yielded, op.getResults())) {
      if (plan.scratch.contains(&use))
        copy(bufferAt(inArena(plan.scratch.at(&use)), shapeOf(result),
                      elementOf(result)),
             ownBuffer(result), shapeOf(result));
      else
        send(use.get(), result);
    }
    // Tested before the step, which may wrap.
    llvm::Value *again = b.CreateICmpUGT(b.CreateSub(end, at[0]), step);
    at[0] = b.CreateAdd(at[0], step);
    return again;
  };
  SmallVector<tt::DotOp, 1> deferred = plan.deferredIn.lookup(op);
  for (tt::DotOp dot : deferred)
    DotEmitter(*this, dot).startLoop();
  b.branch(runs, [&] { b.repeat(at, iterate); });
  for (tt::DotOp dot : deferred)
    DotEmitter(*this, dot).finishLoop();
  receive(op.getResults(), op.getResults());
}

void Emitter::emitWhile(scf::WhileOp op) {
  auto sendAll = [&](ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip(sources, targets))
      send(source, target);
  };
  sendAll(op.getInits(), op.getBeforeArguments());
  SmallVector<llvm::Value *> none;
  b.repeat(none, [&] {
    receive(op.getBeforeArguments(), op.getBeforeArguments());
    emitBody(op.getBefore());
    sendAll(op.getConditionOp().getArgs(), op.getResults());
    llvm::Value *again = scalars.at(op.getConditionOp().getCondition());
    b.branch(again, [&] {
      receive(op.getAfterArguments(), op.getResults());
      spend(op->getRegions());
      if (isWaitingLoop(op)) {
        llvm::Value *message = b.call(kWaitSymbol, b.getPtrTy(), program);
        leaveIf(b.CreateIsNotNull(message), [&] { return message; });
      }
      emitBody(op.getAfter());
      sendAll(op.getYieldOp().getResults(), op.getBeforeArguments());
    });
    return again;
  });
  receive(op.getResults(), op.getResults());
}

void Emitter::emitIf(scf::IfOp op) {
  auto emitArm = [&](Region &arm) {
    if (arm.empty())
      return;
    emitBody(arm);
    for (auto [source, result] :
         llvm::zip(arm.front().getTerminator()->getOperands(), op.getResults()))
      send(source, result);
  };
  b.branch(
      scalars.at(op.getCondition()), [&] { emitArm(op.getThenRegion()); },
      [&] { emitArm(op.getElseRegion()); });
  receive(op.getResults(), op.getResults());
}

void Emitter::forgetStaleChunks(Operation *op) {
  auto load = dyn_cast<tt::LoadOp>(op);
  auto store = dyn_cast<tile::StoreOp>(op);
  if (plan.keepingDots.empty() ||
      !(store || isa<tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp>(op) ||
        (load && load.getIsVolatile())))
    return;
  llvm::Value *begin = b.index(INT64_MIN), *end = b.index(INT64_MAX);
  if (store) {
    llvm::Value *guard = scalars.at(store.getGuard());
    begin = b.CreateSelect(guard, scalars.at(store.getBegin()), begin);
    end = b.CreateSelect(guard, scalars.at(store.getEnd()), end);
  }
  for (tt::DotOp dot : plan.keepingDots)
    DotEmitter(*this, dot).forgetChunks(begin, end);
}

void Emitter::emitOp(Operation *op) {
  if (isBarrier(op) || isAssumption(op))
    return;
  forgetStaleChunks(op);
  if (sites.contains(op))
    watch(op);
  llvm::SaveAndRestore guesses(nextTiles, guessNextTiles(op));
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](scf::ForOp loop) { emitFor(loop); })
      .Case([&](scf::WhileOp loop) { emitWhile(loop); })
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Case<tt::ProgramIdOp, tt::NumProgramsOp>([&](auto query) {
        llvm::Value *table = isa<tt::ProgramIdOp>(op) ? program : grid;
        scalars[query] =
            load(b.CreateConstGEP1_64(b.getInt32Ty(), table,
                                      static_cast<int>(query.getAxis())),
                 query.getType(), 1);
      })
      .Case([&](tile::LoadOp load) {
        if (!plan.streamed.contains(load))
          emitLoad(load);
      })
      .Case([&](tile::StoreOp store) {
        if (tile::StoreOp left = plan.leftOf.lookup(store))
          emitStorePair(left, store);
        else if (!plan.waiting.contains(store))
          emitStore(store);
      })
      .Case([&](tile::LiveRowsOp hint) {
        b.CreateStore(b.CreateSExt(scalars.at(hint.getCount()), b.getInt64Ty()),
                      inArena(plan.liveRows.at(hint)));
      })
      .Case([&](tile::PrefetchOp prefetch) { emitPrefetch(prefetch); })
      .Case([&](tt::LoadOp load) {
        emitGatherLoad(load, load.getPtr(), load.getMask(), load.getOther());
      })
      .Case([&](tt::StoreOp store) {
        emitScatterStore(store.getPtr(), store.getValue(), store.getMask());
      })
      .Case([&](tt::AtomicRmwOp atomic) { emitAtomic(atomic); })
      .Case([&](tt::AtomicCasOp atomic) { emitSwap(atomic); })
      .Case([&](tt::PrintOp print) { emitPrint(print); })
      .Case([&](tt::AssertOp assertion) { emitAssert(assertion); })
      .Case([&](tt::ReduceOp reduce) { emitReduce(reduce); })
      .Case([&](tt::ScanOp scan) { emitScan(scan); })
      .Case([&](tt::MapOp map) { emitMap(map); })
      .Case([&](tt::DotOp dot) { DotEmitter(*this, dot).emit(); })
      .Case([&](tt::HistogramOp histogram) { emitHistogram(histogram); })
      .Case([&](tt::JoinOp join) { emitJoin(join); })
      .Case([&](tile::InsertOp insert) { emitInsert(insert); })
      .Case([&](tile::SortOp sort) { emitSort(sort); })
      .Default([&](Operation *) {
        if (auto trans = dyn_cast<tt::TransOp>(op); trans && turnsData(trans))
          return emitTranspose(trans);
        for (Value result : op->getResults()) {
          auto produce = [&](const Lanes &lanes) {
            Memo memo;
            fetchAhead(lanes);
            return compute(result, lanes, memo);
          };
          if (!plan.isRecomputed(result))
            define(result, widthFor(result), produce);
        }
      });
}

} // namespace anytile::cpu
