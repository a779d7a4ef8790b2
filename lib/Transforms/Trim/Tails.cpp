#include "Transforms/Trim/Tails.h"

#include "Analysis/Polynomial.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Trim/Trim.h"

#include "mlir/IR/Matchers.h"

namespace anytile {

bool Tail::isZeroOrNan() const {
  return !value || matchPattern(value, m_AnyZeroFloat()) ||
         matchPattern(value, m_Zero());
}

TypedAttr foldElement(Operation *op, ArrayRef<TypedAttr> operands) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      op->getNumResults() != 1)
    return {};
  Block scratch;
  TileBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointToStart(&scratch);
  auto constants = llvm::map_to_vector(
      operands, [&](TypedAttr element) { return b.constant({}, element); });
  SmallVector<Value> folded;
  return succeeded(b.tryFold(b.recreateAt(op, constants, {}), folded)) &&
                 !folded.empty()
             ? uniformConstant(folded[0])
             : TypedAttr();
}

/// Whether a value is a product of a few bounded constants and arguments, and
/// so finite.
static bool isFinite(Value value, SmallVectorImpl<unsigned> &arguments,
                     int levels = 2) {
  if (auto splat = value.getDefiningOp<tt::SplatOp>())
    value = splat.getSrc();
  if (auto constant = dyn_cast_or_null<FloatAttr>(uniformConstant(value)))
    return std::abs(constant.getValueAsDouble()) < kFloatBound;
  if (bitsOf(value.getType()) < 32)
    return false;
  if (std::optional<unsigned> number = argumentOf(value)) {
    arguments.push_back(*number);
    return true;
  }
  auto product = value.getDefiningOp<arith::MulFOp>();
  return product && levels > 0 &&
         llvm::all_of(product->getOperands(), [&](Value factor) {
           return isFinite(factor, arguments, levels - 1);
         });
}

/// Whether all elements along an axis are the same.
static bool isUniformAlong(Value tile, unsigned axis) {
  auto broadcast = tile.getDefiningOp<tt::BroadcastOp>();
  return tile.getDefiningOp<tt::SplatOp>() || uniformConstant(tile) ||
         (broadcast && shapeOf(broadcast.getSrc())[axis] == 1);
}

/// What holds of a tile that is either of two.
static std::optional<Tail> meet(const Tail &x, const Tail &y) {
  if (x.mayBeNan || y.mayBeNan ||
      (x.value != y.value && !(x.isZero() && y.isZero())))
    return std::nullopt;
  Tail both{std::max(x.from, y.from), x.value == y.value ? x.value : nullptr,
            x.boundedArguments};
  for (unsigned number : y.boundedArguments)
    if (!llvm::is_contained(both.boundedArguments, number))
      both.boundedArguments.push_back(number);
  return both;
}

/// A loop's argument is first taken to keep the tail of the tile that it starts
/// as, as a tile does that is loaded one round ahead. If it does not, all is
/// found again without that.
Tails::Tails(ModuleOp module, AddressAnalysis &analysis, bool boundedFloats)
    : analysis(analysis), boundedFloats(boundedFloats) {
  while (visit(module))
    tails.clear();
}

bool Tails::visit(Operation *op) {
  auto record = [&](Value tile, unsigned axis, std::optional<Tail> tail) {
    if (tail && tail->from < shapeOf(tile)[axis])
      tails.try_emplace({tile, axis}, *tail);
  };
  SmallVector<MergePoint> mergePoints =
      isa<scf::WhileOp>(op) ? SmallVector<MergePoint>() : mergePointsOf(op);
  bool isLoop = isa<scf::ForOp>(op), isDisproved = false;
  for (const MergePoint &point : mergePoints)
    for (unsigned axis : llvm::seq(rankOf(point.targets[0])))
      if (Value start = point.sources[0]->get();
          isLoop && !uniformConstant(start) && !of(start, axis).mayBeNan &&
          !unstable.contains({point.targets[0], axis}))
        record(point.targets[0], axis, of(start, axis));

  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      isDisproved |= visit(&inner);

  for (const MergePoint &point : mergePoints)
    for (unsigned axis : llvm::seq(rankOf(point.targets[0]))) {
      std::optional<Tail> merged = meet(of(point.sources[0]->get(), axis),
                                        of(point.sources[1]->get(), axis));
      auto assumed = tails.find({point.targets[0], axis});
      if (isLoop && assumed != tails.end() && merged != assumed->second)
        isDisproved |= unstable.insert(assumed->first).second;
      record(point.targets.back(), axis, merged);
    }
  if (op->getNumResults() == 1)
    for (unsigned axis : llvm::seq(rankOf(op->getResult(0))))
      record(op->getResult(0), axis, derive(op, axis));
  return isDisproved;
}

/// The axis of a reshaping op's source that is `axis` of its result.
static std::optional<unsigned> sourceAxisOf(Operation *op, unsigned axis) {
  std::optional<SmallVector<int>> places = axisPlaces(op);
  if (!places)
    return std::nullopt;
  size_t source = llvm::find(*places, static_cast<int>(axis)) - places->begin();
  if (source == places->size() ||
      shapeOf(op->getOperand(0))[source] != shapeOf(op->getResult(0))[axis])
    return std::nullopt;
  return source;
}

SmallVector<OpOperand *> Tails::scalingOf(Value tile, unsigned axis) const {
  SmallVector<OpOperand *> chain;
  while (of(tile, axis).mayBeNan) {
    Operation *op = tile.getDefiningOp();
    bool isSecond = op->getNumOperands() == 2 &&
                    isUniformAlong(op->getOperand(0), axis) &&
                    !isUniformAlong(op->getOperand(1), axis);
    chain.push_back(&op->getOpOperand(isSecond ? 1 : 0));
    tile = chain.back()->get();
    axis = sourceAxisOf(op, axis).value_or(axis);
  }
  return chain;
}

Tail Tails::of(Value tile, unsigned axis) const {
  if (TypedAttr element = uniformConstant(tile))
    return {0, element};
  auto found = tails.find({tile, axis});
  return found == tails.end()
             ? Tail{isTile(tile) ? shapeOf(tile)[axis] : kMaxElements}
             : found->second;
}

int64_t Tails::offFrom(Value mask, unsigned axis, int64_t extent) const {
  return mask && of(mask, axis).isZero() ? std::min(of(mask, axis).from, extent)
                                         : extent;
}

std::optional<Tail> Tails::deriveElementwise(Operation *op, unsigned axis) {
  int64_t extent = shapeOf(op->getResult(0))[axis];
  auto in = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return of(operand, axis); });
  if (isa<arith::CmpIOp>(op))
    if (MaskForm mask = analysis.maskFormOf(op->getResult(0)); mask.guard.is(1))
      return Tail{std::max<int64_t>(mask.upper[axis]->highest, 0),
                  Builder(op).getBoolAttr(false)};
  if (isa<arith::SelectOp>(op)) {
    if (in[2].mayBeNan)
      return std::nullopt;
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
    llvm::append_range(result.boundedArguments, tail.boundedArguments);
  }
  if (result.from < extent &&
      llvm::all_of(
          in, [](const Tail &tail) { return tail.value != nullptr; })) {
    result.value = foldElement(
        op,
        llvm::map_to_vector(in, [](const Tail &tail) { return tail.value; }));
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
      if (Tail scaled{in[side].from, {}, in[side].boundedArguments};
          scaled.from < extent && in[side].isZero() &&
          isFinite(op->getOperand(1 - side), scaled.boundedArguments) &&
          (boundedFloats || scaled.boundedArguments.empty()))
        return scaled;
  return deriveScaled(op, axis, in);
}

/// Zeros, or what may be NaN, that are converted, or scaled by a number that
/// does not change along the axis.
std::optional<Tail> Tails::deriveScaled(Operation *op, unsigned axis,
                                        ArrayRef<Tail> in) const {
  bool isConversion = isa<arith::ExtFOp, arith::TruncFOp, arith::NegFOp>(op) &&
                      bitsOf(op->getResult(0).getType()) >= 16;
  if (!isConversion && !isa<arith::MulFOp, arith::DivFOp>(op))
    return std::nullopt;
  unsigned side = 0;
  if (!isConversion) {
    bool isFirstScale = isUniformAlong(op->getOperand(0), axis);
    if (isFirstScale == isUniformAlong(op->getOperand(1), axis) ||
        (isFirstScale && isa<arith::DivFOp>(op)))
      return std::nullopt;
    side = isFirstScale ? 1 : 0;
  }
  if (!in[side].isZeroOrNan())
    return std::nullopt;
  return Tail{in[side].from, {}, in[side].boundedArguments, /*mayBeNan=*/true};
}

std::optional<Tail> Tails::derive(Operation *op, unsigned axis) {
  int64_t extent = shapeOf(op->getResult(0))[axis];
  if (auto load = dyn_cast<tt::LoadOp>(op)) {
    Tail other = load.getOther()
                     ? of(load.getOther(), axis)
                     : Tail{0, Builder(op).getZeroAttr(elementOf(load))};
    other.from = std::max(other.from, offFrom(load.getMask(), axis, extent));
    return other.mayBeNan ? std::nullopt : std::optional(other);
  }
  if (std::optional<unsigned> source = sourceAxisOf(op, axis))
    return of(op->getOperand(0), *source);
  return isElementwise(op) && op->getNumOperands() > 0
             ? deriveElementwise(op, axis)
             : std::nullopt;
}

} // namespace anytile
