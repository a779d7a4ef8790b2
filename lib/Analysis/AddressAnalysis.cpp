#include "Analysis/AddressAnalysis.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile {

/// Past these a tile counts as unknown, which keeps the analysis linear.
constexpr unsigned kMaxDepth = 150, kMaxTerms = 12;

std::optional<SmallVector<int>> axisPlaces(Operation *op) {
  if (!isa<tt::ExpandDimsOp, tt::TransOp, tt::BroadcastOp, tt::ReshapeOp>(op))
    return std::nullopt;
  ArrayRef<int64_t> from = shapeOf(op->getOperand(0)),
                    to = shapeOf(op->getResult(0));
  auto places = llvm::to_vector(llvm::seq<int>(from.size()));
  if (auto trans = dyn_cast<tt::TransOp>(op)) {
    for (auto [place, axis] : llvm::enumerate(trans.getOrder()))
      places[axis] = static_cast<int>(place);
  } else if (auto expand = dyn_cast<tt::ExpandDimsOp>(op)) {
    for (int &place : places)
      place += place >= static_cast<int>(expand.getAxis());
  } else if (isa<tt::ReshapeOp>(op)) {
    int next = 0;
    for (auto [place, extent] : llvm::zip(places, from)) {
      while (extent > 1 && to[next] == 1)
        ++next;
      if (extent > 1 && to[next] != extent)
        return std::nullopt;
      place = extent > 1 ? next++ : -1;
    }
  }
  return places;
}

AddressAnalysis::AddressAnalysis(Operation *root, GridLimits grid)
    : pool(grid) {
  root->walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !isTile(op->getResult(0)))
      return;
    Value result = op->getResult(0);
    if (elementOf(result).isInteger(1)) {
      if (std::optional<MaskForm> mask = deriveMask(op);
          mask && mask->depth() < kMaxDepth)
        masks[result] = *mask;
    } else if (!isa<FloatType>(elementOf(result))) {
      std::optional<Form> form = derive(op);
      if (form && !form->guard.is(0) && form->depth() < kMaxDepth &&
          form->wrapped.size() + form->indexed.size() <= kMaxTerms)
        forms[result] = *form;
    }
  });
}

Form AddressAnalysis::formOf(Value value) {
  if (auto known = forms.find(value); known != forms.end())
    return known->second;
  if (!isTile(value))
    return Form::uniform(pool.scalar(value), 0);
  Form form = Form::uniform(pool.constant(0), rankOf(value));
  if (countElements(shapeOf(value)) == 1) {
    form.offset = pool.lowest(value);
    return form;
  }
  uint32_t axes = 0;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(value)))
    axes |= static_cast<uint32_t>(extent > 1) << axis;
  form.indexed.push_back({value, axes, pool.constant(1)});
  return form;
}

Form AddressAnalysis::widen(Value value) {
  unsigned bits = bitsOf(value.getType());
  Form form = formOf(value);
  // An unknown tile is its own true value, however its elements lie.
  bool isOneTile =
      form.indexed.size() == 1 && form.indexed[0].scale.is(1) &&
      form.offset.is(0) && form.wrapped.empty() &&
      bitsOf(form.indexed[0].source.getType()) <= bits &&
      llvm::all_of(form.strides, [](Expr stride) { return stride.is(0); });
  if (bits == 64 || isOneTile)
    return form;
  return form.exact(shapeOf(value), bits);
}

std::optional<Form> AddressAnalysis::deriveProduct(Value lhs, Value rhs) {
  Form x = formOf(lhs), y = formOf(rhs);
  if (x.isUniform())
    std::swap(x, y);
  if (!y.isUniform())
    return std::nullopt;
  x = x * y.offset;
  x.guard = x.guard & y.guard;
  return x;
}

std::optional<Form> AddressAnalysis::deriveDivision(Value dividend,
                                                    const Form &by,
                                                    bool remainder) {
  unsigned bits = bitsOf(dividend.getType());
  Form form = formOf(dividend);
  if (!by.isUniform() || !form.indexed.empty() ||
      llvm::popcount(form.axes()) != 1)
    return std::nullopt;
  unsigned axis = llvm::countr_zero(form.axes());
  Expr one = pool.constant(1), divisor = pool.narrow(by.offset, bits);
  Wrapped term;
  if (form.isStrided()) {
    form = form.exact(shapeOf(dividend), bits, /*natural=*/true);
    term = {axis, form.offset, form.strides[axis], one, {}, one};
    form.guard = form.guard & atLeast(term.step, 1);
  } else if (form.wrapped.size() == 1 && form.wrapped[0].scale.is(1) &&
             form.offset.is(0) && form.strides[axis].is(0)) {
    form = form.exact(shapeOf(dividend), bits);
    term = form.wrapped[0];
  } else {
    return std::nullopt;
  }
  // `x % (a * b) % b` is `x % b`, and `x % (a * b) / b` is `x / b % a`.
  Expr rest = term.modulus ? cofactor(term.modulus, divisor) : Expr();
  if (term.modulus && !rest)
    return std::nullopt;
  Form result = Form::uniform(pool.constant(0), rankOf(dividend));
  result.guard = form.guard & by.guard & atLeast(divisor, 1);
  if (rest)
    result.guard = result.guard & fits(rest, 32) & fits(divisor, 32) &
                   equal(rest * divisor, term.modulus);
  if (remainder) {
    term.modulus = divisor;
  } else {
    if (term.divides())
      result.guard = result.guard & fits(divisor, 32) & fits(term.divisor, 32);
    term.divisor = term.divisor * divisor;
    term.modulus = rest;
  }
  if (!term.period())
    return form;
  result.wrapped.push_back(term);
  return result;
}

Expr AddressAnalysis::uniformCondition(arith::SelectOp op) {
  Value condition = op.getCondition();
  if (auto splat = condition.getDefiningOp<tt::SplatOp>())
    condition = splat.getSrc();
  return isTile(condition) ? Expr() : pool.scalar(condition);
}

/// `where(i < n, i, 0)` is `i` in every tile but the last.
std::optional<Form> AddressAnalysis::deriveClamp(arith::SelectOp op) {
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  MaskForm kept = maskFormOf(op.getCondition());
  if (!test || kept.holes ||
      !llvm::is_contained(test->getOperands(), op.getTrueValue()) ||
      !uniformConstant(op.getFalseValue()))
    return std::nullopt;
  Form form = formOf(op.getTrueValue());
  form.guard = form.guard & kept.guard;
  for (auto [lower, upper, extent] :
       llvm::zip(kept.lower, kept.upper, shapeOf(op.getType())))
    form.guard = form.guard & equal(lower, 0) & equal(upper, extent);
  return form;
}

std::optional<Form> AddressAnalysis::deriveSelect(arith::SelectOp op) {
  Expr chosen = uniformCondition(op);
  if (!chosen)
    return deriveClamp(op);
  // Each arm's terms stay, scaled by 1 when it is taken and by 0 when it is
  // not.
  Form x = formOf(op.getTrueValue()), y = formOf(op.getFalseValue());
  Form form = x * chosen + y * equal(chosen, 0);
  form.offset = pool.select(chosen, x.offset, y.offset);
  for (auto [stride, onTrue, onFalse] :
       llvm::zip(form.strides, x.strides, y.strides))
    stride = pool.select(chosen, onTrue, onFalse);
  if (x.wrapped.empty() && y.wrapped.empty())
    form.guard = pool.select(chosen, x.guard, y.guard);
  return form;
}

/// Splits and merges axes whose elements are evenly spaced.
std::optional<Form> AddressAnalysis::deriveReshape(Value source,
                                                   ArrayRef<int64_t> shape) {
  Form form = formOf(source);
  if (!form.isStrided())
    return std::nullopt;
  SmallVector<Expr, 4> strides(shape.size(), pool.constant(0));
  ArrayRef<int64_t> from = shapeOf(source);
  size_t unread = from.size();
  int64_t available = 1;
  Expr next;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (available % shape[axis] != 0) {
      if (from[--unread] == 1)
        continue;
      if (available == 1)
        next = form.strides[unread];
      else if (form.strides[unread] != next * available)
        return std::nullopt;
      available *= from[unread];
    }
    if (shape[axis] == 1)
      continue;
    strides[axis] = next;
    next = next * shape[axis];
    available /= shape[axis];
  }
  form.strides = strides;
  return form;
}

std::optional<Form> AddressAnalysis::deriveSlice(tile::SliceOp op) {
  Window window(op);
  Form form = formOf(op.getSrc());
  for (unsigned axis : llvm::seq(rankOf(op.getSrc()))) {
    if (window.spans(axis))
      continue;
    if (form.indexedAxes() >> axis & 1 ||
        llvm::any_of(form.wrapped,
                     [&](const Wrapped &term) { return term.axis == axis; }))
      return std::nullopt;
    OffsetRange range = window.range(axis);
    Expr &stride = form.strides[axis];
    form.offset =
        form.offset + stride * clamp(pool.scalar(window.offsets[axis]),
                                     range.lowest, range.highest);
    stride = stride * (shapeOf(window.part)[axis] > 1 ? window.steps[axis] : 0);
  }
  return form;
}

std::optional<Form> AddressAnalysis::derive(Operation *op) {
  using Result = std::optional<Form>;
  Value result = op->getResult(0);
  unsigned rank = rankOf(result);
  auto uniform = [&](int64_t number) {
    return Form::uniform(pool.constant(number), rank);
  };
  if (std::optional<int64_t> known = uniformInteger(result))
    return uniform(*known);
  if (std::optional<SmallVector<int>> places = axisPlaces(op))
    return formOf(op->getOperand(0)).moved(*places, rank);
  Value x = op->getNumOperands() > 0 ? op->getOperand(0) : Value();
  Value y = op->getNumOperands() > 1 ? op->getOperand(1) : Value();
  if (x && !isa<arith::SelectOp>(op) &&
      (isa<FloatType>(elementOf(x)) || elementOf(x).isInteger(1)))
    return std::nullopt;
  int64_t number = y ? uniformInteger(y).value_or(-1) : -1;
  bool shifts = number >= 0 && number < bitsOf(result.getType()) - 1;
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](tt::MakeRangeOp range) {
        Form form = uniform(range.getFirst());
        form.strides[0] = pool.constant(shapeOf(result)[0] > 1);
        return form;
      })
      .Case([&](tt::SplatOp) { return Form::uniform(pool.scalar(x), rank); })
      .Case([&](tt::ReshapeOp) { return deriveReshape(x, shapeOf(result)); })
      .Case([&](tile::SliceOp slice) { return deriveSlice(slice); })
      .Case([&](arith::SelectOp select) { return deriveSelect(select); })
      .Case([&](arith::AddIOp) { return formOf(x) + formOf(y); })
      .Case([&](arith::SubIOp) {
        return formOf(x) + formOf(y) * pool.constant(-1);
      })
      .Case([&](arith::MulIOp) { return deriveProduct(x, y); })
      .Case<arith::DivSIOp, arith::DivUIOp>(
          [&](auto) { return deriveDivision(x, formOf(y), false); })
      .Case<arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return deriveDivision(x, formOf(y), true); })
      .Case([&](arith::ShLIOp) {
        return shifts ? Result(formOf(x) * pool.constant(int64_t{1} << number))
                      : std::nullopt;
      })
      .Case<arith::ShRSIOp, arith::ShRUIOp>([&](auto) {
        return shifts ? deriveDivision(x, uniform(int64_t{1} << number), false)
                      : std::nullopt;
      })
      .Case([&](arith::AndIOp) {
        bool keepsLowBits =
            number > 0 && number < INT32_MAX && llvm::isMask_64(number);
        return keepsLowBits ? deriveDivision(x, uniform(number + 1), true)
                            : std::nullopt;
      })
      .Case([&](arith::ExtSIOp) { return widen(x); })
      .Case([&](arith::ExtUIOp) {
        // An unknown tile may well use its top bit, so it stays unknown.
        Form form = formOf(x);
        return form.indexed.empty()
                   ? Result(form.exact(shapeOf(x), bitsOf(x.getType()), true))
                   : std::nullopt;
      })
      .Case<arith::TruncIOp, tt::BitcastOp, tt::PtrToIntOp, tt::IntToPtrOp>(
          [&](auto) { return formOf(x); })
      .Case([&](tt::AddPtrOp) -> Result {
        if (elementOf(y).isInteger(1))
          return std::nullopt;
        return formOf(x) +
               widen(y) * pool.constant(bytesOf(pointeeOf(elementOf(x))));
      })
      .Default(Result());
}

} // namespace anytile
