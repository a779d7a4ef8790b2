// The checked mode: assertions before whatever would otherwise go wrong in
// silence.

#include "Transforms/Checks.h"

#include "Import/Indices.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Passes.h"

namespace anytile::checks {

using Predicate = arith::CmpIPredicate;

void refuse(TileBuilder &b, Value isWrong, const Twine &message) {
  b.make<tt::AssertOp>(b.with<arith::XOrIOp>(isWrong, -1), message.str())
      ->setDiscardableAttr(tt::kIsCheck, b.getUnitAttr());
}

Value maskOperandOf(Operation *op) {
  if (auto histogram = dyn_cast<tt::HistogramOp>(op))
    return histogram.getMask();
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return load.getMask();
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return store.getMask();
  auto atomic = dyn_cast<tt::AtomicRmwOp>(op);
  return atomic ? atomic.getMask() : Value();
}

bool isAccess(Operation *op) {
  return isa<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp>(op);
}

static bool holdsPointers(Value value) {
  return isa<tt::PointerType>(elementOf(value));
}

/// Whether an op makes pointers that lead nowhere, such as the null ones that
/// `tl.cat` writes its parts over. They say nothing of where the others in
/// their tile came from.
static bool isPlaceholder(Operation *op) {
  if (auto cast = dyn_cast<tt::IntToPtrOp>(op))
    return uniformInteger(cast.getSrc()) == 0;
  return isa<ub::PoisonOp>(op);
}

namespace {

/// Where each pointer may flow.
class Flows {
public:
  explicit Flows(tt::FuncOp kernel) {
    kernel.getBody().walk([&](Operation *op) { follow(op); });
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
  void follow(Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : mergePoint.sources)
        llvm::append_range(next[source->get()], mergePoint.targets);
    if (isa<scf::SCFDialect>(op->getDialect()) || isPlaceholder(op))
      return;
    // What enters a combiner or a map, or leaves it, may turn up in any of its
    // arguments and results.
    auto sources = llvm::to_vector_of<Value>(op->getOperands()),
         targets = llvm::to_vector_of<Value>(op->getResults());
    for (Region &region : op->getRegions()) {
      llvm::append_range(sources,
                         region.front().getTerminator()->getOperands());
      llvm::append_range(targets, region.getArguments());
    }
    llvm::erase_if(sources, std::not_fn(holdsPointers));
    llvm::erase_if(targets, std::not_fn(holdsPointers));
    if (sources.empty() || isAccess(op))
      return llvm::append_range(unknown, targets);
    for (Value source : sources)
      llvm::append_range(next[source], targets);
  }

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
  Value pointers = op->getOperand(0), isOutside = maskOperandOf(op);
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

static void checkIndex(arith::MinSIOp clamp) {
  auto raised = clamp.getLhs().getDefiningOp<arith::MaxSIOp>();
  std::optional<int64_t> last = uniformInteger(clamp.getRhs());
  if (!raised || !last)
    return;
  TileBuilder b(clamp);
  refuse(b, b.compare(Predicate::ugt, raised.getLhs(), *last),
         "this index is out of range: it is not from " + Twine(-1 - *last) +
             " to " + Twine(*last));
}

static void checkGather(tt::GatherOp op) {
  TileBuilder b(op);
  // Every target takes an index as unsigned.
  Value indices = op.getIndices();
  if (bitsOf(indices.getType()) < 32)
    indices = b.make<arith::ExtUIOp>(
        withElement(indices.getType(), b.getI32Type()), indices);
  refuse(b,
         b.compare(Predicate::uge, indices, shapeOf(op.getSrc())[op.getAxis()]),
         "this gather's index is out of range");
}

} // namespace anytile::checks

namespace anytile {

void insertChecks(tt::FuncOp kernel) {
  // The other checks add uses of values that are not the kernel's own.
  checks::checkDivisions(kernel);
  kernel.walk([](Operation *op) {
    if (auto slice = dyn_cast<tile::SliceOp>(op))
      checks::checkWindow(op, Window(slice));
    else if (auto insert = dyn_cast<tile::InsertOp>(op))
      checks::checkWindow(op, Window(insert));
    else if (auto gather = dyn_cast<tt::GatherOp>(op))
      checks::checkGather(gather);
    else if (isa<arith::MinSIOp>(op) && op->removeAttr(kClampsIndex))
      checks::checkIndex(cast<arith::MinSIOp>(op));
  });
  checks::checkBounds(kernel);
}

} // namespace anytile
