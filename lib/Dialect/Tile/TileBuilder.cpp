#include "Dialect/Tile/TileBuilder.h"

namespace anytile {

Value TileBuilder::constant(ArrayRef<int64_t> shape, TypedAttr element) {
  if (shape.empty())
    return make<arith::ConstantOp>(element);
  auto type = RankedTensorType::get(shape, element.getType());
  return make<arith::ConstantOp>(
      DenseElementsAttr::get(type, Attribute(element)));
}

Value TileBuilder::integer(Type type, int64_t value) {
  APInt bits = APInt(64, value).trunc(bitsOf(type));
  return constant(shapeOf(type), getIntegerAttr(elementOf(type), bits));
}

Value TileBuilder::real(Type type, double value) {
  return constant(shapeOf(type), getFloatAttr(elementOf(type), value));
}

Value TileBuilder::zero(Type type) {
  Type element = elementOf(type);
  if (!isa<tt::PointerType>(element))
    return constant(shapeOf(type), getZeroAttr(element));
  return splat(make<tt::IntToPtrOp>(element, integer(getI64Type(), 0)),
               shapeOf(type));
}

Value TileBuilder::uniformElement(Value tile) {
  if (auto splat = tile.getDefiningOp<tt::SplatOp>())
    return splat.getSrc();
  TypedAttr element = uniformConstant(tile);
  return element ? constant({}, element) : Value();
}

Value TileBuilder::splat(Value scalar, ArrayRef<int64_t> shape) {
  if (shape.empty())
    return scalar;
  if (TypedAttr element = uniformConstant(scalar))
    return constant(shape, element);
  return make<tt::SplatOp>(tileOf(shape, scalar.getType()), scalar);
}

Value TileBuilder::expand(Value tile, unsigned axis) {
  Shape shape(shapeOf(tile));
  shape.insert(shape.begin() + axis, 1);
  if (!isTile(tile))
    return splat(tile, shape);
  return make<tt::ExpandDimsOp>(tileOf(shape, elementOf(tile)), tile, axis);
}

Value TileBuilder::broadcast(Value tile, ArrayRef<int64_t> shape) {
  if (shapeOf(tile) == shape)
    return tile;
  if (!isTile(tile))
    return splat(tile, shape);
  return make<tt::BroadcastOp>(tileOf(shape, elementOf(tile)), tile);
}

Value TileBuilder::reshape(Value tile, ArrayRef<int64_t> shape) {
  if (shapeOf(tile) == shape)
    return tile;
  if (!isTile(tile))
    return splat(tile, shape);
  if (shape.empty())
    return make<tt::UnsplatOp>(elementOf(tile), tile);
  return make<tt::ReshapeOp>(tileOf(shape, elementOf(tile)), tile);
}

Value TileBuilder::transpose(Value tile, ArrayRef<int32_t> order) {
  if (llvm::is_sorted(order))
    return tile;
  Shape shape;
  for (int32_t axis : order)
    shape.push_back(shapeOf(tile)[axis]);
  return make<tt::TransOp>(tileOf(shape, elementOf(tile)), tile, order);
}

Value TileBuilder::range(int64_t size, int64_t start) {
  int64_t first = start >= 0 && start + size <= INT32_MAX ? start : 0;
  Value elements =
      make<tt::MakeRangeOp>(tileOf({size}, getI32Type()), first, first + size);
  return first == start ? elements : with<arith::AddIOp>(elements, start);
}

Value TileBuilder::along(Value vector, unsigned axis, ArrayRef<int64_t> shape) {
  for (unsigned other = 0; other < shape.size(); ++other)
    if (other != axis)
      vector = expand(vector, other);
  return broadcast(vector, shape);
}

Value TileBuilder::compare(arith::CmpIPredicate predicate, Value lhs,
                           int64_t rhs) {
  return make<arith::CmpIOp>(predicate, lhs, integer(lhs.getType(), rhs));
}

Value TileBuilder::clamp(Value value, int64_t lowest, int64_t highest) {
  return with<arith::MinSIOp>(with<arith::MaxSIOp>(value, lowest), highest);
}

Value TileBuilder::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return make<arith::AndIOp>(lhs, rhs);
}

Value TileBuilder::select(Value condition, Value onTrue, Value onFalse) {
  return make<arith::SelectOp>(condition, onTrue, onFalse);
}

Value TileBuilder::resize(Value value, unsigned bits) {
  Type type = withElement(value.getType(), getIntegerType(bits));
  if (value.getType() == type)
    return value;
  if (elementOf(value).isIndex())
    return createOrFold<arith::IndexCastOp>(type, value);
  if (bitsOf(value.getType()) < bits)
    return createOrFold<arith::ExtSIOp>(type, value);
  return createOrFold<arith::TruncIOp>(type, value);
}

Value TileBuilder::convert(Value value, Type element) {
  if (elementOf(value) == element)
    return value;
  Type type = withElement(value.getType(), element);
  unsigned from = bitsOf(value.getType()), to = bitsOf(element);
  if (from == 8 || to == 8) {
    auto rounding =
        to < from ? tt::RoundingAttr::get(getContext(), tt::Rounding::Nearest)
                  : tt::RoundingAttr();
    return make<tt::FpToFpOp>(type, value, rounding);
  }
  if (from == to)
    return convert(convert(value, getF32Type()), element);
  if (from < to)
    return make<arith::ExtFOp>(type, value);
  return make<arith::TruncFOp>(type, value);
}

tt::LoadOp TileBuilder::load(Value pointers, Value mask, Value other) {
  return make<tt::LoadOp>(pointeeOf(pointers.getType()), pointers, mask, other,
                          ArrayRef<int32_t>(), tt::PaddingAttr(),
                          tt::CacheModifier::None, tt::Eviction::Normal, false,
                          Attribute());
}

tt::StoreOp TileBuilder::store(Value pointers, Value value, Value mask) {
  return make<tt::StoreOp>(pointers, value, mask, ArrayRef<int32_t>(),
                           tt::CacheModifier::None, tt::Eviction::Normal,
                           Attribute());
}

Value TileBuilder::reduce(Value tile, unsigned axis,
                          function_ref<Value(Value, Value)> combine) {
  Type element = elementOf(tile);
  Shape shape(shapeOf(tile));
  shape.erase(shape.begin() + axis);
  auto op = make<tt::ReduceOp>(tileOf(shape, element), tile, axis);
  InsertionGuard guard(*this);
  Block *body = createBlock(&op.getCombiner(), {}, {element, element},
                            {getLoc(), getLoc()});
  make<tt::ReduceReturnOp>(combine(body->getArgument(0), body->getArgument(1)));
  return op->getResult(0);
}

Operation *TileBuilder::recreate(Operation *op, ValueRange operands,
                                 TypeRange results) {
  return insert(Operation::create(
      getLoc(), op->getName(), results, operands, op->getRawDictionaryAttrs(),
      op->getPropertiesStorage(), {}, op->getNumRegions()));
}

Operation *TileBuilder::recreateAt(Operation *op, ValueRange operands,
                                   ArrayRef<int64_t> shape) {
  SmallVector<Type> types;
  for (Value result : op->getResults())
    types.push_back(tileOf(shape, elementOf(result)));
  return recreate(op, operands, types);
}

} // namespace anytile
