#include "Transforms/Trim/Tails.h"

#include "Analysis/Polynomial.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Trim/Trim.h"

#include "mlir/IR/Matchers.h"

namespace anytile {

bool Tail::isZero() const {
  return !value || matchPattern(value, m_AnyZeroFloat()) ||
         matchPattern(value, m_Zero());
}

TypedAttr foldLane(Operation *op, ArrayRef<TypedAttr> operands) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      op->getNumResults() != 1)
    return {};
  Block scratch;
  TileBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointToStart(&scratch);
  auto constants = llvm::map_to_vector(
      operands, [&](TypedAttr lane) { return b.constant({}, lane); });
  SmallVector<Value> folded;
  return succeeded(b.tryFold(b.recreateAt(op, constants, {}), folded)) &&
                 !folded.empty()
             ? uniformConstant(folded[0])
             : TypedAttr();
}

/// Whether a value is a product of a few moderate constants and arguments, and
/// so finite.
static bool isFinite(Value value, SmallVectorImpl<unsigned> &arguments,
                     int levels = 2) {
  if (auto splat = value.getDefiningOp<tt::SplatOp>())
    value = splat.getSrc();
  if (auto constant = dyn_cast_or_null<FloatAttr>(uniformConstant(value)))
    return std::abs(constant.getValueAsDouble()) < kModerate;
  if (bitsOf(value.getType()) < 32)
    return false;
  if (std::optional<unsigned> number = argumentOf(value)) {
    arguments.push_back(*number);
    return true;
  }
  auto product = value.getDefiningOp<arith::MulFOp>();
  return product && levels > 0 &&
         llvm::all_of(product->getOperands(), [&](Value it) {
           return isFinite(it, arguments, levels - 1);
         });
}

Tails::Tails(ModuleOp module, AddressAnalysis &analysis, bool moderateFloats)
    : analysis(analysis), moderateFloats(moderateFloats) {
  module.walk([&](Operation *op) {
    if (op->getNumResults() != 1)
      return;
    for (auto [axis, extent] : llvm::enumerate(shapeOf(op->getResult(0))))
      if (std::optional<Tail> tail = derive(op, axis);
          tail && tail->from < extent)
        tails.try_emplace({op->getResult(0), axis}, *tail);
  });
}

Tail Tails::of(Value tile, unsigned axis) const {
  if (TypedAttr lane = uniformConstant(tile))
    return {0, lane};
  auto found = tails.find({tile, axis});
  return found == tails.end()
             ? Tail{isTile(tile) ? shapeOf(tile)[axis] : kMaxLanes}
             : found->second;
}

int64_t Tails::offFrom(Value mask, unsigned axis, int64_t extent) const {
  return mask && of(mask, axis).isZero() ? std::min(of(mask, axis).from, extent)
                                         : extent;
}

std::optional<Tail> Tails::deriveLanewise(Operation *op, unsigned axis) {
  int64_t extent = shapeOf(op->getResult(0))[axis];
  auto in = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return of(operand, axis); });
  if (isa<arith::CmpIOp>(op))
    if (MaskForm mask = analysis.maskFormOf(op->getResult(0)); mask.guard.is(1))
      return Tail{std::max<int64_t>(mask.upper[axis]->highest, 0),
                  Builder(op).getBoolAttr(false)};
  if (isa<arith::SelectOp>(op)) {
    in[2].from = std::max(in[2].from, offFrom(op->getOperand(0), axis, extent));
    return in[2];
  }
  if (isa<arith::AndIOp, arith::MulIOp>(op))
    return Tail{std::min(offFrom(op->getOperand(0), axis, extent),
                         offFrom(op->getOperand(1), axis, extent)),
                Builder(op).getZeroAttr(elementOf(op->getResult(0)))};
  Tail result{0};
  for (const Tail &tail : in) {
    result.from = std::max(result.from, tail.from);
    llvm::append_range(result.moderate, tail.moderate);
  }
  if (result.from < extent &&
      llvm::all_of(in, [](const Tail &it) { return it.value != nullptr; })) {
    result.value = foldLane(
        op, llvm::map_to_vector(in, [](const Tail &it) { return it.value; }));
    if (result.value)
      return result;
  }
  if (result.from < extent &&
      isa<arith::ExtFOp, arith::TruncFOp, tt::FpToFpOp, arith::NegFOp,
          arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
      llvm::all_of(in, std::mem_fn(&Tail::isZero)))
    return result;
  if (isa<arith::MulFOp>(op))
    for (unsigned side : {0, 1})
      if (Tail scaled{in[side].from, {}, in[side].moderate};
          scaled.from < extent && in[side].isZero() &&
          isFinite(op->getOperand(1 - side), scaled.moderate) &&
          (moderateFloats || scaled.moderate.empty()))
        return scaled;
  return std::nullopt;
}

std::optional<Tail> Tails::derive(Operation *op, unsigned axis) {
  int64_t extent = shapeOf(op->getResult(0))[axis];
  if (auto load = dyn_cast<tt::LoadOp>(op)) {
    Tail other = load.getOther()
                     ? of(load.getOther(), axis)
                     : Tail{0, Builder(op).getZeroAttr(elementOf(load))};
    other.from = std::max(other.from, offFrom(load.getMask(), axis, extent));
    return other;
  }
  if (std::optional<SmallVector<int>> places = axisPlaces(op)) {
    size_t source =
        llvm::find(*places, static_cast<int>(axis)) - places->begin();
    if (source < places->size() && shapeOf(op->getOperand(0))[source] == extent)
      return of(op->getOperand(0), source);
  }
  return isLanewise(op) && op->getNumOperands() > 0 ? deriveLanewise(op, axis)
                                                    : std::nullopt;
}

} // namespace anytile
