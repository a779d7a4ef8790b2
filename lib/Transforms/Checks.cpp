// The checked mode: assertions before whatever would otherwise go wrong in
// silence.

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Junctions.h"
#include "Transforms/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace anytile {

using Predicate = arith::CmpIPredicate;

static void refuse(TileBuilder &b, Value isWrong, const Twine &message) {
  b.make<tt::AssertOp>(b.with<arith::XOrIOp>(isWrong, -1), message.str())
      ->setDiscardableAttr(tt::kIsCheck, b.getUnitAttr());
}

/// The mask of a load, a store or an atomic; null if it has none.
static Value maskOfAccess(Operation *op) {
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return load.getMask();
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return store.getMask();
  auto atomic = dyn_cast<tt::AtomicRmwOp>(op);
  return atomic ? atomic.getMask() : Value();
}

static bool isAccess(Operation *op) {
  return isa<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp>(op);
}

static bool holdsPointers(Value value) {
  return isa<tt::PointerType>(elementOf(value));
}

namespace {

/// Where each pointer may flow.
class Flows {
public:
  explicit Flows(tt::FuncOp kernel) {
    kernel.getBody().walk([&](Operation *op) {
      for (const Junction &junction : junctionsOf(op))
        for (OpOperand *source : junction.sources)
          llvm::append_range(next[source->get()], junction.targets);
      if (isa<scf::SCFDialect>(op->getDialect()))
        return;
      bool derives = !isAccess(op) && op->getNumRegions() == 0 &&
                     llvm::any_of(op->getOperands(), holdsPointers);
      for (Value result :
           llvm::make_filter_range(op->getResults(), holdsPointers)) {
        if (!derives)
          unknown.push_back(result);
        else
          for (Value operand :
               llvm::make_filter_range(op->getOperands(), holdsPointers))
            next[operand].push_back(result);
      }
      for (Region &region : op->getRegions())
        llvm::append_range(unknown, region.getArguments());
    });
  }

  SetVector<Value> from(ArrayRef<Value> sources) const {
    SetVector<Value> reached(llvm::from_range, sources);
    for (size_t index = 0; index < reached.size(); ++index)
      reached.insert_range(next.lookup(reached[index]));
    return reached;
  }

  /// Pointers that come from no argument, such as those that were loaded.
  SmallVector<Value> unknown;

private:
  DenseMap<Value, SmallVector<Value, 2>> next;
};

/// A pointer argument, and the two arguments that give its array's bounds.
struct Array {
  std::string name;
  Value begin, bytes;
  SetVector<Value> pointers;
};

} // namespace

static void checkAccess(Operation *op, ArrayRef<Array> arrays) {
  TileBuilder b(op);
  Value pointers = op->getOperand(0), isOutside = maskOfAccess(op);
  ArrayRef<int64_t> shape = shapeOf(pointers);
  Value addresses =
      b.make<tt::PtrToIntOp>(tileOf(shape, b.getI64Type()), pointers);
  SmallVector<StringRef> names;
  for (const Array &array : arrays) {
    if (!array.pointers.contains(pointers))
      continue;
    names.push_back(array.name);
    Value offset =
              b.make<arith::SubIOp>(addresses, b.splat(array.begin, shape)),
          bytes = b.splat(array.bytes, shape);
    Value isCut =
        b.compare(Predicate::ult, b.make<arith::SubIOp>(bytes, offset),
                  bytesOf(pointeeOf(elementOf(pointers))));
    isOutside = b.both(
        isOutside,
        b.make<arith::OrIOp>(
            b.make<arith::CmpIOp>(Predicate::uge, offset, bytes), isCut));
  }
  if (!names.empty())
    refuse(b, isOutside,
           Twine("this ") + nameOfAccess(op) + " is out of the bounds of " +
               llvm::join(names, " and "));
}

static void checkBounds(tt::FuncOp kernel) {
  Flows flows(kernel);
  SmallVector<Array> arrays;
  Type word = IntegerType::get(kernel.getContext(), 64);
  auto append = [&] {
    (void)kernel.insertArgument(kernel.getNumArguments(), word, {},
                                kernel.getLoc());
    return kernel.getArguments().back();
  };
  for (BlockArgument argument : llvm::to_vector(kernel.getArguments())) {
    if (!holdsPointers(argument))
      continue;
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    arrays.push_back(
        {named ? named.getName().str()
               : "argument " + std::to_string(argument.getArgNumber()),
         append(), append(), flows.from(argument)});
  }
  SetVector<Value> unknown = flows.from(flows.unknown);
  kernel.walk([&](Operation *op) {
    if (isAccess(op) && !unknown.contains(op->getOperand(0)))
      checkAccess(op, arrays);
  });
}

/// Masked lanes are often zero, so a quotient is wrong only in the lanes where
/// something comes to depend on it. This follows it that far.
static void checkDivision(Operation *division) {
  auto carries = [](Operation *op) {
    return isMemoryEffectFree(op) && op->getNumResults() == 1 &&
           (isLanewise(op) ||
            isa<tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp, tt::TransOp,
                tt::ReshapeOp>(op));
  };
  SetVector<Operation *> users(llvm::from_range, division->getUsers());
  for (size_t index = 0; index < users.size(); ++index)
    if (carries(users[index]))
      users.insert_range(users[index]->getUsers());
  TileBuilder b(division);
  DenseMap<Value, Value> wrong = {
      {division->getResult(0),
       b.compare(Predicate::eq, division->getOperand(1), 0)}};
  for (Operation *op : topologicalSort(users)) {
    b.setInsertionPoint(op);
    auto select = dyn_cast<arith::SelectOp>(op);
    Value any;
    for (OpOperand &use : op->getOpOperands()) {
      Value here = wrong.lookup(use.get());
      if (!here)
        continue;
      if (!carries(op)) {
        Value mask = maskOfAccess(op);
        refuse(b,
               mask == use.get() ||
                       (isa<tt::LoadOp>(op) && use.getOperandNumber() == 2)
                   ? here
                   : b.both(mask, here),
               "division by zero");
        continue;
      }
      ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
      Value none = b.boolean(shape, false);
      if (!isLanewise(op))
        here = b.recreate(op, here, none.getType())->getResult(0);
      else if (!isTile(here))
        here = b.splat(here, shape);
      if (select && use.getOperandNumber() > 0)
        here = use.getOperandNumber() == 1
                   ? b.select(select.getCondition(), here, none)
                   : b.select(select.getCondition(), none, here);
      any = any ? b.make<arith::OrIOp>(any, here) : here;
    }
    if (any)
      wrong[op->getResult(0)] = any;
  }
}

static void checkWindow(Operation *op, const Window &window) {
  TileBuilder b(op);
  for (auto [axis, offset] : llvm::enumerate(window.offsets)) {
    OffsetRange range = window.range(axis);
    refuse(b,
           b.make<arith::CmpIOp>(Predicate::ne, offset,
                                 b.clamp(offset, range.lowest, range.highest)),
           "this slice is clamped: its offset on axis " + Twine(axis) +
               " is not from " + Twine(range.lowest) + " to " +
               Twine(range.highest));
  }
}

void insertChecks(tt::FuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (isIntegerDivision(op) &&
        uniformInteger(op->getOperand(1)).value_or(0) == 0) {
      checkDivision(op);
    } else if (auto slice = dyn_cast<tile::SliceOp>(op)) {
      checkWindow(op, Window(slice));
    } else if (auto insert = dyn_cast<tile::InsertOp>(op)) {
      checkWindow(op, Window(insert));
    } else if (auto gather = dyn_cast<tt::GatherOp>(op)) {
      TileBuilder b(op);
      refuse(b,
             b.compare(Predicate::uge, b.resize(gather.getIndices(), 64),
                       shapeOf(gather.getSrc())[gather.getAxis()]),
             "this gather's index is out of range");
    }
  }
  checkBounds(kernel);
}

} // namespace anytile
