// Ops that combine several elements into one.

#include "Reference/Program.h"

namespace anytile::reference {

/// A reduction is the last step of a forward scan.
FailureOr<Values> Program::runCombiner(Operation *op, unsigned axis,
                                       bool reverse) {
  ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
  int64_t extent = shape[axis], stride = rowMajorStrides(shape)[axis];
  Values tiles = valuesOf(op->getOperands()), totals(tiles.size());
  for (int64_t line : llvm::seq(countElements(shape) / extent)) {
    int64_t at = line / stride * stride * extent + line % stride +
                 (reverse ? (extent - 1) * stride : 0);
    for (int64_t step = 1; step < extent; ++step) {
      int64_t previous = std::exchange(at, at + (reverse ? -stride : stride));
      Values arguments;
      for (int64_t element : {previous, at})
        for (const Elements &tile : tiles)
          arguments.push_back({tile[element]});
      FailureOr<Values> combined =
          runRegion(op->getRegion(0), std::move(arguments));
      if (failed(combined))
        return failure();
      for (auto [tile, element] : llvm::zip(tiles, *combined))
        tile[at] = element.front();
    }
    for (auto [total, tile] : llvm::zip(totals, tiles))
      total.push_back(tile[at]);
  }
  return isa<tt::ScanOp>(op) ? tiles : totals;
}

FailureOr<Values> Program::runMap(tt::MapOp op) {
  int64_t count = countElements(shapeOf(op.getSrcs()[0])), pack = op.getPack();
  Values results(op.getNumResults());
  for (int64_t first = 0; first < count; first += pack) {
    // A last, short group repeats its last element.
    Values arguments;
    for (Value source : op.getSrcs())
      for (int64_t element = first; element < first + pack; ++element)
        arguments.push_back({(*this)[source][std::min(element, count - 1)]});
    FailureOr<Values> mapped = runRegion(op.getBody(), std::move(arguments));
    if (failed(mapped))
      return failure();
    for (auto [index, element] : llvm::enumerate(*mapped))
      if (first + static_cast<int64_t>(index) % pack < count)
        results[index / pack].push_back(element.front());
  }
  return results;
}

/// Sums in double, or in 64-bit integers, and rounds once.
Elements Program::runDot(tt::DotOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  int64_t rows = shape[shape.size() - 2], columns = shape.back(),
          depth = shapeOf(op.getA()).back();
  const Elements &a = (*this)[op.getA()], &b = (*this)[op.getB()];
  Elements result = (*this)[op.getC()];
  auto multiply = [&](auto decode, auto encode) {
    auto numbers = [&](Value tile) {
      Type type = elementOf(tile);
      return llvm::map_to_vector((*this)[tile], [&](Element element) {
        return decode(element.bits, type);
      });
    };
    auto left = numbers(op.getA()), right = numbers(op.getB()),
         sums = numbers(op.getC());
    for (int64_t element = 0; element < std::ssize(result); ++element) {
      int64_t row = element / columns, batch = row / rows;
      for (int64_t k = 0; k < depth; ++k) {
        int64_t i = row * depth + k,
                j = (batch * depth + k) * columns + element % columns;
        sums[element] += left[i] * right[j];
        result[element].validity =
            std::max({result[element].validity, a[i].validity, b[j].validity});
      }
      result[element].bits = encode(sums[element], elementOf(op.getType()));
    }
  };
  if (isa<FloatType>(elementOf(op.getType())))
    multiply(toReal, [](double sum, Type type) { return fromReal(sum, type); });
  else
    multiply([](uint64_t bits,
                Type type) -> uint64_t { return toSigned(bits, type); },
             truncate);
  return result;
}

Elements Program::runHistogram(tt::HistogramOp op) {
  Elements bins(shapeOf(op.getType())[0]);
  Validity worst = Validity::Defined;
  for (auto [element, value] : llvm::enumerate((*this)[op.getSrc()])) {
    Element on = op.getMask() ? (*this)[op.getMask()][element] : Element{1};
    worst = std::max(
        {worst, on.validity, on.bits ? value.validity : Validity::Defined});
    if (on.bits && value.bits < bins.size())
      ++bins[value.bits].bits;
  }
  for (Element &bin : bins)
    bin = {truncate(bin.bits, op.getType()), worst};
  return bins;
}

Elements Program::runSort(tile::SortOp op) {
  Elements result = (*this)[op.getSrc()];
  Type type = elementOf(op.getType());
  int64_t length = shapeOf(op.getType()).back();
  for (int64_t first = 0; first < std::ssize(result); first += length) {
    MutableArrayRef<Element> row = MutableArrayRef(result).slice(first, length);
    llvm::sort(row, [&](Element x, Element y) {
      return toSigned(x.bits, type) < toSigned(y.bits, type);
    });
    Validity worst = Validity::Defined;
    for (Element element : row)
      worst = std::max(worst, element.validity);
    for (Element &element : row)
      element.validity = worst;
  }
  return result;
}

} // namespace anytile::reference
