// Control flow, and the choice of what to do with each op.

#include "Simt/Lowering.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace anytile::simt {

/// Thread code is unrolled over registers, so this bounds its size.
constexpr int64_t kMaxSize = 1 << 21;
/// LLVM's SPIR-V back end is quadratic in the values that control flow carries.
/// This many pairs of them take it as long as one op.
constexpr int64_t kPairsPerOp = 512;

Lowering::Scope::~Scope() {
  while (owner.recent.size() > known)
    owner.memo.erase(owner.recent.pop_back_val());
  owner.pending.add(pending);
}

InFlightDiagnostic Lowering::refuse(Operation *op) {
  InFlightDiagnostic error = emitError(op->getLoc());
  if (std::exchange(hasFailed, true))
    error.abandon();
  return error;
}

bool Lowering::mustStop() {
  if (!hasFailed && size.count > kMaxSize) {
    hasFailed = true;
    emitError(b.getLoc()) << "the code for one thread is too long by here; use "
                             "smaller tiles, or more warps";
  }
  return hasFailed;
}

void Lowering::countCarried(int64_t registers) {
  size.count += registers + registers * registers / kPairsPerOp;
}

LogicalResult Lowering::emitKernel(tt::FuncOp kernel, Value threadNumber,
                                   ValueRange arguments) {
  thread = threadNumber;
  receive(kernel.getArguments(), arguments);
  emitBody(kernel.getBody());
  return failure(hasFailed);
}

/// For a value that is not recomputed.
Distribution Lowering::layoutOf(Value value) const {
  return isTile(value) ? layouts.tiles.at(value)
                       : Distribution::copies(1, geometry);
}

/// Whether control flow carries each two neighbouring registers as one word.
bool Lowering::isPaired(Value value) {
  return pairsHalves && isTile(value) && isa<FloatType>(elementOf(value)) &&
         bitsOf(value.getType()) == 16 &&
         (layoutOf(value).registerMask() & 1) != 0 &&
         shapeOf(value).back() % 2 == 0;
}

SmallVector<Type> Lowering::typesOf(ValueRange targets) {
  SmallVector<Type> types;
  for (Value value : targets) {
    size_t count = layoutOf(value).liveRegisters(shapeOf(value)).size();
    if (isPaired(value))
      types.append(count / 2, b.getI32Type());
    else
      types.append(count, storageOf(value.getType()));
  }
  return types;
}

Values Lowering::send(ValueRange sources, ValueRange targets) {
  Values registers;
  for (auto [source, value] : llvm::zip(sources, targets)) {
    ThreadTile part = get(source, layoutOf(value));
    bool inPairs = isPaired(value);
    for (uint32_t reg : part.layout.liveRegisters(shapeOf(value))) {
      if (!inPairs)
        registers.push_back(part.registers[reg]);
      else if (reg % 2 == 0)
        registers.push_back(b.pack(ArrayRef(part.registers).slice(reg, 2)));
    }
  }
  return registers;
}

void Lowering::receive(ValueRange targets, ValueRange registers) {
  auto next = registers.begin();
  for (Value value : targets) {
    ThreadTile part{layoutOf(value)};
    part.registers.resize(part.layout.registers());
    bool inPairs = isPaired(value);
    for (uint32_t reg : part.layout.liveRegisters(shapeOf(value))) {
      if (!inPairs)
        part.registers[reg] = *next++;
      else if (reg % 2 == 0)
        llvm::copy(b.unpack(*next++, elementOf(value)), &part.registers[reg]);
    }
    held[value] = std::move(part);
  }
}

void Lowering::define(Value value, const ThreadTile &part) {
  ThreadTile converted = convert(part, layoutOf(value));
  held[value] = converted;
}

void Lowering::emitBody(Region &region) {
  for (Operation &op : region.front().without_terminator()) {
    b.setLoc(op.getLoc());
    if (!hasFailed)
      emitOp(&op);
    if (mustStop())
      return;
  }
}

/// The operands of the region's terminator go to `yielded`.
void Lowering::emitRegion(Region &from, Region &to, ValueRange yielded) {
  if (from.empty())
    return;
  Scope scope(*this);
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Type> types = typesOf(from.getArguments());
  receive(from.getArguments(),
          b.createBlock(&to, {}, types,
                        SmallVector<Location>(types.size(), b.getLoc()))
              ->getArguments());
  emitBody(from);
  Operation *last = from.front().getTerminator();
  if (!hasFailed)
    b.recreate(last, send(last->getOperands(), yielded), {});
}

Lowering::Pending Lowering::accessesOf(Operation *op) {
  bool isLoad = isa<tt::LoadOp>(op);
  return {isLoad, !isLoad && Access::of(op)};
}

void Lowering::emitControl(Operation *op) {
  // Each register of a tile is one more operand, argument and result.
  Values entering = op->getOperands(), yielded = op->getResults();
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (loop) {
    entering = ValueRange(loop.getBeforeArguments());
    yielded.insert(yielded.begin(), loop.getConditionOp().getCondition());
  } else if (isa<scf::ForOp>(op)) {
    llvm::copy(op->getResults(), entering.end() - op->getNumResults());
  }
  Values operands = send(op->getOperands(), entering);
  if (!isa<scf::IfOp>(op) && !inCombiner && !op->hasAttr(kIndependentRounds)) {
    // Each round follows the one before it.
    Pending round;
    op->walk([&](Operation *inner) { round.add(accessesOf(inner)); });
    order(round);
  }
  Operation *copy = b.recreate(op, operands, typesOf(op->getResults()));
  countCarried(std::max(copy->getNumOperands(), copy->getNumResults()));
  if (mustStop())
    return;
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
    emitRegion(from, to,
               loop && &from == &loop.getAfter() ? entering : yielded);
  receive(op->getResults(), copy->getResults());
}

Values Lowering::apply(Region &region, ArrayRef<Value> arguments) {
  llvm::SaveAndRestore divergent(inCombiner, true);
  Location location = b.getLoc();
  receive(region.getArguments(), arguments);
  emitBody(region);
  b.setLoc(location);
  ValueRange results = region.front().getTerminator()->getOperands();
  return llvm::map_to_vector(results, [&](Value result) {
    return hasFailed ? b.zero(storageOf(result.getType())) : scalar(result);
  });
}

void Lowering::emitOp(Operation *op) {
  if (isAssumption(op))
    return;
  if (inCombiner &&
      (isBarrier(op) ||
       isa<tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp, tt::PrintOp>(op))) {
    refuse(op)
        << "on " << targetName
        << ", a function that combines or maps elements can have no effects";
    return;
  }
  if (isBarrier(op))
    return barrier();
  if (emitTargetOp(op))
    return;
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::WhileOp, scf::IfOp>([&](auto) { emitControl(op); })
      .Case([&](tt::ProgramIdOp id) {
        receive(op->getResults(),
                programId(static_cast<unsigned>(id.getAxis())));
      })
      .Case([&](tt::NumProgramsOp count) {
        receive(op->getResults(),
                programCount(static_cast<unsigned>(count.getAxis())));
      })
      .Case([&](tt::LoadOp load) {
        define(load, loadElements(load, layouts.ops.at(op)));
      })
      .Case([&](tt::StoreOp store) { emitStore(store); })
      .Case([&](tt::ReduceOp reduce) { emitReduce(reduce); })
      .Case([&](tt::ScanOp scan) { emitScan(scan); })
      .Case([&](tt::MapOp map) { emitMap(map); })
      .Case([&](tt::GatherOp gather) { emitGather(gather); })
      .Case([&](tt::HistogramOp histogram) { emitHistogram(histogram); })
      .Default([&](Operation *) {
        for (Value result : op->getResults())
          if (!isTile(result) || layouts.tiles.contains(result))
            define(result, compute(result, layoutOf(result)));
      });
}

} // namespace anytile::simt
