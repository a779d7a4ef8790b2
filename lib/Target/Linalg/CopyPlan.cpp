#include "Target/Linalg/CopyPlan.h"

#include "Transforms/ExprEmitter.h"

namespace anytile::linalg_export {

/// A bit for each axis of `tile` that is not made by repeating.
static uint32_t realAxes(Value tile) {
  auto places = llvm::to_vector(llvm::seq<int>(rankOf(tile)));
  while (Operation *op = tile.getDefiningOp()) {
    if (isa<tt::SplatOp>(op))
      return 0;
    std::optional<SmallVector<int>> moved = axisPlaces(op);
    if (!moved)
      break;
    for (int &place : *moved)
      place = place < 0 ? place : places[place];
    places = *moved;
    tile = op->getOperand(0);
  }
  uint32_t axes = 0;
  for (auto [place, extent] : llvm::zip(places, shapeOf(tile)))
    axes |= extent > 1 ? 1U << place : 0;
  return axes;
}

/// Gives the intervals of a mask, and adds its other factors to `tests`.
static MaskForm splitMask(AddressAnalysis &analysis, Value mask,
                          SmallVector<Value> &tests) {
  constexpr size_t kMaxFactors = 16;
  MaskForm intervals = MaskForm::whole(analysis.getPool(), shapeOf(mask));
  SmallVector<Value> factors = {mask};
  for (size_t at = 0; at < factors.size(); ++at) {
    MaskForm form = analysis.maskFormOf(factors[at]);
    auto both = factors[at].getDefiningOp<arith::AndIOp>();
    if (!form.holes)
      intervals = intervals & form;
    else if (both && factors.size() < kMaxFactors)
      factors.append({both.getLhs(), both.getRhs()});
    else
      tests.push_back(factors[at]);
  }
  return intervals;
}

/// Takes `i / W` and `i % W` as two axes, where the tile holds whole rows of W.
static std::optional<std::pair<int64_t, Expr>> findFold(const View &view,
                                                        unsigned axis) {
  auto terms = llvm::to_vector(
      llvm::make_filter_range(view.address.wrapped, [&](const Wrapped &term) {
        return term.axis == axis;
      }));
  int64_t width = terms.empty() ? 0 : terms[0].period().constant().value_or(0);
  if (width <= 0 || view.shape[axis] % width != 0)
    return std::nullopt;
  Expr stride = view.address.strides[axis] * width;
  for (const Wrapped &term : terms) {
    Expr start = term.start;
    bool isAligned = (start % width).is(0) || cofactor(start, term.period());
    if (!term.step.is(1) || !term.period().is(width) || !isAligned ||
        (term.divides() && term.modulus))
      return std::nullopt;
    if (term.divides())
      stride = stride + term.scale;
  }
  return std::pair(width, stride);
}

static std::optional<CopyPlan> plan(AddressAnalysis &analysis, Operation *op,
                                    const Access &access) {
  View view(analysis, access);
  CopyPlan plan;
  MaskForm mask = view.mask.holes ? splitMask(analysis, access.mask, plan.tests)
                                  : view.mask;
  uint32_t stepped = view.address.indexedAxes();
  for (Value test : plan.tests)
    stepped |= realAxes(test);
  Expr guard = view.address.guard & mask.guard;
  if (guard.is(0) || (stepped && !(realAxes(access.pointers) & ~stepped)))
    return std::nullopt;

  TileBuilder b(op);
  ExprEmitter emit(b);
  ExprPool &pool = analysis.getPool();
  int64_t bytes = bytesOf(pointeeOf(elementOf(access.pointers)));
  auto inElements = [&](Expr stride) {
    guard = guard & equal(stride % bytes, 0);
    return emit(stride / bytes);
  };
  for (auto [axis, extent] : llvm::enumerate(view.shape)) {
    Expr lower = mask.lower[axis], upper = max(lower, mask.upper[axis]);
    AxisPlan &line = plan.axes.emplace_back();
    line.lower = emit(lower);
    line.upper = emit(upper);
    line.isStepped = stepped >> axis & 1;
    bool isSingle = line.isStepped || extent == 1;
    line.stride =
        isSingle ? emit(pool.constant(1)) : inElements(view.strides[axis]);
    if (isSingle)
      continue;
    if (auto fold = findFold(view, axis);
        fold && lower.is(0) && upper.is(extent)) {
      line.fold = fold->first;
      line.foldStride = inElements(fold->second);
      for (const Wrapped &term : view.address.wrapped)
        if (term.axis == axis)
          guard = guard & equal(term.start % line.fold, 0);
      continue;
    }
    for (const Wrapped &term : view.address.wrapped)
      if (term.axis == axis)
        line.wrapPoints.push_back(
            {emit(term.start), emit(term.step), emit(term.period())});
  }
  plan.guard = emit.truth(guard);
  return plan;
}

DenseMap<Operation *, CopyPlan> planCopies(tt::FuncOp function) {
  AddressAnalysis analysis(function);
  DenseMap<Operation *, CopyPlan> plans;
  function.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::of(op);
        access && access->isContiguous)
      if (std::optional<CopyPlan> found = plan(analysis, op, *access))
        plans[op] = *found;
  });
  return plans;
}

} // namespace anytile::linalg_export
