#include "Transforms/PlainMasks.h"

#include "Analysis/AddressAnalysis.h"

namespace anytile {

constexpr unsigned kMaxMaskDepth = 8;

static std::optional<bool> truthOf(Value mask) {
  std::optional<int64_t> number = uniformInteger(mask);
  return number ? std::optional(*number != 0) : std::nullopt;
}

static bool isInvertible(Value mask, unsigned depth = 0) {
  Operation *op = mask.getDefiningOp();
  if (!op || depth > kMaxMaskDepth)
    return false;
  if (!isa<arith::AndIOp, arith::OrIOp, tt::SplatOp>(op) && !axisPlaces(op))
    return isa<arith::CmpIOp>(op);
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    return isInvertible(operand, depth + 1);
  });
}

static Value invert(TileBuilder &b, Value mask) {
  Operation *op = mask.getDefiningOp();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return b.make<arith::CmpIOp>(arith::invertPredicate(compare.getPredicate()),
                                 compare.getLhs(), compare.getRhs());
  SmallVector<Value> inverted = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return invert(b, operand); });
  if (isa<arith::AndIOp>(op))
    return b.make<arith::OrIOp>(inverted[0], inverted[1]);
  if (isa<arith::OrIOp>(op))
    return b.make<arith::AndIOp>(inverted[0], inverted[1]);
  return b.recreate(op, inverted, mask.getType())->getResult(0);
}

/// A number that is one of two constants, as a mask says, compared with a third
/// constant. Reshapes may come between the choice and the comparison.
static Value compareChoice(TileBuilder &b, Operation *compare) {
  SmallVector<Operation *> views;
  Operation *choice = compare->getOperand(0).getDefiningOp();
  for (; choice && axisPlaces(choice);
       choice = choice->getOperand(0).getDefiningOp())
    views.push_back(choice);
  TypedAttr bound = uniformConstant(compare->getOperand(1));
  if (!bound || !isa_and_nonnull<arith::SelectOp, arith::ExtUIOp>(choice))
    return {};
  Value mask = choice->getOperand(0);
  if (!isTile(mask) || !elementOf(mask).isInteger(1))
    return {};
  std::array<bool, 2> outcomes{};
  for (int truth : {0, 1}) {
    TypedAttr chosen = isa<arith::SelectOp>(choice)
                           ? uniformConstant(choice->getOperand(2 - truth))
                           : b.getIntegerAttr(bound.getType(), truth);
    if (!chosen)
      return {};
    if (auto integers = dyn_cast<arith::CmpIOp>(compare))
      outcomes[truth] = arith::applyCmpPredicate(
          integers.getPredicate(), cast<IntegerAttr>(chosen).getValue(),
          cast<IntegerAttr>(bound).getValue());
    else
      outcomes[truth] =
          arith::applyCmpPredicate(cast<arith::CmpFOp>(compare).getPredicate(),
                                   cast<FloatAttr>(chosen).getValue(),
                                   cast<FloatAttr>(bound).getValue());
  }
  if (outcomes[0] == outcomes[1])
    return {};
  for (Operation *view : llvm::reverse(views))
    mask = b.recreate(view, mask,
                      withElement(view->getResult(0).getType(), b.getI1Type()))
               ->getResult(0);
  return outcomes[1]
             ? mask
             : b.make<arith::XOrIOp>(mask, b.boolean(shapeOf(mask), true));
}

Value simplifyMask(TileBuilder &b, Operation *op) {
  if (op->getNumResults() != 1 || !isTile(op->getResult(0)) ||
      !elementOf(op->getResult(0)).isInteger(1))
    return {};
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    return compareChoice(b, op);
  if (isa<arith::XOrIOp>(op) && truthOf(op->getOperand(1)) == true &&
      isInvertible(op->getOperand(0)))
    return invert(b, op->getOperand(0));
  return {};
}

} // namespace anytile
