// Functions, control flow, and the choice of what to do with each op.

#include "Target/Linalg/Exporter.h"

#include "Target/Linalg/Roots.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::linalg_export {

constexpr size_t kGridAxes = 3;

Type exportedType(Type type) {
  return isa<tt::PointerType>(elementOf(type))
             ? withElement(type, IntegerType::get(type.getContext(), 64))
             : type;
}

static SmallVector<Type> exportedTypes(TypeRange types) {
  return llvm::to_vector_of<Type>(llvm::map_range(types, exportedType));
}

Exporter::Exporter(tt::FuncOp source)
    : source(source), b(source), roots(findRoots(source)),
      plans(planCopies(source)) {}

LogicalResult Exporter::run() {
  SmallVector<Type> inputs;
  for (Type type : source.getArgumentTypes())
    inputs.push_back(
        isa<tt::PointerType>(type)
            ? UnrankedMemRefType::get(exportedType(pointeeOf(type)), 0)
            : exportedType(type));
  inputs.append(2 * kGridAxes, b.getI32Type());
  auto function = b.make<func::FuncOp>(
      source.getSymName(),
      b.getFunctionType(inputs, exportedTypes(source.getResultTypes())));
  b.setInsertionPointToStart(function.addEntryBlock());
  llvm::append_range(grid, function.getArguments().take_back(2 * kGridAxes));
  Values arguments;
  for (auto [from, to] :
       llvm::zip(source.getArguments(), function.getArguments())) {
    arguments.push_back(to);
    if (!isa<tt::PointerType>(from.getType()))
      continue;
    memories.map(from, to);
    arguments.back() =
        b.resize(roots.contains(from)
                     ? b.index(0)
                     : b.make<memref::ExtractAlignedPointerAsIndexOp>(to),
                 64);
  }
  b.make<func::ReturnOp>(emitBlock(source.getBody().front(), arguments));
  return failure(hasFailed);
}

Values Exporter::valuesOf(ValueRange range) const {
  return Values(
      llvm::map_range(range, [&](Value value) { return (*this)[value]; }));
}

Values Exporter::refuse(Operation *op, const Twine &reason) {
  if (!std::exchange(hasFailed, true))
    emitError(op->getLoc()) << reason;
  Values results;
  for (Type type : op->getResultTypes())
    results.push_back(b.make<ub::PoisonOp>(exportedType(type)));
  return results;
}

Values Exporter::emitBlock(Block &block, ValueRange arguments) {
  Location outer = b.getLoc();
  values.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    values.map(op.getResults(), emitOp(&op));
  }
  b.setLoc(outer);
  return valuesOf(block.getTerminator()->getOperands());
}

/// The last step must not wrap. So a narrow counter runs in `index`, and a wide
/// one that leaps counts its iterations. A step below 1 makes none.
Values Exporter::emitFor(scf::ForOp op) {
  Type type = op.getLowerBound().getType();
  auto widen = [&](Value bound) {
    bound = (*this)[bound];
    return op.getUnsignedCmp() && !type.isIndex()
               ? b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), bound)
               : b.toIndex(bound);
  };
  auto less = [&](Value lhs, Value rhs) {
    return op.getUnsignedCmp() ? b.createOrFold<arith::CmpIOp>(
                                     arith::CmpIPredicate::ult, lhs, rhs)
                               : b.less(lhs, rhs);
  };
  Value from = widen(op.getLowerBound()), to = widen(op.getUpperBound()),
        step = widen(op.getStep()), zero = b.index(0), one = b.index(1);
  Value moves = less(zero, step);
  to = b.createOrFold<arith::SelectOp>(moves, to, from);
  step = b.createOrFold<arith::SelectOp>(moves, step, one);
  auto body = [&](Value at, ValueRange carried) {
    Values arguments = {type.isIndex() ? at : b.resize(at, bitsOf(type))};
    llvm::append_range(arguments, carried);
    return emitBlock(*op.getBody(), arguments);
  };
  Values inits = valuesOf(op.getInitArgs());
  if (bitsOf(type) < 64 || (uniformInteger(step) == 1 && !op.getUnsignedCmp()))
    return b.loop(from, to, inits, body, step);
  Value span = b.fold<arith::SubIOp>(b.fold<arith::SubIOp>(to, from), one);
  Value leaps =
      b.with<arith::MinUIOp>(b.fold<arith::DivUIOp>(span, step), INT64_MAX - 1);
  Value count = b.fold<arith::AddIOp>(leaps, one);
  return b.loop(zero, b.select(less(from, to), count, zero), inits,
                [&](Value at, ValueRange carried) {
                  return body(b.fold<arith::AddIOp>(
                                  from, b.fold<arith::MulIOp>(at, step)),
                              carried);
                });
}

Values Exporter::emitWhile(scf::WhileOp op) {
  auto before = [&](OpBuilder &, Location, ValueRange carried) {
    Values results = emitBlock(*op.getBeforeBody(), carried);
    b.make<scf::ConditionOp>(results[0], ValueRange(results).drop_front());
  };
  auto after = [&](OpBuilder &, Location, ValueRange carried) {
    b.make<scf::YieldOp>(emitBlock(*op.getAfterBody(), carried));
  };
  return b
      .make<scf::WhileOp>(exportedTypes(op.getResultTypes()),
                          valuesOf(op.getInits()), before, after)
      .getResults();
}

Values Exporter::emitOp(Operation *op) {
  if (isBarrier(op) || isAssumption(op))
    return {};
  if (isElementwise(op))
    return emitElementwise(op);
  if (std::optional<Values> results = rearrange(op))
    return *results;
  return llvm::TypeSwitch<Operation *, Values>(op)
      .Case([&](tt::NumProgramsOp query) {
        return Values{grid[static_cast<size_t>(query.getAxis())]};
      })
      .Case([&](tt::ProgramIdOp query) {
        return Values{grid[kGridAxes + static_cast<size_t>(query.getAxis())]};
      })
      .Case([&](scf::ForOp loop) { return emitFor(loop); })
      .Case([&](scf::WhileOp loop) { return emitWhile(loop); })
      .Case([&](scf::IfOp branch) {
        auto arm = [&](Region &region) {
          return region.empty() ? Values() : emitBlock(region.front(), {});
        };
        return b.branch((*this)[branch.getCondition()],
                        exportedTypes(branch.getResultTypes()),
                        [&] { return arm(branch.getThenRegion()); },
                        [&] { return arm(branch.getElseRegion()); });
      })
      .Case([&](tt::ReduceOp reduce) { return emitReduce(reduce); })
      .Case([&](tt::ScanOp scan) {
        return emitScan(op, scan.getAxis(), scan.getReverse());
      })
      .Case([&](tt::MapOp map) { return emitMap(map); })
      .Case([&](tt::DotOp dot) { return Values{emitDot(dot)}; })
      .Case([&](tt::HistogramOp histogram) {
        return Values{emitHistogram(histogram)};
      })
      .Case([&](tile::SortOp sort) { return Values{emitSort(sort)}; })
      .Case([&](tt::LoadOp load) { return Values{emitLoad(load)}; })
      .Case([&](tt::StoreOp store) {
        emitStore(store);
        return Values();
      })
      .Case([&](tt::AtomicRmwOp atomic) { return emitAtomic(atomic); })
      .Case([&](tt::AtomicCasOp atomic) { return Values{emitSwap(atomic)}; })
      .Case([&](tt::AssertOp assertion) {
        emitAssert(assertion);
        return Values();
      })
      .Case([&](tt::PrintOp print) {
        emitPrint(print);
        return Values();
      })
      .Default([&](Operation *) {
        return refuse(op, op->getName().getStringRef() + " cannot be exported");
      });
}

} // namespace anytile::linalg_export
