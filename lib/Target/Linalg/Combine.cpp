// Ops that combine several elements into one.

#include "Target/Linalg/Exporter.h"
#include "Target/Linalg/Floats.h"

namespace anytile::linalg_export {

/// For a combiner that is one plain op, the value that changes nothing.
static TypedAttr neutralOf(Block &combiner) {
  Operation *op = &combiner.front();
  if (combiner.getNumArguments() != 2 ||
      op->getNextNode() != combiner.getTerminator() ||
      !llvm::equal(op->getResults(), op->getNextNode()->getOperands()) ||
      !llvm::all_of(combiner.getArguments(),
                    [](Value value) { return value.hasOneUse(); }) ||
      isFloat8(op->getResult(0).getType()))
    return {};
  if (isa<arith::AddFOp>(op))
    return FloatAttr::get(op->getResult(0).getType(), -0.0);
  if (!isa<arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
           arith::MaxNumFOp, arith::MinNumFOp, arith::AddIOp, arith::MulIOp,
           arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::MaxSIOp,
           arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp>(op))
    return {};
  return arith::getNeutralElement(op).value_or(TypedAttr());
}

/// Whether the region of `op` may be the body of a `linalg` op. A loop may not,
/// since `linalg.reduce` prints a body of one op without that op's regions.
static bool fitsLinalg(Operation *op) {
  auto visit = [](Operation *inner) {
    return WalkResult(
        success(!isa<scf::ForOp, scf::WhileOp>(inner) &&
                llvm::none_of(inner->getResults(),
                              [](Value value) { return isTile(value); })));
  };
  return isMemoryEffectFree(op) &&
         !op->getRegion(0).walk(visit).wasInterrupted();
}

Values Exporter::emitReduce(tt::ReduceOp op) {
  Block &combiner = op.getCombiner().front();
  unsigned axis = op.getAxis();
  Values inputs = valuesOf(op.getSrcs()), totals;
  ArrayRef<int64_t> shape = shapeOf(inputs[0]),
                    kept = shapeOf(op->getResult(0));
  auto cut = [&](Value tensor, int64_t start, int64_t size) {
    Box box = b.whole(shape);
    box.offsets[axis] = b.getIndexAttr(start);
    box.sizes[axis] = b.getIndexAttr(size);
    return b.slice(tensor, box);
  };
  auto reduce = [&] {
    totals = b.reduceInto(inputs, totals, axis, [&](const Values &elements) {
      return emitBlock(combiner, elements);
    });
  };
  if (shape[axis] == 1 || !fitsLinalg(op)) {
    for (Value scan : shape[axis] == 1 ? inputs : emitScan(op, axis, false))
      totals.push_back(b.reshaped(cut(scan, shape[axis] - 1, 1), kept));
  } else if (TypedAttr neutral = neutralOf(combiner)) {
    totals = {b.filled(b.constant({}, neutral), kept)};
    reduce();
  } else {
    for (Value &input : inputs) {
      totals.push_back(b.reshaped(cut(input, 0, 1), kept));
      input = cut(input, 1, shape[axis] - 1);
    }
    reduce();
  }
  if (kept.empty())
    for (Value &total : totals)
      total = b.extract(total, {});
  return totals;
}

Values Exporter::emitScan(Operation *op, unsigned axis, bool reverse) {
  Values inputs = valuesOf(op->getOperands()), results;
  Shape lines(shapeOf(inputs[0]));
  for (Value input : inputs)
    results.push_back(b.allocate(lines, elementOf(input)));
  int64_t extent = std::exchange(lines[axis], 1);
  b.forEachElement(lines, [&](Values at) {
    auto visit = [&](Value step, ValueRange totals) {
      at[axis] =
          reverse ? b.fold<arith::SubIOp>(b.index(extent - 1), step) : step;
      Values elements(totals);
      for (Value input : inputs)
        elements.push_back(b.extract(input, at));
      if (!totals.empty())
        elements = emitBlock(op->getRegion(0).front(), elements);
      for (auto [element, result] : llvm::zip(elements, results))
        b.write(element, result, at);
      return elements;
    };
    Values first = visit(b.index(0), {});
    Value second = b.index(1);
    b.loop(second, b.index(extent), first, visit);
  });
  for (Value &result : results)
    result = b.toTensor(result);
  return results;
}

Values Exporter::emitMap(tt::MapOp op) {
  Block &body = op.getBody().front();
  Values inputs = valuesOf(op.getSrcs()), results;
  ArrayRef<int64_t> shape = shapeOf(op.getSrcs()[0]);
  SmallVector<Type> elements;
  for (Value result : op->getResults())
    elements.push_back(exportedType(elementOf(result)));
  int64_t pack = op.getPack(), count = countElements(shape);
  if (pack == 1 && fitsLinalg(op))
    return b.map(inputs, shape, elements,
                 [&](ValueRange in) { return emitBlock(body, in); });

  for (Value &input : inputs)
    input = b.reshaped(input, {count});
  for (Type element : elements)
    results.push_back(b.allocate({count}, element));
  b.forEachElement(
      {llvm::divideCeilSigned(count, pack)}, [&](const Values &at) {
        // A last, short group repeats its last element.
        Value first = b.with<arith::MulIOp>(at[0], pack);
        Values places, in;
        for (int64_t element : llvm::seq(pack))
          places.push_back(b.with<arith::MinSIOp>(
              b.with<arith::AddIOp>(first, element), count - 1));
        for (Value input : inputs)
          for (Value place : places)
            in.push_back(b.extract(input, place));
        // Backwards, so that a real element overwrites its repeats.
        Values out = emitBlock(body, in);
        for (int64_t index : llvm::reverse(llvm::seq<int64_t>(out.size())))
          b.write(out[index], results[index / pack], places[index % pack]);
      });
  for (Value &result : results)
    result = b.reshaped(b.toTensor(result), shape);
  return results;
}

Value Exporter::emitDot(tt::DotOp op) {
  Values in = valuesOf(op->getOperands());
  for (Value &operand : in)
    if (ArrayRef<int64_t> shape = shapeOf(operand); shape.size() > 3)
      operand = b.reshaped(operand, {countElements(shape.drop_back(2)),
                                     shape[shape.size() - 2], shape.back()});
  return b.reshaped(b.matmul(in[0], in[1], in[2]), shapeOf(op.getType()));
}

Value Exporter::emitHistogram(tt::HistogramOp op) {
  Type elementType = elementOf(op.getType());
  Value bins = b.allocate(shapeOf(op.getType()), elementType);
  b.fill(b.zero(elementType), bins);
  b.forEachElement(shapeOf(op.getSrc()), [&](const Values &at) {
    Value bin = b.make<arith::IndexCastUIOp>(b.getIndexType(),
                                             elementAt(op.getSrc(), at));
    Value counts =
        b.compare(arith::CmpIPredicate::ult, bin, shapeOf(op.getType())[0]);
    b.when(b.both(counts, op.getMask() ? elementAt(op.getMask(), at) : Value()),
           [&] {
             b.write(b.with<arith::AddIOp>(b.read(bins, bin), 1), bins, bin);
           });
  });
  return b.toTensor(bins);
}

/// A bitonic network in which every exchange ascends, so that the elements past
/// the end, being infinite, never move. In each stage, element `i` meets `i ^
/// m`.
Value Exporter::emitSort(tile::SortOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  Value tensor = (*this)[op.getSrc()];
  Shape stages;
  for (int64_t half = 1; half < shape.back(); half *= 2) {
    stages.push_back(2 * half - 1);
    for (int64_t distance = half / 2; distance > 0; distance /= 2)
      stages.push_back(distance);
  }
  if (stages.empty())
    return tensor;
  Value table = b.make<arith::ConstantOp>(b.getI64TensorAttr(stages));
  auto exchange = [&](Value stage, ValueRange carried) {
    Value flip = b.toIndex(b.extract(table, stage));
    return Values{b.generate(shape, elementOf(tensor), [&](Values at) {
      Value own = b.extract(carried[0], at), place = at.back();
      Value partner = b.make<arith::XOrIOp>(place, flip);
      at.back() =
          b.select(b.less(partner, b.index(shape.back())), partner, place);
      Value other = b.extract(carried[0], at);
      Value low = b.make<arith::MinSIOp>(own, other),
            high = b.make<arith::MaxSIOp>(own, other);
      return b.select(b.less(place, partner), low, high);
    })};
  };
  Value first = b.index(0);
  return b.loop(first, b.index(std::ssize(stages)), tensor, exchange)[0];
}

} // namespace anytile::linalg_export
