// Ops that make elements or move them.

#include "Reference/Program.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::reference {

Shape coordinatesOf(int64_t element, ArrayRef<int64_t> shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    coordinates[axis] = element % shape[axis];
  return coordinates;
}

int64_t positionOf(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> shape) {
  int64_t element = 0;
  for (auto [coordinate, extent] : llvm::zip(coordinates, shape))
    element = element * extent + coordinate;
  return element;
}

Elements Program::makeConstant(arith::ConstantOp op) {
  auto toElement = [](Attribute attribute) {
    auto real = dyn_cast<FloatAttr>(attribute);
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(attribute).getValue();
    return Element{bits.getZExtValue()};
  };
  if (TypedAttr uniform = uniformConstant(op))
    return Elements(countElements(shapeOf(op.getType())), toElement(uniform));
  return Elements(llvm::map_range(
      cast<DenseElementsAttr>(op.getValue()).getValues<Attribute>(),
      toElement));
}

FailureOr<SmallVector<int64_t>> Program::locate(Operation *op,
                                                const Window &window) {
  Shape offsets;
  for (auto [axis, value] : llvm::enumerate(window.offsets)) {
    FailureOr<int64_t> offset = observeScalar(op, value, "an offset");
    if (failed(offset))
      return failure();
    offsets.push_back(window.range(axis).clamp(*offset));
  }
  SmallVector<int64_t> positions;
  for (int64_t element : llvm::seq(countElements(shapeOf(window.part)))) {
    Shape at = coordinatesOf(element, shapeOf(window.part));
    for (auto [coordinate, offset, step] : llvm::zip(at, offsets, window.steps))
      coordinate = offset + coordinate * step;
    positions.push_back(positionOf(at, shapeOf(window.whole)));
  }
  return positions;
}

FailureOr<Values> Program::runGather(tt::GatherOp op) {
  ArrayRef<int64_t> source = shapeOf(op.getSrc());
  Elements result;
  for (auto [element, index] : llvm::enumerate((*this)[op.getIndices()])) {
    if (failed(observe(op, op.getIndices(), element, "an index")))
      return failure();
    Shape at = coordinatesOf(element, shapeOf(op.getType()));
    at[op.getAxis()] = index.bits;
    bool inRange = index.bits < static_cast<uint64_t>(source[op.getAxis()]);
    result.push_back(inRange ? (*this)[op.getSrc()][positionOf(at, source)]
                             : Element{0, Validity::Undefined});
  }
  return Values{std::move(result)};
}

FailureOr<Values> Program::rearrange(Operation *op) {
  auto generate = [&](auto elementAt) {
    Elements result;
    for (int64_t element : llvm::seq(countElements(shapeOf(op->getResult(0)))))
      result.push_back(elementAt(element));
    return result;
  };
  // `move` turns a coordinate of the result into one of the source.
  auto pull = [&](Value source, auto move) {
    const Elements &elements = (*this)[source];
    ArrayRef<int64_t> from = shapeOf(source), to = shapeOf(op->getResult(0));
    return Values{generate([&](int64_t element) {
      return elements[positionOf(move(coordinatesOf(element, to)), from)];
    })};
  };
  return llvm::TypeSwitch<Operation *, FailureOr<Values>>(op)
      .Case([&](tt::MakeRangeOp range) {
        return Values{generate([&](int64_t element) {
          return Element{static_cast<uint32_t>(range.getFirst() + element)};
        })};
      })
      .Case<tt::ExpandDimsOp, tt::ReshapeOp, tt::UnsplatOp>(
          [&](auto mover) { return valuesOf(mover.getSrc()); })
      .Case<tt::SplatOp, tt::BroadcastOp>([&](auto mover) {
        return pull(mover.getSrc(), [&](Shape at) {
          for (auto [coordinate, extent] :
               llvm::zip(at, shapeOf(mover.getSrc())))
            coordinate %= extent;
          return at;
        });
      })
      .Case([&](tt::TransOp trans) {
        return pull(trans.getSrc(), [&](const Shape &at) {
          Shape from(at.size());
          for (auto [axis, coordinate] : llvm::zip(trans.getOrder(), at))
            from[axis] = coordinate;
          return from;
        });
      })
      .Case([&](tt::JoinOp) {
        return Values{generate([&](int64_t element) {
          return (*this)[op->getOperand(element % 2)][element / 2];
        })};
      })
      .Case([&](tt::SplitOp split) {
        const Elements &pairs = (*this)[split.getSrc()];
        return Values{
            generate([&](int64_t element) { return pairs[2 * element]; }),
            generate([&](int64_t element) { return pairs[2 * element + 1]; })};
      })
      .Case([&](tile::SliceOp slice) -> FailureOr<Values> {
        auto positions = locate(op, Window(slice));
        if (failed(positions))
          return failure();
        return Values{generate([&](int64_t element) {
          return (*this)[slice.getSrc()][(*positions)[element]];
        })};
      })
      .Case([&](tile::InsertOp insert) -> FailureOr<Values> {
        auto positions = locate(op, Window(insert));
        if (failed(positions))
          return failure();
        Elements result = (*this)[insert.getDest()];
        for (auto [position, element] :
             llvm::zip(*positions, (*this)[insert.getPart()]))
          result[position] = element;
        return Values{std::move(result)};
      })
      .Default([&](Operation *) {
        return fail(op, op->getName().getStringRef() + " is not supported");
      });
}

} // namespace anytile::reference
