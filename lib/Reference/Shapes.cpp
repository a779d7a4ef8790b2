// Ops that make lanes or move them.

#include "Reference/Program.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::reference {

Shape coordinatesOf(int64_t lane, ArrayRef<int64_t> shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; lane /= shape[axis])
    coordinates[axis] = lane % shape[axis];
  return coordinates;
}

int64_t positionOf(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> shape) {
  int64_t lane = 0;
  for (auto [coordinate, extent] : llvm::zip(coordinates, shape))
    lane = lane * extent + coordinate;
  return lane;
}

Lanes Program::makeConstant(arith::ConstantOp op) {
  auto laneOf = [](Attribute attribute) {
    auto real = dyn_cast<FloatAttr>(attribute);
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(attribute).getValue();
    return Lane{bits.getZExtValue()};
  };
  if (TypedAttr uniform = uniformConstant(op))
    return Lanes(countLanes(shapeOf(op.getType())), laneOf(uniform));
  return Lanes(llvm::map_range(
      cast<DenseElementsAttr>(op.getValue()).getValues<Attribute>(), laneOf));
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
  for (int64_t lane : llvm::seq(countLanes(shapeOf(window.part)))) {
    Shape at = coordinatesOf(lane, shapeOf(window.part));
    for (auto [coordinate, offset, step] : llvm::zip(at, offsets, window.steps))
      coordinate = offset + coordinate * step;
    positions.push_back(positionOf(at, shapeOf(window.whole)));
  }
  return positions;
}

FailureOr<Values> Program::runGather(tt::GatherOp op) {
  ArrayRef<int64_t> source = shapeOf(op.getSrc());
  Lanes result;
  for (auto [lane, index] : llvm::enumerate((*this)[op.getIndices()])) {
    if (failed(observe(op, op.getIndices(), lane, "an index")))
      return failure();
    Shape at = coordinatesOf(lane, shapeOf(op.getType()));
    at[op.getAxis()] = index.bits;
    bool inRange = index.bits < static_cast<uint64_t>(source[op.getAxis()]);
    result.push_back(inRange ? (*this)[op.getSrc()][positionOf(at, source)]
                             : Lane{0, Validity::Undefined});
  }
  return Values{std::move(result)};
}

FailureOr<Values> Program::rearrange(Operation *op) {
  auto generate = [&](auto laneAt) {
    Lanes result;
    for (int64_t lane : llvm::seq(countLanes(shapeOf(op->getResult(0)))))
      result.push_back(laneAt(lane));
    return result;
  };
  // `move` turns a coordinate of the result into one of the source.
  auto pull = [&](Value source, auto move) {
    const Lanes &lanes = (*this)[source];
    ArrayRef<int64_t> from = shapeOf(source), to = shapeOf(op->getResult(0));
    return Values{generate([&](int64_t lane) {
      return lanes[positionOf(move(coordinatesOf(lane, to)), from)];
    })};
  };
  return llvm::TypeSwitch<Operation *, FailureOr<Values>>(op)
      .Case([&](tt::MakeRangeOp range) {
        return Values{generate([&](int64_t lane) {
          return Lane{static_cast<uint32_t>(range.getFirst() + lane)};
        })};
      })
      .Case<tt::ExpandDimsOp, tt::ReshapeOp, tt::UnsplatOp>(
          [&](auto it) { return valuesOf(it.getSrc()); })
      .Case<tt::SplatOp, tt::BroadcastOp>([&](auto it) {
        return pull(it.getSrc(), [&](Shape at) {
          for (auto [coordinate, extent] : llvm::zip(at, shapeOf(it.getSrc())))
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
        return Values{generate([&](int64_t lane) {
          return (*this)[op->getOperand(lane % 2)][lane / 2];
        })};
      })
      .Case([&](tt::SplitOp split) {
        const Lanes &pairs = (*this)[split.getSrc()];
        return Values{
            generate([&](int64_t lane) { return pairs[2 * lane]; }),
            generate([&](int64_t lane) { return pairs[2 * lane + 1]; })};
      })
      .Case([&](tile::SliceOp slice) -> FailureOr<Values> {
        auto positions = locate(op, Window(slice));
        if (failed(positions))
          return failure();
        return Values{generate([&](int64_t lane) {
          return (*this)[slice.getSrc()][(*positions)[lane]];
        })};
      })
      .Case([&](tile::InsertOp insert) -> FailureOr<Values> {
        auto positions = locate(op, Window(insert));
        if (failed(positions))
          return failure();
        Lanes result = (*this)[insert.getDest()];
        for (auto [position, lane] :
             llvm::zip(*positions, (*this)[insert.getPart()]))
          result[position] = lane;
        return Values{std::move(result)};
      })
      .Default([&](Operation *) {
        return fail(op, op->getName().getStringRef() + " is not supported");
      });
}

} // namespace anytile::reference
