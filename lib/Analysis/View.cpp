#include "Analysis/View.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile {

/// Starting a run costs a division, so shorter ones lose to a gather.
constexpr int64_t kShortestRun = 8;

StringRef nameOf(AccessKind kind) {
  constexpr std::array kNames = {"block", "wrapped", "rows", "gather"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<Access> Access::of(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Access>>(op)
      .Case([](tt::LoadOp load) {
        return Access{load.getPtr(), load.getMask(),
                      isTile(load.getPtr()) && !load.getIsVolatile()};
      })
      .Case([](tt::StoreOp store) {
        return Access{store.getPtr(), store.getMask(), isTile(store.getPtr())};
      })
      .Case([](tt::AtomicRmwOp atomic) {
        return Access{atomic.getPtr(), atomic.getMask()};
      })
      .Case([](tt::AtomicCasOp atomic) { return Access{atomic.getPtr(), {}}; })
      .Default(std::optional<Access>());
}

/// A bit for each axis with a remainder that no quotient completes. With both,
/// `i % W` and `i / W` are two axes of one box.
static uint32_t wrappingAxes(const Form &form) {
  uint32_t axes = 0;
  for (const Wrapped &term : form.wrapped) {
    auto completes = [&](const Wrapped &other) {
      return other.axis == term.axis && other.start == term.start &&
             other.step == term.step &&
             (other.divisor == term.divisor * term.modulus ||
              cofactor(other.divisor, term.divisor) == term.modulus);
    };
    if (term.modulus && llvm::none_of(form.wrapped, completes))
      axes |= 1U << term.axis;
  }
  return axes;
}

static bool hasShortRuns(const Form &form, unsigned axis) {
  return llvm::any_of(form.wrapped, [&](const Wrapped &term) {
    return term.axis == axis &&
           (term.period() / term.step)->highest < kShortestRun;
  });
}

static std::string describeUnknown(const Form &form, unsigned axis) {
  const Indexed *term = llvm::find_if(
      form.indexed, [&](const Indexed &term) { return term.axes >> axis & 1; });
  std::string subject = "along axis " + std::to_string(axis) + " the address ";
  Operation *source = term->source.getDefiningOp();
  if (!source &&
      isa<tt::FuncOp>(
          cast<BlockArgument>(term->source).getOwner()->getParentOp()))
    return subject + "depends on a tile that is an argument";
  if (!source || isa<scf::ForOp, scf::WhileOp, scf::IfOp>(source))
    return subject +
           "depends on a tile that control flow changes by more than a scalar";
  std::string place = describeLocation(source->getLoc());
  if (Access::of(source))
    return subject + "depends on values loaded at " + place;
  return subject + "depends on the " + source->getName().stripDialect().str() +
         " at " + place + ", which is neither a stride nor a wrap of one axis";
}

View::View(AddressAnalysis &analysis, const Access &access)
    : shape(shapeOf(access.pointers)),
      address(analysis.formOf(access.pointers)),
      mask(access.mask ? analysis.maskFormOf(access.mask)
                       : MaskForm::whole(analysis.getPool(), shape)),
      guard(address.guard & mask.guard),
      box(analysis.getPool().constant(address.indexed.empty())),
      origin(address.offset), strides(address.strides) {
  for (const Wrapped &term : address.wrapped) {
    Expr first = term.start / term.divisor;
    origin =
        origin + (term.modulus ? first % term.modulus : first) * term.scale;
    if (!term.divides())
      strides[term.axis] = strides[term.axis] + term.step * term.scale;
    Expr last = term.start + term.step * (shape[term.axis] - 1);
    box = box & equal(term.start / term.period(), last / term.period());
  }

  // A stride that is known to be one element wins over one that may turn out
  // so.
  int64_t bytes = bytesOf(pointeeOf(elementOf(access.pointers)));
  uint32_t unknown = address.indexedAxes();
  std::optional<unsigned> stridedAxis;
  for (unsigned axis : llvm::seq<unsigned>(shape.size())) {
    if (shape[axis] == 1 || unknown >> axis & 1)
      continue;
    stridedAxis = axis;
    Expr adjacent = equal(strides[axis], bytes);
    bool beaten = runAxis && strides[*runAxis].is(bytes) && !adjacent.is(1);
    if (!adjacent.is(0) && !beaten && !hasShortRuns(address, axis))
      runAxis = axis;
  }
  if (runAxis)
    guard = guard & equal(strides[*runAxis], bytes);

  ExprPool &pool = analysis.getPool();
  Bounds reach = address.bounds(shape);
  begin = pool.select(reach.guard, reach.lowest, pool.constant(INT64_MIN));
  end =
      pool.select(reach.guard, reach.highest + bytes, pool.constant(INT64_MAX));

  uint32_t wrapping = wrappingAxes(address);
  if (unknown) {
    kind = stridedAxis ? AccessKind::Rows : AccessKind::Gather;
    transfers = countElements(shape) /
                (stridedAxis ? shape[runAxis.value_or(*stridedAxis)] : 1);
    reason = describeUnknown(address, llvm::Log2_32(unknown));
  } else {
    kind = wrapping ? AccessKind::Wrapped : AccessKind::Block;
    transfers = int64_t{1} << llvm::popcount(wrapping);
    if (wrapping)
      reason =
          "axis " + std::to_string(llvm::Log2_32(wrapping)) + " wraps around";
  }
  if (stridedAxis && !runAxis)
    reason = hasShortRuns(address, *stridedAxis)
                 ? "its runs are shorter than " + std::to_string(kShortestRun) +
                       " elements"
                 : "no axis steps through memory one element at a time";
  if (reason.empty() && mask.holes)
    reason =
        "its mask is not one interval on each axis, so each element is tested";
}

} // namespace anytile
