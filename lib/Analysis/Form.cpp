#include "Analysis/Form.h"

namespace anytile {

Form Form::uniform(Expr value, unsigned rank) {
  ExprPool &pool = *value->pool;
  return {value,
          SmallVector<Expr, 4>(rank, pool.constant(0)),
          {},
          {},
          pool.constant(1)};
}

uint32_t Form::indexedAxes() const {
  uint32_t axes = 0;
  for (const Indexed &term : indexed)
    axes |= term.axes;
  return axes;
}

uint32_t Form::axes() const {
  uint32_t axes = indexedAxes();
  for (auto [axis, stride] : llvm::enumerate(strides))
    axes |= static_cast<uint32_t>(!stride.is(0)) << axis;
  for (const Wrapped &term : wrapped)
    axes |= 1U << term.axis;
  return axes;
}

unsigned Form::depth() const {
  unsigned depth = std::max(offset->depth, guard->depth);
  for (Expr stride : strides)
    depth = std::max(depth, stride->depth);
  for (const Wrapped &term : wrapped)
    depth = std::max(depth, term.scale->depth);
  for (const Indexed &term : indexed)
    depth = std::max(depth, term.scale->depth);
  return depth;
}

Form Form::operator+(const Form &other) const {
  assert(strides.size() == other.strides.size() && "a sum has one rank");
  Form sum = *this;
  sum.offset = offset + other.offset;
  sum.guard = guard & other.guard;
  for (auto [stride, added] : llvm::zip(sum.strides, other.strides))
    stride = stride + added;
  llvm::append_range(sum.wrapped, other.wrapped);
  llvm::append_range(sum.indexed, other.indexed);
  return sum;
}

Form Form::operator*(Expr factor) const {
  if (factor.is(0))
    return uniform(factor, strides.size());
  Form product = *this;
  product.offset = offset * factor;
  for (Expr &stride : product.strides)
    stride = stride * factor;
  for (Wrapped &term : product.wrapped)
    term.scale = term.scale * factor;
  for (Indexed &term : product.indexed)
    term.scale = term.scale * factor;
  return product;
}

Form Form::moved(ArrayRef<int> places, unsigned rank) const {
  Form result = *this;
  result.strides.assign(rank, offset->pool->constant(0));
  for (auto [place, stride] : llvm::zip(places, strides))
    if (place >= 0)
      result.strides[place] = stride;
  for (Wrapped &term : result.wrapped)
    term.axis = places[term.axis];
  for (Indexed &term : result.indexed) {
    uint32_t before = std::exchange(term.axes, 0);
    for (auto [axis, place] : llvm::enumerate(places))
      if (before >> axis & 1)
        term.axes |= 1U << place;
  }
  return result;
}

Bounds Form::bounds(ArrayRef<int64_t> shape) const {
  ExprPool &pool = *offset->pool;
  // These limits keep the bounds themselves, and their differences, in 64 bits.
  constexpr unsigned kFactorBits = 32, kTermBits = 54, kOffsetBits = 60;
  Bounds all{offset, offset, fits(offset, kOffsetBits)};
  auto include = [&](Expr scale, Expr first, Expr last) {
    Expr x = first * scale, y = last * scale;
    all.lowest = all.lowest + min(x, y);
    all.highest = all.highest + max(x, y);
    all.guard =
        all.guard &
        (fits(scale, kFactorBits) & fits(first, kFactorBits) &
         fits(last, kFactorBits) & fits(x, kTermBits) & fits(y, kTermBits));
  };
  for (auto [stride, extent] : llvm::zip(strides, shape))
    include(stride, pool.constant(0), pool.constant(extent - 1));
  for (const Wrapped &term : wrapped) {
    Expr last =
        (term.start + term.step * (shape[term.axis] - 1)) / term.divisor;
    if (term.modulus)
      include(term.scale, pool.constant(0), min(last, term.modulus - 1));
    else
      include(term.scale, term.start / term.divisor, last);
  }
  for (const Indexed &term : indexed)
    include(term.scale, pool.lowest(term.source), pool.highest(term.source));
  return all;
}

Form Form::exact(ArrayRef<int64_t> shape, unsigned bits, bool natural) const {
  Form result = *this;
  auto narrow = [&](Expr &value) { value = offset->pool->narrow(value, bits); };
  narrow(result.offset);
  llvm::for_each(result.strides, narrow);
  for (Wrapped &term : result.wrapped)
    narrow(term.scale);
  for (Indexed &term : result.indexed)
    narrow(term.scale);
  Bounds all = result.bounds(shape);
  result.guard = guard & all.guard;
  if (natural)
    result.guard = result.guard & atLeast(all.lowest, 0);
  if (bits < 64)
    result.guard = result.guard & atLeast(all.lowest, llvm::minIntN(bits)) &
                   less(all.highest, llvm::maxIntN(bits) + 1);
  return result;
}

MaskForm MaskForm::whole(ExprPool &pool, ArrayRef<int64_t> shape, bool holes) {
  MaskForm mask{{}, {}, holes, pool.constant(1)};
  for (int64_t extent : shape) {
    mask.lower.push_back(pool.constant(0));
    mask.upper.push_back(pool.constant(extent));
  }
  return mask;
}

MaskForm MaskForm::negative(const Form &form, ArrayRef<int64_t> shape) {
  assert(form.isStrided() && llvm::popcount(form.axes()) <= 1 &&
         "the negative elements are one interval");
  MaskForm mask = whole(*form.offset->pool, shape);
  mask.guard = form.guard;
  if (form.isUniform()) {
    mask.upper[0] = mask.upper[0] * less(form.offset, 0);
    return mask;
  }
  unsigned axis = llvm::countr_zero(form.axes());
  Expr stride = form.strides[axis];
  // The number of elements `i` with `i * step < distance`.
  auto count = [&](Expr distance, Expr step) {
    return clamp((max(distance, 0) + (step - 1)) / step, 0, shape[axis]);
  };
  if (stride->highest < 0) {
    mask.lower[axis] = count(form.offset + 1, -stride);
  } else {
    mask.guard = mask.guard & atLeast(stride, 1);
    mask.upper[axis] = count(-form.offset, stride);
  }
  return mask;
}

MaskForm MaskForm::operator&(const MaskForm &other) const {
  MaskForm both{lower, upper, holes || other.holes, guard & other.guard};
  for (size_t axis : llvm::seq(lower.size())) {
    both.lower[axis] = max(lower[axis], other.lower[axis]);
    both.upper[axis] = min(upper[axis], other.upper[axis]);
  }
  return both;
}

unsigned MaskForm::depth() const {
  unsigned depth = guard->depth;
  for (Expr bound : llvm::concat<const Expr>(lower, upper))
    depth = std::max(depth, bound->depth);
  return depth;
}

} // namespace anytile
