// Triton's alignment hints, which describe groups of elements along each axis.

#include "Transforms/Legalize/Legalizer.h"

#include <numeric>

namespace anytile::legalize {

constexpr StringLiteral kContiguity = "tt.contiguity",
                        kConstancy = "tt.constancy",
                        kDivisibility = "tt.divisibility";

SmallVector<NamedAttribute> takeHints(Operation *op) {
  SmallVector<NamedAttribute> hints;
  for (StringRef name : {kContiguity, kConstancy, kDivisibility})
    if (Attribute hint = op->removeDiscardableAttr(name))
      hints.emplace_back(name, hint);
  return hints;
}

void restoreHints(Operation *op, ArrayRef<NamedAttribute> hints,
                  const Cell &cell) {
  Type elementType = elementOf(op->getResult(0));
  int64_t unit =
      isa<tt::PointerType>(elementType) ? bytesOf(pointeeOf(elementType)) : 1;
  // Divisibility is that of the first element of each contiguous group, so it
  // falls wherever a group is cut. `takeHints` lists contiguity first.
  Shape cuts = llvm::map_to_vector<4>(
      cell.pieces, [](const Piece &piece) { return piece.start; });
  for (NamedAttribute hint : hints) {
    auto values = dyn_cast<DenseIntElementsAttr>(hint.getValue());
    if (!values || std::cmp_not_equal(values.size(), cell.pieces.size()))
      continue;
    SmallVector<int32_t> reduced;
    for (auto [value, piece, cut] :
         llvm::zip(values.getValues<APInt>(), cell.pieces, cuts)) {
      auto stated = static_cast<int64_t>(
          std::max<uint64_t>(value.getLimitedValue(INT32_MAX), 1));
      int64_t holds = std::gcd(stated, piece.size);
      holds = hint.getName() == kDivisibility
                  ? std::gcd(stated & -stated, cut * unit)
                  : std::gcd(holds, piece.start);
      if (hint.getName() == kContiguity && holds < std::min(stated, piece.used))
        cut = holds;
      reduced.push_back(static_cast<int32_t>(holds));
    }
    op->setDiscardableAttr(hint.getName(),
                           Builder(op).getI32TensorAttr(reduced));
  }
}

} // namespace anytile::legalize
