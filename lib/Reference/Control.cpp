// Control flow, and the choice of what to do with each op.

#include "Reference/Program.h"
#include "Runtime/HostCalls.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::reference {

Values Program::valuesOf(ValueRange range) const {
  Values result;
  for (Value value : range)
    result.push_back((*this)[value]);
  return result;
}

FailureOr<Values> Program::runRegion(Region &region, Values arguments) {
  for (Block *block = &region.front();;) {
    if (!isa<tt::ReduceOp, tt::ScanOp>(region.getParentOp()) &&
        (turn ? !turn->mayGoOn() : launch.isInterrupted())) {
      error = kInterrupted;
      return failure();
    }
    for (auto [argument, elements] :
         llvm::zip(block->getArguments(), arguments))
      values[argument] = std::move(elements);
    for (Operation &op : block->without_terminator())
      if (failed(execute(&op)))
        return failure();
    Operation *last = block->getTerminator();
    auto branch = dyn_cast<BranchOpInterface>(last);
    if (!branch)
      return valuesOf(last->getOperands());
    unsigned taken = 0;
    if (auto fork = dyn_cast<cf::CondBranchOp>(last)) {
      FailureOr<int64_t> condition =
          observeScalar(last, fork.getCondition(), "a condition");
      if (failed(condition))
        return failure();
      taken = *condition ? 0 : 1;
    }
    arguments =
        valuesOf(branch.getSuccessorOperands(taken).getForwardedOperands());
    block = last->getSuccessor(taken);
  }
}

LogicalResult Program::execute(Operation *op) {
  FailureOr<Values> results = evaluate(op);
  if (failed(results))
    return failure();
  for (auto [result, elements] : llvm::zip(op->getResults(), *results))
    values[result] = std::move(elements);
  return success();
}

FailureOr<Values> Program::runFor(scf::ForOp op) {
  Type type = op.getLowerBound().getType();
  SmallVector<__int128_t, 3> bounds;
  for (Value value : {Value(op.getLowerBound()), Value(op.getUpperBound()),
                      Value(op.getStep())}) {
    FailureOr<int64_t> bound = observeScalar(op, value, "a loop bound");
    if (failed(bound))
      return failure();
    bounds.push_back(op.getUnsignedCmp() ? __int128_t{truncate(*bound, type)}
                                         : *bound);
  }
  FailureOr<Values> carried = valuesOf(op.getInitArgs());
  for (__int128_t at = bounds[0];
       at < bounds[1] && bounds[2] > 0 && succeeded(carried); at += bounds[2]) {
    carried->insert(carried->begin(), {Element{truncate(at, type)}});
    carried = runRegion(op.getRegion(), std::move(*carried));
  }
  return carried;
}

FailureOr<Values> Program::runWhile(scf::WhileOp op) {
  FailureOr<Values> carried = valuesOf(op.getInits());
  bool waits = turn && isWaitingLoop(op);
  while (succeeded(carried)) {
    carried = runRegion(op.getBefore(), std::move(*carried));
    if (failed(carried))
      return failure();
    FailureOr<int64_t> again =
        observeScalar(op, op.getConditionOp().getCondition(), "a condition");
    if (failed(again))
      return failure();
    carried->erase(carried->begin());
    if (!*again)
      break;
    if (waits && !turn->wait()) {
      error = kInterrupted;
      return failure();
    }
    carried = runRegion(op.getAfter(), std::move(*carried));
  }
  return carried;
}

FailureOr<Values> Program::runElementwise(Operation *op) {
  const ElementFunction &function = functions.at(op);
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return &(*this)[value]; });
  bool hasEffect = !isMemoryEffectFree(op), divides = isIntegerDivision(op);
  Elements result(countElements(shapeOf(op->getResult(0))));
  SmallVector<Element, 4> in(operands.size());
  for (auto [element, out] : llvm::enumerate(result)) {
    for (auto [index, operand] : llvm::enumerate(operands)) {
      in[index] = (*operand)[operand->size() == 1 ? 0 : element];
      // Junk in a divisor may be zero, which traps on some targets.
      bool harmful = hasEffect || (divides && index == 1);
      if (harmful && in[index].validity == Validity::Poison)
        return observe(op, op->getOperand(index), element,
                       divides ? "a divisor" : "an argument");
    }
    out = function(in);
    if (isa<tt::AddPtrOp, tt::BitcastOp>(op))
      out.isForeign = in[0].isForeign;
    out.isForeign |= isa<tt::IntToPtrOp>(op);
  }
  return Values{std::move(result)};
}

FailureOr<Values> Program::evaluate(Operation *op) {
  if (functions.contains(op))
    return runElementwise(op);
  if (isBarrier(op) || isAssumption(op))
    return Values();
  auto scalar = [](int32_t value) {
    return Values{{Element{static_cast<uint32_t>(value)}}};
  };
  return llvm::TypeSwitch<Operation *, FailureOr<Values>>(op)
      .Case([&](arith::ConstantOp constant) {
        return Values{makeConstant(constant)};
      })
      .Case([&](ub::PoisonOp poison) {
        return Values{Elements(countElements(shapeOf(poison.getType())),
                               {0, Validity::Poison})};
      })
      .Case([&](tt::ProgramIdOp query) {
        return scalar(id[static_cast<int>(query.getAxis())]);
      })
      .Case([&](tt::NumProgramsOp query) {
        return scalar(launch.grid[static_cast<int>(query.getAxis())]);
      })
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::WhileOp loop) { return runWhile(loop); })
      .Case([&](scf::IfOp branch) -> FailureOr<Values> {
        FailureOr<int64_t> condition =
            observeScalar(op, branch.getCondition(), "a condition");
        if (failed(condition))
          return failure();
        Region &region = branch->getRegion(*condition ? 0 : 1);
        return region.empty() ? Values() : runRegion(region, {});
      })
      .Case([&](tt::CallOp call) {
        auto callee = SymbolTable::lookupNearestSymbolFrom<tt::FuncOp>(
            op, call.getCalleeAttr());
        return runRegion(callee.getBody(), valuesOf(call.getArgs()));
      })
      .Case([&](tt::ReduceOp reduce) {
        return runCombiner(op, reduce.getAxis(), false);
      })
      .Case([&](tt::ScanOp scan) {
        return runCombiner(op, scan.getAxis(), scan.getReverse());
      })
      .Case([&](tt::MapOp map) { return runMap(map); })
      .Case([&](tt::DotOp dot) { return Values{runDot(dot)}; })
      .Case([&](tt::HistogramOp histogram) {
        return Values{runHistogram(histogram)};
      })
      .Case([&](tile::SortOp sort) { return Values{runSort(sort)}; })
      .Case([&](tt::GatherOp gather) { return runGather(gather); })
      .Case<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp>([&](auto access) {
        return runAccess(op, access.getPtr(), access.getMask());
      })
      .Case([&](tt::AtomicCasOp access) {
        return runAccess(op, access.getPtr(), {});
      })
      .Case([&](tt::PrintOp print) { return runPrint(print); })
      .Case([&](tt::AssertOp check) { return runAssert(check); })
      .Default([&](Operation *) { return rearrange(op); });
}

} // namespace anytile::reference
