#include "Target/Linalg/Builder.h"

#include "Target/Linalg/Linalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace anytile::linalg_export {

void registerDialects(DialectRegistry &registry) {
  registry.insert<bufferization::BufferizationDialect, cf::ControlFlowDialect,
                  func::FuncDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
                  memref::MemRefDialect, tensor::TensorDialect>();
}

Value Builder::toIndex(Value value) {
  return value.getType().isIndex()
             ? value
             : createOrFold<arith::IndexCastOp>(getIndexType(), value);
}

Value Builder::less(Value lhs, Value rhs) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, lhs, rhs);
}

Box Builder::whole(ArrayRef<int64_t> shape) {
  return {Extents(shape.size(), getIndexAttr(0)),
          Extents(getAsIndexOpFoldResult(getContext(), shape)),
          Extents(shape.size(), getIndexAttr(1))};
}

Values Builder::branch(Value condition, TypeRange types,
                       function_ref<Values()> then,
                       function_ref<Values()> otherwise) {
  if (std::optional<int64_t> known = uniformInteger(condition)) {
    if (*known)
      return then();
    return otherwise ? otherwise() : Values();
  }
  auto op = make<scf::IfOp>(types, condition, /*addThenBlock=*/true,
                            /*addElseBlock=*/static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  make<scf::YieldOp>(then());
  if (otherwise) {
    setInsertionPointToStart(op.elseBlock());
    make<scf::YieldOp>(otherwise());
  }
  return op.getResults();
}

void Builder::when(Value condition, function_ref<void()> then) {
  auto arm = [&] {
    then();
    return Values();
  };
  branch(condition, {}, arm, nullptr);
}

Values Builder::loop(Value from, Value to, ValueRange carried,
                     function_ref<Values(Value, ValueRange)> body, Value step) {
  return make<scf::ForOp>(from, to, step ? step : index(1), carried,
                          [&](OpBuilder &, Location, Value at, ValueRange in) {
                            make<scf::YieldOp>(body(at, in));
                          })
      .getResults();
}

void Builder::advance(Value from, Value to, function_ref<Value(Value)> body) {
  make<scf::WhileOp>(
      from.getType(), from,
      [&](OpBuilder &, Location, ValueRange at) {
        make<scf::ConditionOp>(less(at[0], to), at);
      },
      [&](OpBuilder &, Location, ValueRange at) {
        make<scf::YieldOp>(body(at[0]));
      });
}

void Builder::forEachElement(ArrayRef<int64_t> shape,
                             function_ref<void(Values)> body) {
  InsertionGuard guard(*this);
  Values at;
  for (int64_t extent : shape) {
    at.push_back(index(0));
    if (extent == 1)
      continue;
    auto op = make<scf::ForOp>(at.back(), index(extent), index(1));
    at.back() = op.getInductionVar();
    setInsertionPointToStart(op.getBody());
  }
  body(at);
}

Value Builder::empty(ArrayRef<int64_t> shape, Type elementType) {
  return make<tensor::EmptyOp>(shape, elementType);
}

Value Builder::filled(Value scalar, ArrayRef<int64_t> shape) {
  return make<linalg::FillOp>(scalar, empty(shape, scalar.getType()))
      .getResult(0);
}

Value Builder::reshaped(Value tensor, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> from = shapeOf(tensor);
  if (from == shape)
    return tensor;
  auto type = RankedTensorType::get(shape, elementOf(tensor));
  std::optional<SmallVector<ReassociationIndices>> groups;
  if (from.empty() || shape.empty())
    groups.emplace();
  else if (from.size() != shape.size())
    groups = getReassociationIndicesForReshape(
        cast<ShapedType>(tensor.getType()), type);
  if (!groups)
    return reshaped(reshaped(tensor, {countElements(shape)}), shape);
  if (from.size() < shape.size())
    return make<tensor::ExpandShapeOp>(type, tensor, *groups);
  return make<tensor::CollapseShapeOp>(type, tensor, *groups);
}

Value Builder::broadcasted(Value tensor, ArrayRef<int64_t> shape) {
  Shape kept, added;
  for (auto [axis, from, to] : llvm::enumerate(shapeOf(tensor), shape))
    from == to ? kept.push_back(to) : added.push_back(axis);
  if (added.empty())
    return tensor;
  return make<linalg::BroadcastOp>(reshaped(tensor, kept),
                                   empty(shape, elementOf(tensor)), added)
      ->getResult(0);
}

Value Builder::transposed(Value tensor, ArrayRef<int32_t> order) {
  Shape axes(order.begin(), order.end()), shape;
  for (int64_t axis : axes)
    shape.push_back(shapeOf(tensor)[axis]);
  return make<linalg::TransposeOp>(tensor, empty(shape, elementOf(tensor)),
                                   axes)
      ->getResult(0);
}

Value Builder::extract(Value tensor, ValueRange at) {
  return make<tensor::ExtractOp>(tensor, at);
}

Value Builder::slice(Value tensor, const Box &box) {
  return createOrFold<tensor::ExtractSliceOp>(tensor, box.offsets, box.sizes,
                                              box.strides);
}

Value Builder::insertSlice(Value part, Value tensor, const Box &box) {
  return make<tensor::InsertSliceOp>(part, tensor, box.offsets, box.sizes,
                                     box.strides);
}

Values Builder::map(ValueRange inputs, ArrayRef<int64_t> shape,
                    TypeRange elements, function_ref<Values(ValueRange)> body) {
  Values outputs;
  for (Type elementType : elements)
    outputs.push_back(empty(shape, elementType));
  SmallVector<AffineMap> maps(inputs.size() + outputs.size(),
                              getMultiDimIdentityMap(shape.size()));
  SmallVector<utils::IteratorType> axes(shape.size(),
                                        utils::IteratorType::parallel);
  return make<linalg::GenericOp>(
             ValueRange(outputs).getTypes(), inputs, outputs, maps, axes,
             [&](OpBuilder &, Location, ValueRange in) {
               make<linalg::YieldOp>(body(in.take_front(inputs.size())));
             })
      .getResults();
}

Value Builder::generate(ArrayRef<int64_t> shape, Type elementType,
                        function_ref<Value(Values)> body) {
  return map({}, shape, elementType, [&](ValueRange) {
    Values at;
    for (size_t axis : llvm::seq(shape.size()))
      at.push_back(make<linalg::IndexOp>(axis));
    return Values{body(at)};
  })[0];
}

Values Builder::reduceInto(ValueRange inputs, ValueRange totals, int64_t axis,
                           function_ref<Values(Values)> combine) {
  return make<linalg::ReduceOp>(inputs, totals, ArrayRef(axis),
                                [&](OpBuilder &, Location, ValueRange in) {
                                  Values ordered(in.drop_front(inputs.size()));
                                  llvm::append_range(
                                      ordered, in.take_front(inputs.size()));
                                  make<linalg::YieldOp>(combine(ordered));
                                })
      .getResults();
}

Value Builder::matmul(Value lhs, Value rhs, Value sum) {
  Values inputs = {lhs, rhs};
  if (rankOf(sum) == 2)
    return make<linalg::MatmulOp>(ValueRange(inputs), ValueRange(sum))
        .getResult(0);
  return make<linalg::BatchMatmulOp>(ValueRange(inputs), ValueRange(sum))
      .getResult(0);
}

Value Builder::allocate(ArrayRef<int64_t> shape, Type elementType) {
  return make<memref::AllocOp>(MemRefType::get(shape, elementType));
}

Value Builder::read(Value buffer, ValueRange at) {
  return make<memref::LoadOp>(buffer, at);
}

void Builder::write(Value value, Value buffer, ValueRange at) {
  make<memref::StoreOp>(value, buffer, at);
}

void Builder::fill(Value scalar, Value buffer) {
  make<linalg::FillOp>(scalar, buffer);
}

Value Builder::subview(Value buffer, const Box &box) {
  if (box.sizes == whole(cast<MemRefType>(buffer.getType()).getShape()).sizes)
    return buffer;
  return make<memref::SubViewOp>(buffer, box.offsets, box.sizes, box.strides);
}

Value Builder::reinterpret(Value memory, Box box) {
  // In a type, the least integer stands for a number that is not known.
  for (OpFoldResult &number :
       llvm::concat<OpFoldResult>(box.offsets, box.strides))
    if (getConstantIntValue(number) == ShapedType::kDynamic)
      number = index(ShapedType::kDynamic);
  auto known = [](ArrayRef<OpFoldResult> extents) {
    return decomposeMixedValues(extents).first;
  };
  auto type = MemRefType::get(
      known(box.sizes), cast<ShapedType>(memory.getType()).getElementType(),
      StridedLayoutAttr::get(getContext(), known(box.offsets)[0],
                             known(box.strides)));
  return make<memref::ReinterpretCastOp>(type, memory, box.offsets[0],
                                         box.sizes, box.strides);
}

Value Builder::unfold(Value source, ArrayRef<int64_t> folds) {
  auto type = cast<ShapedType>(source.getType());
  Shape shape;
  SmallVector<ReassociationIndices> groups;
  for (auto [extent, fold] : llvm::zip(type.getShape(), folds)) {
    auto first = static_cast<int64_t>(shape.size());
    shape.append(fold ? Shape{extent / fold, fold} : Shape{extent});
    llvm::append_range(groups.emplace_back(),
                       llvm::seq<int64_t>(first, shape.size()));
  }
  if (shape.size() == folds.size())
    return source;
  if (isa<MemRefType>(type))
    return make<memref::ExpandShapeOp>(ArrayRef(shape), source, groups);
  return reshaped(source, shape);
}

void Builder::copy(Value from, Value buffer) {
  if (isTile(from))
    make<bufferization::MaterializeInDestinationOp>(from, buffer)
        .setWritable(true);
  else
    make<memref::CopyOp>(from, buffer);
}

Value Builder::toTensor(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return make<bufferization::ToTensorOp>(
      RankedTensorType::get(type.getShape(), type.getElementType()), buffer,
      /*restrict=*/true, /*writable=*/true);
}

} // namespace anytile::linalg_export
