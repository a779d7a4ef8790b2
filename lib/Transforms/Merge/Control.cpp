// The loops and branches of merged programs.
//
// A new op carries every form of each of the old one's merge points, side by
// side. The first target of a merge point is its *layout*: it has the forms
// that any of its targets need.

#include "Transforms/Merge/Group.h"
#include "Transforms/Merge/Stack.h"
#include "Transforms/TilePass.h"

namespace anytile::merge {

static ValueRange layoutOfResults(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getRegionIterArgs();
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return loop.getAfterArguments();
  return op->getResults();
}

static ValueRange layoutOfInits(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return loop.getBeforeArguments();
  return isa<scf::ForOp>(op) ? layoutOfResults(op) : ValueRange();
}

SmallVector<Form> Stacker::formsOf(Value value) const {
  return llvm::filter_to_vector(
      forms.of(value), [&](Form form) { return stacks || form == kPlain; });
}

/// Any `values` beyond those of the layout come first, and are plain controls.
SmallVector<Value> Stacker::flatten(ValueRange values,
                                    ValueRange layout) const {
  SmallVector<Value> flat;
  for (Value control : values.drop_back(layout.size()))
    flat.push_back(lookup(control, kPlain)[0]);
  for (auto [value, model] : llvm::zip(values.take_back(layout.size()), layout))
    for (Form form : formsOf(model)) {
      Copies copies = lookup(value, form);
      for (size_t member = 0; member < countCopies(model, form); ++member)
        flat.push_back(copies[member % copies.size()]);
    }
  return flat;
}

SmallVector<Type> Stacker::typesOf(ValueRange layout) const {
  SmallVector<Type> types;
  for (Value model : layout)
    for (Form form : formsOf(model))
      types.append(countCopies(model, form),
                   stackedType(model.getType(), form));
  return types;
}

void Stacker::bind(ValueRange values, ValueRange layout, ValueRange made) {
  for (auto [value, model] : llvm::zip(values, layout))
    for (Form form : formsOf(model)) {
      size_t copies = countCopies(model, form);
      emitted[{value, form}] = Copies(made.take_front(copies));
      made = made.drop_front(copies);
    }
}

void Stacker::emitControlFlow(Operation *op) {
  ValueRange results = layoutOfResults(op), inits = layoutOfInits(op);
  auto isNeeded = [&](Value result) { return !formsOf(result).empty(); };
  if (llvm::none_of(op->getResults(), isNeeded) &&
      !(stacks && contains<tt::StoreOp>(op)))
    return;
  Operation *made =
      b.recreate(op, flatten(op->getOperands(), inits), typesOf(results));
  // A hint about a carried value has that value's number after its name.
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    for (StringRef hint : kHints)
      if (attribute.getName().strref().starts_with(hint))
        made->removeDiscardableAttr(attribute.getName());
  OpBuilder::InsertionGuard guard(b);
  for (auto [from, to] : llvm::zip(op->getRegions(), made->getRegions())) {
    if (from.empty())
      continue;
    Block *block = b.createBlock(&to);
    ValueRange carried = from.getArguments();
    if (isa<scf::ForOp>(op)) {
      emitted[{carried[0], kPlain}] = {
          block->addArgument(carried[0].getType(), op->getLoc())};
      carried = carried.drop_front();
    }
    SmallVector<Value> arguments;
    for (Type type : typesOf(carried))
      arguments.push_back(block->addArgument(type, op->getLoc()));
    bind(carried, carried, arguments);
    emit(from.front());
    Operation *last = from.front().getTerminator();
    bool goesBack = isa<scf::WhileOp>(op) && isa<scf::YieldOp>(last);
    b.setLoc(last->getLoc());
    b.recreate(last, flatten(last->getOperands(), goesBack ? inits : results),
               {});
  }
  bind(op->getResults(), results, made->getResults());
}

/// Emits `op` for the one member whose copy of each input `pick` chooses.
Stacker Stacker::alone(Operation *op,
                       function_ref<Value(ArrayRef<Value>)> pick) const {
  Stacker one = *this;
  one.isAlone = true;
  one.count = {};
  for (Value input : inputsOf(op))
    if (Copies copies = lookup(input, kPlain); copies.size() > 1)
      one.emitted[{input, kPlain}] = {pick(copies)};
  return one;
}

void Stacker::emitPlainResultsApart(Operation *op) {
  if (!llvm::is_contained(forms.of(op), kPlain))
    return;
  for (Value result : op->getResults())
    emitted[{result, kPlain}].clear();
  for (int64_t member = 0; member < size; ++member) {
    Stacker one =
        alone(op, [&](ArrayRef<Value> copies) { return copies[member]; });
    one.stacks = false;
    one.emitControlFlow(op);
    for (Value result : op->getResults())
      if (llvm::is_contained(forms.of(result), kPlain))
        emitted[{result, kPlain}].push_back(one.lookup(result, kPlain)[0]);
  }
}

void Stacker::emitInTurn(Operation *op) {
  struct Kept {
    OpResult result;
    Form axis;
  };
  // A `for` starts each turn from what is kept, in which that member's rows are
  // still its first values. That spares the registers of a third copy.
  auto loop = dyn_cast<scf::ForOp>(op);
  SmallVector<Kept> kept;
  SmallVector<Value> firsts;
  for (OpResult result : op->getResults())
    for (Form axis : forms.of(result)) {
      if (axis == kPlain || (isa<tt::DotOp>(op) && axis != 0))
        continue;
      kept.push_back({result, axis});
      firsts.push_back(
          loop ? lookup(loop.getTiedLoopInit(result)->get(), axis)[0]
               : b.zero(stackedType(result.getType(), axis)));
    }
  if (kept.empty() && !contains<tt::StoreOp>(op))
    return;

  b.setLoc(op->getLoc());
  auto number = [&](int64_t it) { return b.integer(b.getI32Type(), it); };
  Value zero = number(0), one = number(1);
  auto turns = b.make<scf::ForOp>(zero, number(size), one, firsts);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(turns.getBody());
  Value member = turns.getInductionVar();
  ValueRange before = turns.getRegionIterArgs();
  auto branch = b.make<scf::IfOp>(before.getTypes(),
                                  hasMember(b, members, member), !kept.empty());
  if (!kept.empty()) {
    b.make<scf::YieldOp>(branch.getResults());
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(before);
  }

  b.setInsertionPointToStart(branch.thenBlock());
  Stacker turn = alone(op, [&](ArrayRef<Value> copies) {
    Value chosen = copies[0];
    for (size_t at = 1; at < copies.size(); ++at)
      chosen = b.select(b.compare(arith::CmpIPredicate::eq, member, at),
                        copies[at], chosen);
    return chosen;
  });
  turn.members = b.make<arith::ShLIOp>(one, member);
  if (isControlFlow(op))
    turn.emitControlFlow(op);
  else
    turn.emitStacked(op, 0);

  SmallVector<Value> after;
  for (auto [each, old, all] : llvm::zip(kept, before, turns.getResults())) {
    auto made = cast<OpResult>(turn.lookup(each.result, each.axis)[0]);
    if (loop)
      cast<scf::ForOp>(made.getOwner()).getTiedLoopInit(made)->set(old);
    after.push_back(
        b.select(turn.rowsThatCount(shapeOf(made), each.axis), made, old));
    emitted[{each.result, each.axis}] = {all};
  }
  if (!kept.empty())
    b.make<scf::YieldOp>(after);
}

} // namespace anytile::merge
