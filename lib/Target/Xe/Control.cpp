// The function, its control flow, and the choice of what to do with each op.

#include "Target/Xe/Lowering.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace anytile::xe {

/// Work-item code is unrolled over registers, so this bounds its size.
constexpr int64_t kMaxSize = 1 << 21;
/// LLVM's SPIR-V back end is quadratic in the values that control flow carries.
/// This many pairs of them take it as long as one op.
constexpr int64_t kPairsPerOp = 512;

template <typename Op>
static Value idOf(ItemBuilder &b) {
  return b.make<Op>(b.getI32Type(), LLVM::ConstantRangeAttr());
}

Lowering::Scope::~Scope() {
  while (owner.recent.size() > known)
    owner.memo.erase(owner.recent.pop_back_val());
  owner.pending.add(pending);
}

InFlightDiagnostic Lowering::refuse(Operation *op) {
  hasFailed = true;
  return emitError(op->getLoc());
}

bool Lowering::mustStop() {
  if (!hasFailed && size.count > kMaxSize) {
    hasFailed = true;
    emitError(b.getLoc()) << "the code for one lane is too long by here; use "
                             "smaller tiles, or more warps";
  }
  return hasFailed;
}

LogicalResult Lowering::run(tt::FuncOp kernel) {
  MLIRContext *context = b.getContext();
  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(target.getBody());
  if (kernel.getSymName() == "printf" ||
      kernel.getSymName().starts_with("_Z") ||
      kernel.getSymName().contains('.'))
    return refuse(kernel) << "the name " << kernel.getSymNameAttr()
                          << " is reserved on Xe";
  auto parameters =
      llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) -> Type {
        if (isa<tt::PointerType>(type))
          return LLVM::LLVMPointerType::get(context, kGlobal);
        return type.isInteger(1) ? b.getI8Type() : b.storageOf(type);
      });
  auto function = b.make<LLVM::LLVMFuncOp>(
      kernel.getSymName(), LLVM::LLVMFunctionType::get(
                               LLVM::LLVMVoidType::get(context), parameters));
  function.setCConv(LLVM::CConv::SPIR_KERNEL);
  function.setIntelReqdSubGroupSize(geometry.lanes);
  function.setReqdWorkGroupSize(ArrayRef<int32_t>{
      static_cast<int32_t>(geometry.lanes * geometry.warps), 1, 1});
  b.setInsertionPointToStart(function.addEntryBlock(b));
  item = b.make<arith::AddIOp>(
      b.with<arith::MulIOp>(idOf<xevm::SubgroupIdOp>(b), geometry.lanes),
      idOf<xevm::LaneIdOp>(b));
  for (auto [argument, parameter] :
       llvm::zip(kernel.getArguments(), function.getArguments())) {
    Type type = b.storageOf(argument.getType());
    Value value = isa<tt::PointerType>(argument.getType())
                      ? Value(b.make<LLVM::PtrToIntOp>(type, parameter))
                      : b.fromBits(parameter, type);
    held[argument] = {Distribution::copies(1, geometry), {value}};
  }
  emitBody(kernel.getBody());
  b.make<LLVM::ReturnOp>(ValueRange());
  return failure(hasFailed);
}

/// The layout of a value that is not a recipe.
static Distribution layoutIn(const Layouts &layouts, Value value,
                             Geometry geometry) {
  return isTile(value) ? layouts.tiles.at(value)
                       : Distribution::copies(1, geometry);
}

SmallVector<Type> Lowering::typesOf(ValueRange targets) {
  SmallVector<Type> types;
  for (Value value : targets)
    types.append(layoutIn(layouts, value, geometry).registers(),
                 b.storageOf(value.getType()));
  return types;
}

Values Lowering::send(ValueRange sources, ValueRange targets) {
  Values registers;
  for (auto [source, value] : llvm::zip(sources, targets))
    llvm::append_range(
        registers, get(source, layoutIn(layouts, value, geometry)).registers);
  return registers;
}

void Lowering::receive(ValueRange targets, ValueRange registers) {
  for (Value value : targets) {
    Distribution layout = layoutIn(layouts, value, geometry);
    held[value] = {layout, registers.take_front(layout.registers())};
    registers = registers.drop_front(layout.registers());
  }
}

void Lowering::define(Value value, const Part &part) {
  Part converted = convert(part, layoutIn(layouts, value, geometry));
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
  if (!isa<scf::IfOp>(op) && !inCombiner) {
    // Each round follows the one before it.
    Pending round;
    op->walk([&](Operation *inner) {
      if (Access::of(inner))
        round.add({isa<tt::LoadOp>(inner), !isa<tt::LoadOp>(inner)});
    });
    order(round);
  }
  Operation *copy = b.recreate(op, operands, typesOf(op->getResults()));
  int64_t carried = std::max(copy->getNumOperands(), copy->getNumResults());
  size.count += carried + carried * carried / kPairsPerOp;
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
  return llvm::map_to_vector(results, [&](Value it) {
    return hasFailed ? b.zero(b.storageOf(it.getType())) : scalar(it);
  });
}

Values Lowering::programIds() {
  return {idOf<xevm::WorkgroupIdXOp>(b), idOf<xevm::WorkgroupIdYOp>(b),
          idOf<xevm::WorkgroupIdZOp>(b)};
}

void Lowering::emitOp(Operation *op) {
  if (isAssumption(op))
    return;
  if (inCombiner &&
      (isBarrier(op) ||
       isa<tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp, tt::PrintOp>(op))) {
    refuse(op)
        << "on Xe, a function that combines or maps lanes can have no effects";
    return;
  }
  if (isBarrier(op))
    return barrier();
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::WhileOp, scf::IfOp>([&](auto) { emitControl(op); })
      .Case([&](tt::ProgramIdOp it) {
        receive(op->getResults(),
                programIds()[static_cast<size_t>(it.getAxis())]);
      })
      .Case([&](tt::NumProgramsOp it) {
        Values grid = {idOf<xevm::GridDimXOp>(b), idOf<xevm::GridDimYOp>(b),
                       idOf<xevm::GridDimZOp>(b)};
        receive(op->getResults(), grid[static_cast<size_t>(it.getAxis())]);
      })
      .Case([&](tt::LoadOp it) { emitLoad(it); })
      .Case([&](tt::StoreOp it) { emitStore(it); })
      .Case<tt::AtomicRmwOp, tt::AtomicCasOp>([&](auto) { emitAtomic(op); })
      .Case([&](tt::PrintOp it) { emitPrint(it); })
      .Case([&](tt::AssertOp it) { emitAssert(it); })
      .Case([&](tt::ReduceOp it) { emitReduce(it); })
      .Case([&](tt::ScanOp it) { emitScan(it); })
      .Case([&](tt::MapOp it) { emitMap(it); })
      .Case([&](tt::GatherOp it) { emitGather(it); })
      .Case([&](tt::HistogramOp it) { emitHistogram(it); })
      .Case([&](tt::DotOp it) { emitDot(it); })
      .Default([&](Operation *) {
        for (Value result : op->getResults())
          if (!isTile(result) || layouts.tiles.contains(result))
            define(result,
                   compute(result, layoutIn(layouts, result, geometry)));
      });
}

} // namespace anytile::xe
