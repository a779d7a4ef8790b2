// The checked mode: assertions before whatever would otherwise go wrong in
// silence.

#include "Transforms/Checks.h"

#include "Checking/Calls.h"
#include "Import/Indices.h"
#include "Transforms/Origins.h"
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
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return load.getMask();
  if (auto store = dyn_cast<tile::StoreOp>(op))
    return store.getMask();
  auto atomic = dyn_cast<tt::AtomicRmwOp>(op);
  return atomic ? atomic.getMask() : Value();
}

bool isAccess(Operation *op) {
  return isa<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp,
             tile::LoadOp, tile::StoreOp>(op);
}

Value addressesOf(TileBuilder &b, Value pointers, Value mask) {
  Type type = withElement(pointers.getType(), b.getI64Type());
  Value addresses = b.make<tt::PtrToIntOp>(type, pointers);
  return mask ? b.select(mask, addresses, b.zero(type)) : addresses;
}

Value callHost(TileBuilder &b, StringRef symbol, ValueRange arguments) {
  return b.make<tt::ExternOp>(
      withElement(arguments[0].getType(), b.getI32Type()), arguments, "", "",
      symbol, /*pure=*/false);
}

namespace {

/// The two arguments that give the bounds of a pointer argument's array.
struct ArrayBounds {
  Value begin, bytes;
};

} // namespace

static void checkAccess(Operation *op, const Origins &origins,
                        ArrayRef<ArrayBounds> bounds) {
  TileBuilder b(op);
  Value pointers = op->getOperand(0), isOutside = maskOperandOf(op);
  ArrayRef<int64_t> shape = shapeOf(pointers);
  Value addresses = addressesOf(b, pointers, {});
  SmallVector<StringRef> names;
  for (int32_t array : origins.arraysOf(pointers)) {
    names.push_back(origins.names[array]);
    Value offset = b.make<arith::SubIOp>(addresses,
                                         b.splat(bounds[array].begin, shape)),
          bytes = b.splat(bounds[array].bytes, shape);
    Value isCut =
        b.compare(Predicate::ult, b.make<arith::SubIOp>(bytes, offset),
                  bytesOf(pointeeOf(elementOf(pointers))));
    isOutside = b.both(
        isOutside,
        b.make<arith::OrIOp>(
            b.make<arith::CmpIOp>(Predicate::uge, offset, bytes), isCut));
  }
  refuse(b, isOutside,
         Twine("this ") + nameOfAccess(op) + " is out of the bounds of " +
             llvm::join(names, " and "));
}

/// For pointers whose array is not known.
static void checkMapped(Operation *op) {
  TileBuilder b(op);
  Value pointers = op->getOperand(0);
  Type words = withElement(pointers.getType(), b.getI32Type());
  bool writes = !isa<tt::LoadOp>(op);
  Value isMapped =
      callHost(b, checking::kIsMapped,
               {addressesOf(b, pointers, {}),
                b.integer(words, bytesOf(pointeeOf(elementOf(pointers)))),
                b.integer(words, writes)});
  refuse(b, b.both(maskOperandOf(op), b.compare(Predicate::eq, isMapped, 0)),
         Twine("this ") + nameOfAccess(op) +
             " is through a pointer that is null, or leads to no memory that "
             "can be " +
             (writes ? "written" : "read"));
}

static void checkBounds(tt::FuncOp kernel) {
  Origins origins(kernel);
  Type word = IntegerType::get(kernel.getContext(), 64);
  auto append = [&] {
    (void)kernel.insertArgument(kernel.getNumArguments(), word, {},
                                kernel.getLoc());
    return kernel.getArguments().back();
  };
  SmallVector<ArrayBounds> bounds;
  while (bounds.size() < origins.names.size())
    bounds.push_back({append(), append()});
  kernel.walk([&](Operation *op) {
    if (!isAccess(op))
      return;
    Value pointers = op->getOperand(0);
    if (origins.isUnknown(pointers) || origins.arraysOf(pointers).empty())
      checkMapped(op);
    else
      checkAccess(op, origins, bounds);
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

void insertChecks(tt::FuncOp kernel, bool isStrict) {
  // The other checks add uses of values that are not the kernel's own.
  checks::checkDivisions(kernel);
  if (isStrict) {
    checks::checkUnwritten(kernel);
    checks::checkPromises(kernel);
  }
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
