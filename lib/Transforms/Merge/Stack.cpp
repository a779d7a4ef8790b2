// The ops that are not control flow.

#include "Transforms/Merge/Stack.h"

#include "Transforms/Merge/Group.h"

namespace anytile::merge {

using namespace arith;

/// What Triton was told of a member's rows need not hold of the stack.
static void weakenHints(Operation *op, Form axis) {
  for (StringRef name : kHints) {
    Attribute hint = op->removeDiscardableAttr(name);
    auto values = dyn_cast_or_null<DenseIntElementsAttr>(hint);
    if (!values || !values.getElementType().isInteger(32) ||
        values.size() <= axis)
      continue;
    SmallVector<int32_t> weaker;
    for (APInt value : values)
      weaker.push_back(static_cast<int32_t>(value.getSExtValue()));
    weaker[axis] = 1;
    op->setDiscardableAttr(name, Builder(op).getI32TensorAttr(weaker));
  }
}

Stacker::Stacker(TileBuilder &b, const Forms &forms, Block &block,
                 const Members &members)
    : b(b), forms(forms), size(std::ssize(members.ids)), members(members.bits),
      count(members.count) {
  emitted[{block.getArgument(0), kPlain}] = Copies(ArrayRef(members.ids));
}

void Stacker::emit(Block &block) {
  for (Operation &op : block)
    if (!op.hasTrait<OpTrait::IsTerminator>())
      emitOp(&op);
}

void Stacker::emitOp(Operation *op) {
  b.setLoc(op->getLoc());
  bool isInTurn = !isAlone && forms.runsInTurn(op);
  if (isControlFlow(op)) {
    if (isInTurn) {
      emitPlainResultsApart(op);
      emitInTurn(op);
    } else {
      emitControlFlow(op);
    }
    return;
  }
  if (!stacks && isa<tt::StoreOp>(op))
    return;
  for (Form form : forms.of(op)) {
    if (form == kPlain)
      emitPlain(op);
    else if (!stacks)
      break;
    else if (!forms.operandsFor(op, form))
      stackPlainResults(op, form);
    else if (isInTurn)
      emitInTurn(op);
    else
      emitStacked(op, form);
  }
}

void Stacker::emitPlain(Operation *op) {
  SmallVector<Value> inputs = inputsOf(op);
  size_t repeats = 1;
  for (Value input : inputs)
    repeats = std::max(repeats, countCopies(input, kPlain));
  for (Value result : op->getResults())
    emitted[{result, kPlain}].clear();
  for (size_t member = 0; member < repeats; ++member) {
    IRMapping mapping;
    for (Value input : inputs) {
      Copies copies = lookup(input, kPlain);
      mapping.map(input, copies[member % copies.size()]);
    }
    OpBuilder::InsertionGuard guard(b);
    if (isa<tt::StoreOp>(op) && repeats > 1) {
      Value counts = hasMember(b, members, b.integer(b.getI32Type(), member));
      b.setInsertionPointToStart(
          b.make<scf::IfOp>(counts, /*withElseRegion=*/false).thenBlock());
    }
    Operation *made = b.clone(*op, mapping);
    for (auto [result, copy] : llvm::zip(op->getResults(), made->getResults()))
      emitted[{result, kPlain}].push_back(copy);
  }
}

void Stacker::emitStacked(Operation *op, Form axis) {
  Value model = isa<tt::StoreOp>(op) ? op->getOperand(0) : op->getResult(0);
  Type type = stackedType(model.getType(), axis);
  SmallVector<Form> operandForms = *forms.operandsFor(op, axis);
  auto give = [&](Value made) { emitted[{model, axis}] = {made}; };
  if (auto range = dyn_cast<tt::MakeRangeOp>(op)) {
    Value row = b.with<RemSIOp>(b.range(shapeOf(type)[0]), shapeOf(model)[0]);
    return give(b.with<AddIOp>(row, range.getFirst()));
  }
  if (Value joined = joinRanges(op))
    return give(joined);
  if (isa<ConstantOp>(op))
    return give(b.constant(shapeOf(type), uniformConstant(model)));
  if (isa<tt::SplatOp, tt::BroadcastOp>(op) && operandForms[0] == kPlain)
    return give(spread(lookup(op->getOperand(0), kPlain), shapeOf(type), axis));

  IRMapping captured;
  for (Value value : capturedBy(op))
    captured.map(value, lookup(value, kPlain)[0]);
  SmallVector<Value> operands;
  for (auto [operand, form] : llvm::zip(op->getOperands(), operandForms)) {
    Copies copies = lookup(operand, form);
    operands.push_back(
        copies.size() == 1 ? copies[0] : spread(copies, shapeOf(type), axis));
  }
  Operation *made = b.clone(*op, captured);
  made->setOperands(operands);
  weakenHints(made, axis);
  if (auto reshape = dyn_cast<tt::ReshapeOp>(made))
    reshape.setAllowReorder(false);
  for (auto [result, copy] : llvm::zip(op->getResults(), made->getResults())) {
    copy.setType(stackedType(result.getType(), axis));
    emitted[{result, axis}] = {copy};
  }
  protectIdleRows(made, axis);
}

void Stacker::protectIdleRows(Operation *made, Form axis) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(made);
  auto counts = [&] {
    return rowsThatCount(shapeOf(made->getOperand(0)), axis);
  };
  if (auto load = dyn_cast<tt::LoadOp>(made)) {
    load.getMaskMutable().assign(b.both(load.getMask(), counts()));
    if (!load.getOther())
      load.getOtherMutable().assign(b.zero(load.getType()));
  } else if (auto store = dyn_cast<tt::StoreOp>(made)) {
    store.getMaskMutable().assign(b.both(store.getMask(), counts()));
  } else if (isIntegerDivision(made) &&
             uniformInteger(made->getOperand(1)).value_or(0) < 1) {
    Value divisor = made->getOperand(1);
    made->setOperand(
        1, b.select(counts(), divisor, b.integer(divisor.getType(), 1)));
  }
}

/// Lays the members' tiles along a new axis, and folds that into `axis`.
void Stacker::stackPlainResults(Operation *op, Form axis) {
  for (Value result : op->getResults()) {
    Shape shape(shapeOf(result));
    shape.insert(shape.begin() + axis, size);
    Copies copies = lookup(result, kPlain);
    for (Value &copy : copies)
      copy = b.expand(copy, axis);
    emitted[{result, axis}] = {
        b.reshape(spread(copies, shape, axis),
                  shapeOf(stackedType(result.getType(), axis)))};
  }
}

/// Repeats each member's scalar, or tile of extent 1 along `axis`, over its
/// rows of `shape`.
Value Stacker::spread(ArrayRef<Value> copies, ArrayRef<int64_t> shape,
                      Form axis) {
  Value all = b.broadcast(copies[0], shape);
  for (size_t member = 1; member < copies.size(); ++member) {
    Value isLater =
        b.compare(CmpIPredicate::sge, memberOfRows(shape[axis]), member);
    all = b.select(b.along(isLater, axis, shape),
                   b.broadcast(copies[member], shape), all);
  }
  return all;
}

/// How much greater an integer is for each member than for the one before.
std::optional<int64_t> Stacker::stepOf(Value scalar, unsigned depth) const {
  constexpr unsigned kMostDepth = 6;
  if (!forms.varies(scalar))
    return 0;
  // Widening any other value would not follow it where it wraps.
  auto wide = scalar.getDefiningOp<ExtSIOp>();
  if (!ownerOf(wide ? wide.getIn() : scalar))
    return 1;
  Operation *op = scalar.getDefiningOp();
  if (!isa_and_nonnull<AddIOp, MulIOp>(op) || depth > kMostDepth)
    return std::nullopt;
  std::optional<int64_t> lhs = stepOf(op->getOperand(0), depth + 1),
                         rhs = isa<AddIOp>(op)
                                   ? stepOf(op->getOperand(1), depth + 1)
                                   : uniformInteger(op->getOperand(1));
  auto isSmall = [](std::optional<int64_t> number) {
    return number >= 0 && number <= kLargestFactor;
  };
  if (!isSmall(lhs) || !isSmall(rhs))
    return std::nullopt;
  return isa<AddIOp>(op) ? *lhs + *rhs : *lhs * *rhs;
}

/// Stacks `id * n + arange(0, n)` as one longer range. Null for any other op.
Value Stacker::joinRanges(Operation *op) {
  if (!count || !isa<AddIOp>(op))
    return {};
  for (unsigned side : {0, 1}) {
    auto start = op->getOperand(side).getDefiningOp<tt::SplatOp>();
    Value offsets = op->getOperand(1 - side);
    if (auto wide = offsets.getDefiningOp<ExtSIOp>())
      offsets = wide.getIn();
    auto range = offsets.getDefiningOp<tt::MakeRangeOp>();
    if (!start || !range || range.getFirst() != 0 ||
        stepOf(start.getSrc()) != shapeOf(offsets)[0])
      continue;
    int64_t extent = size * shapeOf(offsets)[0];
    Value first = lookup(start.getSrc(), kPlain)[0];
    return b.make<AddIOp>(b.splat(first, extent),
                          b.resize(b.range(extent), bitsOf(first.getType())));
  }
  return {};
}

Value Stacker::rowsThatCount(ArrayRef<int64_t> shape, Form axis) {
  int64_t extent = shape[axis];
  if (!count)
    return b.along(hasMember(b, b.splat(members, extent), memberOfRows(extent)),
                   axis, shape);
  Value end = b.splat(b.with<MulIOp>(count, extent / size), extent);
  return b.along(b.make<CmpIOp>(CmpIPredicate::slt, b.range(extent), end), axis,
                 shape);
}

Value Stacker::memberOfRows(int64_t extent) {
  return b.with<DivSIOp>(b.range(extent), extent / size);
}

Type Stacker::stackedType(Type type, Form axis) const {
  if (axis == kPlain)
    return type;
  Shape shape(shapeOf(type));
  shape[axis] *= size;
  return tileOf(shape, elementOf(type));
}

/// What comes from outside the block is plain, and stands for itself.
Stacker::Copies Stacker::lookup(Value value, Form form) const {
  auto found = emitted.find({value, form});
  assert((found != emitted.end() || form == kPlain) && "it was needed");
  return found == emitted.end() ? Copies{value} : found->second;
}

size_t Stacker::countCopies(Value value, Form form) const {
  return form == kPlain && !isAlone && forms.varies(value) ? size : 1;
}

} // namespace anytile::merge
