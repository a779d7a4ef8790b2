// The half of the address analysis that finds the bounds of masks.

#include "Analysis/AddressAnalysis.h"

namespace anytile {

MaskForm AddressAnalysis::maskFormOf(Value value) {
  if (auto known = masks.find(value); known != masks.end())
    return known->second;
  return MaskForm::whole(pool, shapeOf(value), /*holes=*/true);
}

std::optional<MaskForm> AddressAnalysis::deriveComparison(arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = op.getPredicate();
  unsigned bits = bitsOf(op.getLhs().getType());
  if (predicate == ne || bits == 1)
    return std::nullopt;
  Form x = formOf(op.getLhs()), y = formOf(op.getRhs());
  if (!x.isStrided() || !y.isStrided() ||
      llvm::popcount(x.axes() | y.axes()) > 1)
    return std::nullopt;
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  bool isUnsigned = llvm::is_contained({ult, ule, ugt, uge}, predicate);
  x = x.exact(shape, bits, isUnsigned);
  y = y.exact(shape, bits, isUnsigned);
  auto below = [&](const Form &lhs, const Form &rhs, bool orEqual) {
    Form difference = lhs + rhs * pool.constant(-1);
    difference.offset = difference.offset - orEqual;
    return MaskForm::negative(difference, shape);
  };
  if (predicate == eq)
    return below(x, y, true) & below(y, x, true);
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(x, y);
  return below(x, y, llvm::is_contained({sle, sge, ule, uge}, predicate));
}

std::optional<MaskForm> AddressAnalysis::deriveMask(Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result);
  MaskForm mask = MaskForm::whole(pool, shape);
  if (isa<tt::SplatOp>(op) || uniformConstant(result)) {
    mask.upper[0] =
        mask.upper[0] *
        pool.scalar(isa<tt::SplatOp>(op) ? op->getOperand(0) : result);
    return mask;
  }
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    std::optional<MaskForm> bounds = deriveComparison(compare);
    return bounds && !bounds->guard.is(0) ? bounds : std::nullopt;
  }
  if (isa<arith::AndIOp>(op))
    return maskFormOf(op->getOperand(0)) & maskFormOf(op->getOperand(1));
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    MaskForm x = maskFormOf(select.getTrueValue()),
             y = maskFormOf(select.getFalseValue());
    Expr chosen = uniformCondition(select);
    if (!chosen && uniformInteger(select.getFalseValue()) == 0)
      return maskFormOf(select.getCondition()) & x;
    if (!chosen)
      return std::nullopt;
    for (size_t axis : llvm::seq(shape.size())) {
      mask.lower[axis] = pool.select(chosen, x.lower[axis], y.lower[axis]);
      mask.upper[axis] = pool.select(chosen, x.upper[axis], y.upper[axis]);
    }
    return MaskForm{mask.lower, mask.upper, x.holes || y.holes,
                    pool.select(chosen, x.guard, y.guard)};
  }
  std::optional<SmallVector<int>> places = axisPlaces(op);
  if (!places)
    return std::nullopt;
  MaskForm source = maskFormOf(op->getOperand(0));
  Expr any = pool.constant(1);
  for (auto [place, extent, lower, upper] : llvm::zip(
           *places, shapeOf(op->getOperand(0)), source.lower, source.upper)) {
    if (extent == 1) {
      any = any & less(lower, upper);
    } else {
      mask.lower[place] = lower;
      mask.upper[place] = upper;
    }
  }
  mask.upper[0] = mask.upper[0] * any;
  return MaskForm{mask.lower, mask.upper, source.holes, source.guard};
}

} // namespace anytile
