// Joins the constant scales of attention's scores, and moves them past its
// maximum.
//
//   s = where(mask, dot * 0.1, -inf) * 1.44      s = where(mask, dot, -inf)
//   m = max(s)                            becomes  m = max(s) * 0.144
//   exp2(s - m)                                  exp2(s * 0.144 - m)
//
// The last product fuses with the difference, so the scales then cost nothing.
// Rounding keeps the order of numbers, so the maximum is the same.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"

namespace anytile::hopper {
namespace {

/// A matrix of f32 times a positive constant.
struct Scaled {
  Value tile;
  float scale;

  static std::optional<Scaled> of(Value value) {
    auto product = value.getDefiningOp<arith::MulFOp>();
    if (!product || rankOf(value) != 2 || !elementOf(value).isF32())
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      auto constant = dyn_cast_or_null<FloatAttr>(
          uniformConstant(product->getOperand(side)));
      if (constant && isModerate(constant.getValue().convertToFloat()))
        return Scaled{product->getOperand(1 - side),
                      constant.getValue().convertToFloat()};
    }
    return std::nullopt;
  }

  static bool isModerate(float scale) {
    constexpr float kMost = 0x1p16F;
    return scale > 1 / kMost && scale < kMost;
  }
};

} // namespace

static void replaceByScaled(Operation *op, Value tile, float scale) {
  TileBuilder b(op);
  op->replaceAllUsesWith(
      b.make<arith::MulFOp>(tile, b.real(tile.getType(), scale)));
  op->erase();
}

/// Only up to a second scale. A first would newly fuse with the difference,
/// whose result is then not 0 at the maximum, and is huge for a bias of -1e30.
static void scaleAfterMask(arith::SelectOp select) {
  Operation *user = select->hasOneUse() ? *select->user_begin() : nullptr;
  if (!isa_and_nonnull<arith::MulFOp>(user) || !Scaled::of(user->getResult(0)))
    return;
  std::optional<Scaled> scaled = Scaled::of(select.getTrueValue());
  if (!scaled || !select.getTrueValue().hasOneUse() ||
      !matchPattern(select.getFalseValue(), m_NegInfFloat()))
    return;
  Value masked = TileBuilder(select).select(select.getCondition(), scaled->tile,
                                            select.getFalseValue());
  replaceByScaled(select, masked, scaled->scale);
}

static void joinScales(arith::MulFOp product) {
  std::optional<Scaled> outer = Scaled::of(product);
  if (!outer || !outer->tile.hasOneUse())
    return;
  if (std::optional<Scaled> inner = Scaled::of(outer->tile))
    replaceByScaled(product, inner->tile, inner->scale * outer->scale);
}

static void scaleAfterMaximum(tt::ReduceOp reduce) {
  Block &combiner = reduce.getCombiner().front();
  Operation *maximum = combiner.getTerminator()->getOperand(0).getDefiningOp();
  std::optional<Scaled> scaled = Scaled::of(reduce->getOperand(0));
  if (!scaled || reduce->getNumOperands() != 1 ||
      !isa_and_nonnull<arith::MaxNumFOp, arith::MaximumFOp>(maximum) ||
      !std::ranges::is_permutation(
          SmallVector<Value>(maximum->getOperands()),
          SmallVector<Value>(ValueRange(combiner.getArguments()))))
    return;
  Operation *unscaled = TileBuilder(reduce).clone(*reduce);
  unscaled->setOperand(0, scaled->tile);
  replaceByScaled(reduce, unscaled->getResult(0), scaled->scale);
}

void moveScales(ModuleOp module) {
  module.walk(scaleAfterMask);
  module.walk(joinScales);
  module.walk(scaleAfterMaximum);
}

} // namespace anytile::hopper
