// Control flow, arithmetic and calls. An item that takes no part in a branch
// keeps its values as they are.

#include "Emulator/Xe/WorkGroup.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"

#include <cstdio>

namespace anytile::emulator {

using reference::toSigned;

WorkGroup::WorkGroup(const Program &program, const Launch &launch,
                     Grid position)
    : program(program), launch(launch), position(position),
      state(program.slots.count * program.items),
      sharedMemory(program.sharedBytes, '\xFF') {}

std::string WorkGroup::run() {
  LLVM::LLVMFuncOp kernel = program.kernel;
  for (auto [argument, bits] :
       llvm::zip(kernel.getArguments(), launch.arguments))
    std::fill_n(of(argument), program.items,
                reference::truncate(bits, argument.getType()));
  if (goesOn())
    runRegion(kernel.getBody(), llvm::to_vector(llvm::seq(program.items)));
  return error;
}

bool WorkGroup::goesOn() {
  if (error.empty() && launch.isInterrupted())
    error = kInterrupted;
  return error.empty();
}

void WorkGroup::fail(Operation *op, const Twine &message) {
  if (error.empty())
    error = describeLocation(op->getLoc()) + ": error: " + message.str();
}

void WorkGroup::count(const char *what, uint64_t amount) {
  if (launch.counts)
    (*launch.counts)[what] += amount;
}

void WorkGroup::assign(ValueRange targets, ValueRange sources, Items items) {
  // A loop may pass its arguments to one another.
  std::vector<uint64_t> staged;
  for (Value source : sources)
    for (uint64_t *from = of(source); unsigned item : items)
      staged.push_back(from[item]);
  auto next = staged.begin();
  for (Value target : targets)
    for (uint64_t *to = of(target); unsigned item : items)
      to[item] = *next++;
}

ValueRange WorkGroup::runRegion(Region &region, Items items) {
  for (Operation &op : region.front().without_terminator())
    if (error.empty())
      runOp(&op, items);
  return region.front().getTerminator()->getOperands();
}

static SmallVector<unsigned> those(Items items,
                                   function_ref<bool(unsigned)> test) {
  return llvm::to_vector(llvm::make_filter_range(items, test));
}

void WorkGroup::runIf(scf::IfOp op, Items items) {
  const uint64_t *condition = of(op.getCondition());
  for (Region &arm : op->getRegions()) {
    SmallVector<unsigned> taking = those(items, [&](unsigned item) {
      return condition[item] != arm.getRegionNumber();
    });
    if (!arm.empty() && !taking.empty())
      assign(op.getResults(), runRegion(arm, taking), taking);
  }
}

void WorkGroup::runFor(scf::ForOp op, Items items) {
  Type type = op.getStep().getType();
  auto number = [&](uint64_t bits) {
    return op.getUnsignedCmp() ? __int128_t{bits}
                               : __int128_t{toSigned(bits, type)};
  };
  uint64_t *at = of(op.getInductionVar()), *end = of(op.getUpperBound()),
           *step = of(op.getStep());
  assign(op.getInductionVar(), op.getLowerBound(), items);
  assign(op.getRegionIterArgs(), op.getInitArgs(), items);
  while (goesOn()) {
    SmallVector<unsigned> running = those(items, [&](unsigned item) {
      return number(at[item]) < number(end[item]);
    });
    if (running.empty())
      break;
    assign(op.getRegionIterArgs(), runRegion(op.getRegion(), running), running);
    for (unsigned item : running) {
      uint64_t before = std::exchange(
          at[item], reference::truncate(at[item] + step[item], type));
      if (number(at[item]) <= number(before))
        fail(op, "this loop's counter overflows, or its step is not positive");
    }
  }
  assign(op.getResults(), op.getRegionIterArgs(), items);
}

void WorkGroup::runWhile(scf::WhileOp op, Items items) {
  SmallVector<unsigned> running(items);
  assign(op.getBeforeArguments(), op.getInits(), running);
  while (goesOn()) {
    ValueRange passed = runRegion(op.getBefore(), running);
    assign(op.getResults(), passed.drop_front(), running);
    running = those(running, [condition = of(passed[0])](unsigned item) {
      return condition[item] != 0;
    });
    if (running.empty())
      break;
    assign(op.getAfterArguments(), op.getResults(), running);
    assign(op.getBeforeArguments(), runRegion(op.getAfter(), running), running);
  }
}

void WorkGroup::runElementwise(Operation *op, Items items) {
  auto found = program.functions.find(op);
  if (found == program.functions.end())
    return fail(op, "the emulator cannot run " + op->getName().getStringRef());
  auto operands = llvm::map_to_vector<4>(
      op->getOperands(), [&](Value operand) { return of(operand); });
  SmallVector<reference::Element, 4> elements(operands.size());
  uint64_t *result = of(op->getResult(0));
  for (unsigned item : items) {
    for (auto [element, operand] : llvm::zip(elements, operands))
      element.bits = operand[item];
    result[item] = found->second(elements).bits;
  }
}

void WorkGroup::runPrint(LLVM::CallOp op, Items items) {
  auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
      op,
      op.getOperand(0).getDefiningOp<LLVM::AddressOfOp>().getGlobalNameAttr());
  for (unsigned item : items) {
    std::string line;
    llvm::raw_string_ostream out(line);
    ValueRange arguments = op.getOperands().drop_front();
    for (StringRef rest =
             cast<StringAttr>(global.getValueAttr()).strref().drop_back();
         !rest.empty();) {
      size_t length = rest[0] == '%' ? rest.find_first_of("%dufx", 1) + 1 : 1;
      StringRef piece = rest.take_front(length);
      rest = rest.drop_front(length);
      if (length == 1 || piece == "%%") {
        out << piece[0];
        continue;
      }
      Type type = arguments[0].getType();
      uint64_t bits = of(arguments[0])[item];
      arguments = arguments.drop_front();
      if (piece.back() == 'f')
        out << llvm::format("%f", reference::toReal(bits, type));
      else if (piece.back() == 'd')
        out << toSigned(bits, type);
      else
        out << llvm::format(piece.str().c_str(), bits);
    }
    if (op->hasAttr("tile.fails")) {
      error = StringRef(line).rtrim();
      return;
    }
    std::fputs(line.c_str(), stdout);
  }
  std::fflush(stdout);
}

void WorkGroup::runCall(LLVM::CallOp op, Items items) {
  StringRef name = op.getCallee().value_or("");
  if (name == "printf")
    return runPrint(op, items);
  if (name == "_Z17sub_group_shufflejj")
    return runShuffle(op, items);
  if (name != "_Z7barrierj")
    return fail(op, "the emulator has no function " + name);
  if (items.size() != program.items)
    fail(op, "only some work-items reach a barrier");
  count("barriers");
  users.clear();
}

void WorkGroup::runOp(Operation *op, Items items) {
  auto give = [&](auto bitsOfItem, size_t element = 0) {
    uint64_t *result = of(op->getResult(0), element);
    for (unsigned item : items)
      result[item] = bitsOfItem(item);
  };
  auto always = [](uint64_t bits) { return [bits](unsigned) { return bits; }; };
  auto from = [&](Value value, size_t element = 0) {
    return
        [source = of(value, element)](unsigned item) { return source[item]; };
  };
  auto axis = [&] { return op->getName().getStringRef().back() - 'x'; };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) {
        auto real = dyn_cast<FloatAttr>(constant.getValue());
        give(always((real ? real.getValue().bitcastToAPInt()
                          : cast<IntegerAttr>(constant.getValue()).getValue())
                        .getZExtValue()));
      })
      .Case<ub::PoisonOp, LLVM::UndefOp, LLVM::AddressOfOp>(
          [&](auto) { give(always(0)); })
      .Case<LLVM::IntToPtrOp, LLVM::PtrToIntOp, LLVM::ExtractValueOp>(
          [&](auto) { give(from(op->getOperand(0))); })
      .Case([&](LLVM::GEPOp) {
        give([base = of(op->getOperand(0)), offset = of(op->getOperand(1))](
                 unsigned item) { return base[item] + offset[item]; });
      })
      .Case([&](LLVM::ExtractElementOp extract) {
        give(from(extract.getVector(), of(extract.getPosition())[items[0]]));
      })
      .Case([&](LLVM::InsertElementOp insert) {
        for (size_t element : llvm::seq(elementsOf(insert.getType())))
          give(element == of(insert.getPosition())[items[0]]
                   ? from(insert.getValue())
                   : from(insert.getVector(), element),
               element);
      })
      .Case([&](xevm::LaneIdOp) {
        give([&](unsigned item) { return item % program.lanes; });
      })
      .Case([&](xevm::SubgroupIdOp) {
        give([&](unsigned item) { return item / program.lanes; });
      })
      .Case<xevm::WorkgroupIdXOp, xevm::WorkgroupIdYOp, xevm::WorkgroupIdZOp>(
          [&](auto) { give(always(position[axis()])); })
      .Case<xevm::GridDimXOp, xevm::GridDimYOp, xevm::GridDimZOp>(
          [&](auto) { give(always(launch.grid[axis()])); })
      .Case([&](scf::IfOp branch) { runIf(branch, items); })
      .Case([&](scf::ForOp loop) { runFor(loop, items); })
      .Case([&](scf::WhileOp loop) { runWhile(loop, items); })
      .Case([&](LLVM::CallOp call) { runCall(call, items); })
      .Case<LLVM::LoadOp, LLVM::StoreOp, LLVM::AtomicRMWOp,
            LLVM::AtomicCmpXchgOp>([&](auto) { runAccess(op, items); })
      .Case([&](xevm::BlockLoad2dOp load) { runBlockLoad(load, items); })
      .Case([&](xevm::BlockStore2dOp store) { runBlockStore(store, items); })
      .Case([&](xevm::MMAOp dpas) { runDpas(dpas, items); })
      .Default([&](Operation *) { runElementwise(op, items); });
}

} // namespace anytile::emulator
