// Ops that make elements or move them.

#include "Target/Linalg/Exporter.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::linalg_export {

Value Exporter::elementAt(Value value, const Values &at) {
  constexpr int kMostOps = 64;
  int budget = kMostOps;
  return recompute(value, at, budget);
}

Value Exporter::recompute(Value value, const Values &at, int &budget) {
  if (!isTile(value))
    return (*this)[value];
  if (TypedAttr element = uniformConstant(value))
    return b.constant({}, element);
  if (auto splat = value.getDefiningOp<tt::SplatOp>())
    return (*this)[splat.getSrc()];
  if (auto range = value.getDefiningOp<tt::MakeRangeOp>())
    return b.with<arith::AddIOp>(b.resize(at[0], 32), range.getFirst());
  Operation *op = value.getDefiningOp();
  if (!op || isa<FloatType>(elementOf(value)) || --budget < 0 || hasFailed)
    return b.extract((*this)[value], at);
  if (std::optional<SmallVector<int>> places = axisPlaces(op)) {
    Values from;
    for (auto [place, extent] : llvm::zip(*places, shapeOf(op->getOperand(0))))
      from.push_back(extent == 1 ? b.index(0) : at[place]);
    return recompute(op->getOperand(0), from, budget);
  }
  if (!op->hasTrait<OpTrait::Elementwise>())
    return b.extract((*this)[value], at);
  Values in;
  for (Value operand : op->getOperands())
    in.push_back(recompute(operand, at, budget));
  return compute(op, in);
}

/// The elements of a window, in ascending order.
Box Exporter::boxOf(const Window &window) {
  Box box = b.whole(shapeOf(window.part));
  for (auto [axis, size, step] :
       llvm::enumerate(shapeOf(window.part), window.steps)) {
    OffsetRange range = window.range(axis);
    Value offset = b.toIndex((*this)[window.offsets[axis]]);
    offset = b.fold<arith::MaxSIOp>(offset, b.index(range.lowest));
    offset = b.fold<arith::MinSIOp>(offset, b.index(range.highest));
    box.offsets[axis] =
        getAsOpFoldResult(b.fold<arith::SubIOp>(offset, b.index(range.lowest)));
    box.strides[axis] = b.getIndexAttr(size == 1 ? 1 : std::abs(step));
  }
  return box;
}

/// Reverses the axes whose step is negative.
Value Exporter::reverse(Value tensor, ArrayRef<int64_t> steps) {
  if (*llvm::min_element(steps) >= 0)
    return tensor;
  return b.generate(shapeOf(tensor), elementOf(tensor), [&](Values at) {
    for (auto [index, extent, step] : llvm::zip(at, shapeOf(tensor), steps))
      if (step < 0)
        index = b.make<arith::SubIOp>(b.index(extent - 1), index);
    return b.extract(tensor, at);
  });
}

std::optional<Values> Exporter::rearrange(Operation *op) {
  if (op->getNumResults() == 0)
    return std::nullopt;
  Type type = exportedType(op->getResult(0).getType());
  ArrayRef<int64_t> shape = shapeOf(type);
  Values in = valuesOf(op->getOperands());
  auto uniform = [&](Value element) {
    return Values{shape.empty() ? element : b.filled(element, shape)};
  };
  // One side of the last axis of a tensor of pairs.
  auto half = [&](Value pairs, int64_t side) {
    Box box = b.whole(shapeOf(pairs));
    box.offsets.back() = b.getIndexAttr(side);
    box.sizes.back() = b.getIndexAttr(1);
    return box;
  };
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](arith::ConstantOp constant) {
        TypedAttr element = uniformConstant(constant);
        return element ? uniform(b.constant({}, element))
                       : Values{b.clone(*op)->getResult(0)};
      })
      .Case([&](ub::PoisonOp) { return uniform(b.zero(elementOf(type))); })
      .Case([&](tt::SplatOp) { return uniform(in[0]); })
      .Case([&](tt::MakeRangeOp range) {
        return Values{b.generate(shape, elementOf(type), [&](const Values &at) {
          return elementAt(range, at);
        })};
      })
      .Case([&](tt::UnsplatOp unsplat) {
        return Values{
            elementAt(unsplat.getSrc(), Values(rankOf(in[0]), b.index(0)))};
      })
      .Case<tt::ExpandDimsOp, tt::ReshapeOp>(
          [&](auto) { return Values{b.reshaped(in[0], shape)}; })
      .Case(
          [&](tt::BroadcastOp) { return Values{b.broadcasted(in[0], shape)}; })
      .Case([&](tt::TransOp trans) {
        return Values{b.transposed(in[0], trans.getOrder())};
      })
      .Case([&](tt::JoinOp) {
        Shape column(shape);
        column.back() = 1;
        Value pairs = b.empty(shape, elementOf(type));
        for (int64_t side : {0, 1})
          pairs = b.insertSlice(b.reshaped(in[side], column), pairs,
                                half(pairs, side));
        return Values{pairs};
      })
      .Case([&](tt::SplitOp) {
        Values sides;
        for (int64_t side : {0, 1})
          sides.push_back(b.reshaped(b.slice(in[0], half(in[0], side)), shape));
        return sides;
      })
      .Case([&](tile::SliceOp slice) {
        return Values{
            reverse(b.slice(in[0], boxOf(Window(slice))), slice.getSteps())};
      })
      .Case([&](tile::InsertOp insert) {
        Value part = reverse(in[0], insert.getSteps());
        return Values{b.insertSlice(part, in[1], boxOf(Window(insert)))};
      })
      .Case([&](tt::GatherOp gather) {
        Value last = b.index(shapeOf(in[0])[gather.getAxis()] - 1);
        return Values{b.generate(shape, elementOf(type), [&](Values at) {
          Value wanted = b.make<arith::IndexCastUIOp>(b.getIndexType(),
                                                      b.extract(in[1], at));
          at[gather.getAxis()] = b.make<arith::MinUIOp>(wanted, last);
          return b.extract(in[0], at);
        })};
      })
      .Default(std::optional<Values>());
}

} // namespace anytile::linalg_export
