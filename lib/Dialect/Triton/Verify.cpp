// What makes each op well formed. Passes rely on this and do not check again.

#include "Dialect/Triton/Triton.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace anytile::tt {

static LogicalResult require(Operation *op, bool condition, const Twine &rule) {
  return condition ? success() : op->emitOpError(rule);
}

static LogicalResult requireType(Operation *op, Value value, Type expected) {
  // An encoding is no part of what an op means.
  if (shapeOf(value) == shapeOf(expected) &&
      isTile(value) == isTile(expected) &&
      elementOf(value) == elementOf(expected))
    return success();
  return op->emitOpError() << "has " << value.getType() << " where " << expected
                           << " is expected";
}

static LogicalResult requireShape(Operation *op, Value value,
                                  ArrayRef<int64_t> shape) {
  return requireType(op, value, tileOf(shape, elementOf(value)));
}

static LogicalResult requireAxis(Operation *op, uint32_t axis, size_t rank) {
  return require(op, axis < rank, "has an axis that is out of range");
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getCalleeAttr());
  if (!callee)
    return emitOpError() << "calls " << getCalleeAttr()
                         << ", which is not defined";
  return require(*this,
                 llvm::equal(callee.getArgumentTypes(), getOperandTypes()) &&
                     llvm::equal(callee.getResultTypes(), getResultTypes()),
                 "does not match the type of its callee");
}

LogicalResult ReturnOp::verify() {
  return require(*this,
                 llvm::equal(getParentOp().getResultTypes(), getOperandTypes()),
                 "does not match the result types of its function");
}

LogicalResult BitcastOp::verify() {
  auto isPointer = [](Value value) {
    return isa<PointerType>(elementOf(value));
  };
  return require(
      *this,
      bitsOf(getSrc().getType()) == bitsOf(getType()) &&
          isPointer(getSrc()) == isPointer(getResult()),
      "must keep the width of an element, and cast pointers only to pointers");
}

LogicalResult MakeRangeOp::verify() {
  int64_t length = getEndAttr().getInt() - getFirst();
  if (length <= 0)
    return emitOpError("must end after it starts");
  return requireShape(*this, getResult(), {length});
}

LogicalResult ExpandDimsOp::verify() {
  Shape shape(shapeOf(getSrc()));
  if (failed(requireAxis(*this, getAxis(), shape.size() + 1)))
    return failure();
  shape.insert(shape.begin() + getAxis(), 1);
  return requireShape(*this, getResult(), shape);
}

LogicalResult BroadcastOp::verify() {
  auto stretches = [](int64_t from, int64_t to) {
    return from == to || from == 1;
  };
  return require(
      *this, llvm::all_of_zip(shapeOf(getSrc()), shapeOf(getType()), stretches),
      "must keep the rank, and stretch only axes of extent 1");
}

LogicalResult TransOp::verify() {
  Shape order(getOrder());
  if (order.size() != rankOf(getSrc()) ||
      !llvm::all_of(order, [&](int64_t axis) {
        return axis >= 0 && axis < std::ssize(order) &&
               llvm::count(order, axis) == 1;
      }))
    return emitOpError("needs an order that names each axis once");
  return requireShape(*this, getResult(),
                      applyPermutation(shapeOf(getSrc()), order));
}

LogicalResult ReshapeOp::verify() {
  return require(*this,
                 countElements(shapeOf(getSrc())) ==
                     countElements(shapeOf(getType())),
                 "must keep the number of elements");
}

LogicalResult UnsplatOp::verify() {
  return require(*this, countElements(shapeOf(getSrc())) == 1,
                 "needs a tile of one element");
}

LogicalResult CatOp::verify() {
  Shape shape(shapeOf(getLhs()));
  if (shape.empty() || shape[0] <= 0 || shape[0] > kMaxElements)
    return emitOpError("needs a first axis of a valid extent");
  shape[0] *= 2;
  return requireShape(*this, getResult(), shape);
}

static LogicalResult requirePairOf(Operation *op, Value pair, Value half) {
  Shape shape(shapeOf(half));
  shape.push_back(2);
  return requireType(op, pair, tileOf(shape, elementOf(half)));
}

LogicalResult JoinOp::verify() {
  return requirePairOf(*this, getResult(), getLhs());
}

LogicalResult SplitOp::verify() {
  return requirePairOf(*this, getSrc(), getFirst());
}

LogicalResult GatherOp::verify() {
  Shape shape(shapeOf(getSrc()));
  if (failed(requireAxis(*this, getAxis(),
                         std::min(rankOf(getSrc()), rankOf(getIndices())))))
    return failure();
  shape[getAxis()] = shapeOf(getIndices())[getAxis()];
  if (failed(requireShape(*this, getIndices(), shape)))
    return failure();
  return requireType(*this, getResult(), tileOf(shape, elementOf(getSrc())));
}

/// Checks that a region takes `inputs` and returns `outputs` through `Return`.
template <typename Return>
static LogicalResult requireSignature(Operation *op, TypeRange inputs,
                                      TypeRange outputs) {
  Region &region = op->getRegion(0);
  if (!llvm::equal(region.getArgumentTypes(), inputs))
    return op->emitOpError(
        "has a region whose arguments do not match its operands");
  for (Block &block : region) {
    Operation *last = block.empty() ? nullptr : &block.back();
    if (last && last->getNumSuccessors() > 0 && !region.hasOneBlock())
      continue;
    if (!isa_and_nonnull<Return>(last) ||
        !llvm::equal(last->getOperandTypes(), outputs))
      return op->emitOpError(
          "has a region that does not return its result types");
  }
  return success();
}

static SmallVector<Type> elementTypes(ValueRange values, unsigned copies = 1) {
  SmallVector<Type> types;
  for (Value value : values)
    types.append(copies, elementOf(value));
  return types;
}

template <typename Return>
static LogicalResult requireCombiner(Operation *op) {
  SmallVector<Type> elements = elementTypes(op->getOperands());
  auto both = llvm::to_vector(llvm::concat<Type>(elements, elements));
  return requireSignature<Return>(op, both, elements);
}

static LogicalResult requireCombined(Operation *op, uint32_t axis,
                                     bool keepsAxis) {
  if (op->getNumOperands() == 0 || op->getNumOperands() != op->getNumResults())
    return op->emitOpError(
        "needs one result for each operand, and at least one");
  Shape shape(shapeOf(op->getOperand(0)));
  if (failed(requireAxis(op, axis, shape.size())))
    return failure();
  if (!keepsAxis)
    shape.erase(shape.begin() + axis);
  for (auto [operand, result] : llvm::zip(op->getOperands(), op->getResults()))
    if (failed(requireType(op, result, tileOf(shape, elementOf(operand)))))
      return failure();
  return success();
}

LogicalResult ReduceOp::verify() {
  return requireCombined(*this, getAxis(), false);
}
LogicalResult ReduceOp::verifyRegions() {
  return requireCombiner<ReduceReturnOp>(*this);
}
LogicalResult ScanOp::verify() {
  return requireCombined(*this, getAxis(), true);
}
LogicalResult ScanOp::verifyRegions() {
  return requireCombiner<ScanReturnOp>(*this);
}

LogicalResult MapOp::verifyRegions() {
  if (getPack() > getBody().getNumArguments())
    return emitOpError("packs more elements than its region takes");
  return requireSignature<MapReturnOp>(*this,
                                       elementTypes(getSrcs(), getPack()),
                                       elementTypes(getResults(), getPack()));
}

LogicalResult HistogramOp::verify() {
  return require(*this, rankOf(getSrc()) == 1 && rankOf(getResult()) == 1,
                 "counts a tile of rank 1 into a tile of rank 1");
}

static LogicalResult requireProduct(Operation *op, ArrayRef<int64_t> a,
                                    ArrayRef<int64_t> b, ArrayRef<int64_t> c) {
  size_t rank = c.size();
  if (rank < 2 || a.size() != rank || b.size() != rank)
    return op->emitOpError("needs operands of one rank, at least 2");
  return require(op,
                 a.drop_back() == c.drop_back() &&
                     b.drop_back(2) == c.drop_back(2) &&
                     a.back() == b[rank - 2] && b.back() == c.back(),
                 "needs shapes of the form MxK, KxN and MxN");
}

LogicalResult DotOp::verify() {
  auto isFloat = [](Value value) { return isa<FloatType>(elementOf(value)); };
  if (isFloat(getA()) != isFloat(getC()) || isFloat(getB()) != isFloat(getC()))
    return emitOpError("cannot mix integers with floats");
  return requireProduct(*this, shapeOf(getA()), shapeOf(getB()),
                        shapeOf(getC()));
}

LogicalResult DotScaledOp::verify() {
  Shape a(shapeOf(getA())), b(shapeOf(getB()));
  if (a.size() < 2 || b.size() < 2 || countElements(a) > kMaxElements ||
      countElements(b) > kMaxElements)
    return emitOpError("needs operands of rank 2 or more, and of a valid size");
  auto holds = [](Value operand, ScaledFormat format) {
    Type elementType = elementOf(operand);
    switch (format) {
    case ScaledFormat::E2m1:
      return elementType.isInteger(8);
    case ScaledFormat::E4m3:
      return isa<Float8E4M3FNType>(elementType);
    case ScaledFormat::E5m2:
      return isa<Float8E5M2Type>(elementType);
    case ScaledFormat::Bf16:
      return elementType.isBF16();
    case ScaledFormat::Fp16:
      return elementType.isF16();
    default:
      return false;
    }
  };
  if (!holds(getA(), getAElemType()) || !holds(getB(), getBElemType()))
    return emitOpError("has an operand whose type does not hold its format");
  if (getAElemType() == ScaledFormat::E2m1)
    a[a.size() - (getLhsKPack() ? 1 : 2)] *= 2;
  if (getBElemType() == ScaledFormat::E2m1)
    b[b.size() - (getRhsKPack() ? 2 : 1)] *= 2;
  if (failed(requireProduct(*this, a, b, shapeOf(getC()))))
    return failure();
  std::swap(b[b.size() - 2], b.back());
  auto covers = [](Value scale, ArrayRef<int64_t> shape) {
    if (!scale)
      return true;
    ArrayRef<int64_t> groups = shapeOf(scale);
    return bitsOf(scale.getType()) == 8 && groups.size() == shape.size() &&
           groups.drop_back() == shape.drop_back() && groups.back() > 0 &&
           shape.back() % groups.back() == 0;
  };
  return require(*this, covers(getAScale(), a) && covers(getBScale(), b),
                 "needs 8-bit scales that cut K into equal groups");
}

static LogicalResult requireAccess(Operation *op, Value pointer, Value mask,
                                   ArrayRef<int32_t> checkedAxes) {
  RankedTensorType block = blockOf(pointer.getType());
  if (block && mask)
    return op->emitOpError("takes no mask with a block pointer");
  for (int32_t axis : checkedAxes)
    if (failed(requireAxis(op, axis, block ? block.getRank() : 0)))
      return failure();
  return success();
}

LogicalResult LoadOp::verify() {
  if (getOther() && !getMask())
    return emitOpError("has a value for masked elements but no mask");
  return requireAccess(*this, getPtr(), getMask(), getBoundaryCheck());
}

LogicalResult StoreOp::verify() {
  return requireAccess(*this, getPtr(), getMask(), getBoundaryCheck());
}

static LogicalResult requireAtomic(Operation *op, Value pointer) {
  return require(op, !blockOf(pointer.getType()),
                 "cannot go through a block pointer");
}

LogicalResult AtomicRmwOp::verify() {
  bool isFloat = isa<FloatType>(elementOf(getVal()));
  AtomicKind kind = getAtomicRmwOp();
  if (kind != AtomicKind::Exchange && isFloat != (kind == AtomicKind::FAdd))
    return emitOpError() << "cannot apply " << stringifyEnum(kind) << " to "
                         << elementOf(getVal());
  return requireAtomic(*this, getPtr());
}

LogicalResult AtomicCasOp::verify() { return requireAtomic(*this, getPtr()); }

LogicalResult PrintOp::verify() {
  return require(*this, getIsSigned().size() == getArgs().size(),
                 "needs a signedness for each operand");
}

static LogicalResult requireRank(Operation *op, Value handle,
                                 ValueRange coordinates) {
  RankedTensorType block = blockOf(handle.getType());
  return require(op, block && block.getShape().size() == coordinates.size(),
                 "needs a block, and one coordinate for each of its axes");
}

LogicalResult MakeBlockPtrOp::verify() {
  return requireRank(*this, getResult(), getShape());
}

LogicalResult AdvanceOp::verify() {
  return requireRank(*this, getPtr(), getOffsets());
}

LogicalResult MakeDescriptorOp::verify() {
  if (failed(requireType(*this, getBase(), baseOf(getType()))))
    return failure();
  return requireRank(*this, getResult(), getShape());
}

static LogicalResult requireBlock(Operation *op, Value descriptor,
                                  ValueRange indices, Value tile) {
  RankedTensorType block = blockOf(descriptor.getType());
  if (elementOf(tile) != block.getElementType() ||
      countElements(shapeOf(tile)) != countElements(block.getShape()))
    return op->emitOpError(
        "moves a tile that does not match the descriptor's block");
  return requireRank(op, descriptor, indices);
}

LogicalResult DescriptorLoadOp::verify() {
  return requireBlock(*this, getDesc(), getIndices(), getResult());
}

LogicalResult DescriptorStoreOp::verify() {
  return requireBlock(*this, getDesc(), getIndices(), getSrc());
}

LogicalResult DescriptorReduceOp::verify() {
  return requireBlock(*this, getDesc(), getIndices(), getSrc());
}

static LogicalResult requireRows(Operation *op, Value descriptor, Value rows,
                                 Value tile) {
  RankedTensorType block = blockOf(descriptor.getType());
  if (block.getRank() != 2 || block.getDimSize(0) != 1 || rankOf(rows) != 1)
    return op->emitOpError("needs a block of one row, and a list of rows");
  return requireType(op, tile,
                     block.clone({shapeOf(rows)[0], block.getDimSize(1)}));
}

LogicalResult DescriptorGatherOp::verify() {
  return requireRows(*this, getDesc(), getRows(), getResult());
}

LogicalResult DescriptorScatterOp::verify() {
  return requireRows(*this, getDesc(), getRows(), getSrc());
}

} // namespace anytile::tt
