#include "Dialect/Sm90/Sm90.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::sm90 {

/// The sums of a `wgmma` have the type of its results, so it is not written.
static ParseResult parseSumTypes(OpAsmParser &,
                                 ArrayRef<OpAsmParser::UnresolvedOperand> sums,
                                 ArrayRef<Type> outputs,
                                 SmallVectorImpl<Type> &types) {
  if (!outputs.empty())
    types.assign(sums.size(), outputs[0]);
  return success();
}

static void printSumTypes(OpAsmPrinter &, Operation *, ValueRange, TypeRange,
                          TypeRange) {}

} // namespace anytile::sm90

#include "Dialect/Sm90/Dialect.cpp.inc"
#include "Dialect/Sm90/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Sm90/Types.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Sm90/Ops.cpp.inc"

namespace anytile::sm90 {

void Sm90Dialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "Dialect/Sm90/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Sm90/Ops.cpp.inc"
      >();
}

RingOp ringOf(Value ringOrSlot) {
  if (auto wait = ringOrSlot.getDefiningOp<WaitOp>())
    return ringOf(wait.getRing());
  if (auto write = ringOrSlot.getDefiningOp<WriteOp>())
    return ringOf(write.getRing());
  return ringOrSlot.getDefiningOp<RingOp>();
}

Type sumTypeFor(Type operand) {
  if (operand.isInteger(8))
    return IntegerType::get(operand.getContext(), 32);
  if (isa<Float16Type, BFloat16Type, Float8E4M3FNType, Float8E5M2Type>(operand))
    return Float32Type::get(operand.getContext());
  return {};
}

static LogicalResult verifyRings(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<RingType, SlotType>(operand.getType()) && !ringOf(operand))
      return op->emitOpError(
          "needs rings and slots that no control flow has merged");
  return success();
}

LogicalResult RingOp::verify() {
  ArrayRef<int64_t> shape = shapeOf(getTile());
  unsigned bits = bitsOf(getTile());
  if (shape[0] % 8 != 0 || shape[1] % 8 != 0 ||
      !llvm::is_contained({8U, 16U, 32U}, bits))
    return emitOpError("needs extents that are multiples of 8, and elements of "
                       "8, 16 or 32 bits");
  if (bits == 8 && shape[1] % 16 != 0)
    return emitOpError("needs rows that are multiples of 16 bytes");
  return getSlots() > 0 ? success() : emitOpError("needs a slot");
}

LogicalResult CopyBoxOp::verify() {
  if (getMaps().empty() || getMaps().size() > 2 || getCoordinates().size() < 2)
    return emitOpError("needs one or two maps, and two or more coordinates");
  if (failed(verifyRings(*this)))
    return failure();
  if (!getGuard() && getElement().empty())
    return success();
  SmallVector<Type> types(2, IntegerType::get(getContext(), 32));
  llvm::append_range(types, getCaptures().getTypes());
  auto yield = getElement().empty() || getElement().front().empty()
                   ? YieldOp()
                   : dyn_cast<YieldOp>(getElement().front().back());
  if (!getGuard() || !yield ||
      !llvm::equal(getElement().getArgumentTypes(), types) ||
      yield.getElement().getType() != elementOf(ringOf(getRing()).getTile()))
    return emitOpError("needs, with a guard, a region that gives an element "
                       "from its row, its column and the captures");
  return success();
}

LogicalResult CopyRowsOp::verify() {
  if (failed(verifyRings(*this)))
    return failure();
  RingOp ring = ringOf(getRing());
  if (!ring.getGathered() || !isa<tt::PointerType>(elementOf(getPointers())) ||
      shapeOf(getPointers()) != shapeOf(ring.getTile()) ||
      shapeOf(getKept()) != shapeOf(ring.getTile()))
    return emitOpError(
        "needs a gathered ring, and operands of its tile's shape");
  return success();
}

LogicalResult WaitOp::verify() { return verifyRings(*this); }
LogicalResult ReleaseOp::verify() { return verifyRings(*this); }
LogicalResult EndBlockOp::verify() { return verifyRings(*this); }

static LogicalResult verifyTile(Operation *op, Value ringOrSlot, Type tile) {
  if (failed(verifyRings(op)))
    return failure();
  if (ringOf(ringOrSlot).getTile() != tile)
    return op->emitOpError("needs a tile of its ring's type");
  if (bitsOf(tile) == 8)
    return op->emitOpError("does not move elements of 8 bits");
  return success();
}

LogicalResult ReadOp::verify() {
  return verifyTile(*this, getSlot(), getType());
}
LogicalResult WriteOp::verify() {
  return verifyTile(*this, getRing(), getValue().getType());
}

LogicalResult MmaOp::verify() {
  if (failed(verifyRings(*this)))
    return failure();
  Type a = isTile(getA()) ? getA().getType() : ringOf(getA()).getTile(),
       b = ringOf(getB()).getTile();
  unsigned rowAxis = getTransposedA() ? 1 : 0,
           columnAxis = getTransposedB() ? 0 : 1;
  Shape product = {shapeOf(a)[rowAxis], shapeOf(b)[columnAxis]};
  if (shapeOf(a)[1 - rowAxis] != shapeOf(b)[1 - columnAxis] ||
      shapeOf(getType()) != ArrayRef(product) ||
      (getC() && getC().getType() != getType()))
    return emitOpError("has shapes that do not make a product");
  if (elementOf(a) != elementOf(b) ||
      sumTypeFor(elementOf(a)) != elementOf(getType()))
    return emitOpError("multiplies two operands of one type: f16, bf16 or fp8 "
                       "into f32, or i8 into i32");
  if (bitsOf(a) == 8 && (getTransposedA() || !getTransposedB()))
    return emitOpError("needs operands of 8 bits whose rows run along K");
  return success();
}

LogicalResult PartialSumsOp::verify() {
  ArrayRef<int64_t> shape = shapeOf(getValue());
  if (shape[1] % 8 != 0 || shapeOf(getType()) != ArrayRef<int64_t>{shape[0], 8})
    return emitOpError("takes a multiple of 8 columns, and gives 8");
  return success();
}

LogicalResult WgmmaOp::verify() {
  size_t steps = getB().size() / 2, results = getNumResults();
  bool hasOperands = steps > 0 && getB().size() == 2 * steps &&
                     getA().size() == (getAInRegisters() ? 4 : 2) * steps;
  bool hasSums = results > 0 && results % 4 == 0 && results <= 128 &&
                 (getSums().empty() || getSums().size() == results);
  if (!hasOperands || !hasSums)
    return emitOpError("has the wrong number of operands or results");
  Type sum = sumTypeFor(getByteType().value_or(Float16Type::get(getContext())));
  auto isSum = [&](Type type) { return type == sum; };
  if (!llvm::all_of(getSums().getTypes(), isSum) ||
      !llvm::all_of(getResultTypes(), isSum))
    return emitOpError("needs sums of ") << sum;
  if (getByteType() &&
      (getBf16() || getAInRegisters() || getTransposedA() || getTransposedB()))
    return emitOpError("takes operands of 8 bits only from shared memory, and "
                       "not transposed");
  return success();
}

} // namespace anytile::sm90
