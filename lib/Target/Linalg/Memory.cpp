// Loads and stores: strided copies where a plan's guard holds, and otherwise
// element by element.

#include "Target/Linalg/Exporter.h"

namespace anytile::linalg_export {

static Shape foldsOf(const CopyPlan &plan) {
  return Shape(llvm::map_range(plan.axes,
                               [](const AxisPlan &axis) { return axis.fold; }));
}

Value Exporter::memoryAt(Value pointers, const Values &at, Extents sizes,
                         Extents strides) {
  Value first = elementAt(pointers, at), root = roots.lookup(pointers);
  Value memory =
      root ? memories.lookup(root)
           : memoryAtAddress(b, first,
                             exportedType(pointeeOf(elementOf(pointers))));
  OpFoldResult offset =
      root ? OpFoldResult(b.toIndex(first)) : b.getIndexAttr(0);
  return b.reinterpret(memory,
                       {{offset}, std::move(sizes), std::move(strides)});
}

Value Exporter::memoryOfElement(Value pointers, const Values &at) {
  return memoryAt(pointers, at, {b.getIndexAttr(1)}, {b.getIndexAttr(1)});
}

/// Runs `body` for each part, with its first element and its sizes pushed.
void Exporter::cutAxes(const CopyPlan &plan, Values &first, Values &sizes,
                       function_ref<void()> body) {
  if (first.size() == plan.axes.size())
    return body();
  const AxisPlan &axis = plan.axes[first.size()];
  auto index = [&](Value value) { return b.toIndex((*this)[value]); };
  auto part = [&](Value from, Value size) {
    first.push_back(from);
    sizes.push_back(size);
    cutAxes(plan, first, sizes, body);
    first.pop_back();
    sizes.pop_back();
  };
  Value lower = index(axis.lower), upper = index(axis.upper);
  if (axis.isStepped) {
    b.loop(lower, upper, {}, [&](Value at, ValueRange) {
      part(at, b.index(1));
      return Values();
    });
    return;
  }
  if (axis.wrapPoints.empty())
    return part(lower, b.fold<arith::SubIOp>(upper, lower));
  b.advance(lower, upper, [&](Value at) {
    Value size = b.make<arith::SubIOp>(upper, at);
    for (const WrapPoint &wrapPoint : axis.wrapPoints) {
      Value step = index(wrapPoint.step), period = index(wrapPoint.period);
      Value moved = b.fold<arith::MulIOp>(at, step);
      Value dividend = b.fold<arith::AddIOp>(index(wrapPoint.start), moved);
      Value room = b.fold<arith::SubIOp>(
          period, b.fold<arith::RemUIOp>(dividend, period));
      if (uniformInteger(step) != 1)
        room = b.with<arith::AddIOp>(
            b.fold<arith::DivUIOp>(b.with<arith::SubIOp>(room, 1), step), 1);
      size = b.make<arith::MinSIOp>(size, room);
    }
    part(at, size);
    return b.make<arith::AddIOp>(at, size);
  });
}

void Exporter::forEachCopy(const CopyPlan &plan, Value pointers, Move move) {
  Values first, sizes;
  auto copy = [&] {
    Box part;
    Extents strides;
    auto add = [&](Value offset, Value size, Value stride) {
      part.offsets.push_back(getAsOpFoldResult(offset));
      part.sizes.push_back(getAsOpFoldResult(size));
      part.strides.push_back(b.getIndexAttr(1));
      strides.push_back(getAsOpFoldResult(b.toIndex((*this)[stride])));
    };
    for (auto [axis, from, size, extent] :
         llvm::zip(plan.axes, first, sizes, shapeOf(pointers))) {
      if (axis.fold)
        add(from, b.index(extent / axis.fold), axis.foldStride);
      add(from, axis.fold ? b.index(axis.fold) : size, axis.stride);
    }
    move(part, memoryAt(pointers, first, part.sizes, strides));
  };
  Value isAny = b.boolean({}, true);
  for (const AxisPlan &axis : plan.axes)
    isAny = b.fold<arith::AndIOp>(
        b.less((*this)[axis.lower], (*this)[axis.upper]), isAny);
  b.when(isAny, [&] {
    cutAxes(plan, first, sizes, [&] {
      Value isOn = b.boolean({}, true);
      for (Value test : plan.tests)
        isOn = b.fold<arith::AndIOp>(elementAt(test, first), isOn);
      b.when(isOn, copy);
    });
  });
}

/// The rest is a slab on each side of each axis, within the bounds of the axes
/// before it.
void Exporter::fillRest(const CopyPlan &plan, Value scalar, Value buffer) {
  if (!plan.tests.empty())
    return b.fill(scalar, buffer);
  ArrayRef<int64_t> shape = cast<MemRefType>(buffer.getType()).getShape();
  Box box = b.whole(shape);
  Value isInside = b.boolean({}, true);
  for (auto [axis, line] : llvm::enumerate(plan.axes)) {
    auto narrow = [&](Value from, Value to) {
      box.offsets[axis] = getAsOpFoldResult(from);
      box.sizes[axis] = getAsOpFoldResult(b.fold<arith::SubIOp>(to, from));
      return b.fold<arith::AndIOp>(b.less(from, to), isInside);
    };
    auto fill = [&] { b.fill(scalar, b.subview(buffer, box)); };
    Value lower = b.toIndex((*this)[line.lower]),
          upper = b.toIndex((*this)[line.upper]);
    b.when(narrow(b.index(0), lower), fill);
    b.when(narrow(upper, b.index(shape[axis])), fill);
    isInside = narrow(lower, upper);
  }
}

Value Exporter::gather(Operation *op, Value mask, Value other,
                       function_ref<Value(const Values &)> element) {
  Type type = exportedType(op->getResult(0).getType());
  auto masked = [&](const Values &at) {
    return b.branch(
        mask ? elementAt(mask, at) : b.boolean({}, true), elementOf(type),
        [&] { return Values{element(at)}; },
        [&] {
          return Values{other ? elementAt(other, at) : b.zero(elementOf(type))};
        })[0];
  };
  if (!isTile(type))
    return masked({});
  Value buffer = b.allocate(shapeOf(type), elementOf(type));
  b.forEachElement(shapeOf(type),
                   [&](const Values &at) { b.write(masked(at), buffer, at); });
  return b.toTensor(buffer);
}

Value Exporter::emitLoad(tt::LoadOp op) {
  Value other = op.getOther();
  auto byElement = [&] {
    return Values{gather(op, op.getMask(), other, [&](const Values &at) {
      Value memory = memoryOfElement(op.getPtr(), at);
      return b.read(memory, b.index(0));
    })};
  };
  auto found = plans.find(op);
  if (found == plans.end())
    return byElement()[0];
  const CopyPlan &plan = found->second;
  Type type = exportedType(op.getType());
  auto byCopies = [&] {
    Value buffer = b.allocate(shapeOf(type), elementOf(type));
    if (!other)
      fillRest(plan, b.zero(elementOf(type)), buffer);
    else if (uniformConstant(other) || other.getDefiningOp<tt::SplatOp>())
      fillRest(plan, elementAt(other, {}), buffer);
    else
      b.copy((*this)[other], buffer);
    Value unfolded = b.unfold(buffer, foldsOf(plan));
    forEachCopy(plan, op.getPtr(), [&](const Box &part, Value memory) {
      b.copy(memory, b.subview(unfolded, part));
    });
    return Values{b.toTensor(buffer)};
  };
  return b.branch((*this)[plan.guard], type, byCopies, byElement)[0];
}

void Exporter::emitStore(tt::StoreOp op) {
  auto byElement = [&] {
    b.forEachElement(shapeOf(op.getPtr()), [&](const Values &at) {
      b.when(op.getMask() ? elementAt(op.getMask(), at) : b.boolean({}, true),
             [&] {
               Value element = elementAt(op.getValue(), at),
                     memory = memoryOfElement(op.getPtr(), at);
               b.write(element, memory, b.index(0));
             });
    });
    return Values();
  };
  auto found = plans.find(op);
  if (found == plans.end()) {
    byElement();
    return;
  }
  const CopyPlan &plan = found->second;
  auto byCopies = [&] {
    Value unfolded = b.unfold((*this)[op.getValue()], foldsOf(plan));
    forEachCopy(plan, op.getPtr(), [&](const Box &part, Value memory) {
      b.copy(b.slice(unfolded, part), memory);
    });
    return Values();
  };
  b.branch((*this)[plan.guard], {}, byCopies, byElement);
}

} // namespace anytile::linalg_export
