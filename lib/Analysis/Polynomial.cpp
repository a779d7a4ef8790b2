#include "Analysis/Polynomial.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace anytile {

/// Within these, the product of two polynomials is small and cannot overflow.
static bool isSmall(const Polynomial &polynomial) {
  constexpr size_t kMaxTerms = 24, kMaxDegree = 6;
  return polynomial.terms.size() <= kMaxTerms &&
         llvm::all_of(polynomial.terms, [](const auto &term) {
           return term.first.size() <= kMaxDegree &&
                  llvm::isInt<28>(term.second);
         });
}

std::optional<unsigned> argumentOf(Value value) {
  auto argument = dyn_cast_or_null<BlockArgument>(value);
  auto function = argument
                      ? dyn_cast<tt::FuncOp>(argument.getOwner()->getParentOp())
                      : nullptr;
  return function && function.isPublic()
             ? std::optional(argument.getArgNumber())
             : std::nullopt;
}

Polynomial Polynomial::of(int64_t factor, const Monomial &atoms) {
  return factor == 0 ? Polynomial() : Polynomial{{{atoms, factor}}};
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const auto &[atoms, factor] : other.terms) {
    sum.terms[atoms] += factor;
    if (sum.terms[atoms] == 0)
      sum.terms.erase(atoms);
  }
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const auto &[left, x] : terms)
    for (const auto &[right, y] : other.terms) {
      Monomial atoms;
      std::ranges::merge(left, right, std::back_inserter(atoms));
      product = product + of(x * y, atoms);
    }
  return product;
}

Polynomial Polynomial::quotient(const Polynomial &divisor) const {
  Polynomial result;
  if (divisor.terms.size() != 1)
    return result;
  const auto &[by, scale] = *divisor.terms.begin();
  for (const auto &[atoms, factor] : terms) {
    Monomial rest;
    std::ranges::set_difference(atoms, by, std::back_inserter(rest));
    if (factor % scale == 0 && rest.size() + by.size() == atoms.size())
      result.terms[rest] = factor / scale;
  }
  return result;
}

bool Polynomials::isKnownAtLaunch(Value value) {
  if (auto found = atLaunch.find(value); found != atLaunch.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Operation *op = value.getDefiningOp();
  bool is = argumentOf(value) || isa_and_nonnull<tt::NumProgramsOp>(op) ||
            (op && depth < kMaxScalarDepth &&
             isa<arith::ArithDialect>(op->getDialect()) &&
             llvm::all_of(
                 op->getOperands(),
                 [&](Value operand) { return isKnownAtLaunch(operand); }));
  return atLaunch[value] = is;
}

Polynomial Polynomials::atom(Value value, scf::ForOp loop) {
  auto [entry, isNew] = numbers.try_emplace({value, loop}, atoms.size());
  if (isNew)
    atoms.push_back({value, loop, value && isKnownAtLaunch(value)});
  return Polynomial::of(1, {entry->second});
}

std::optional<Polynomial> Polynomials::closedForm(BlockArgument argument) {
  auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
  if (!loop || loop.getUnsignedCmp())
    return std::nullopt;
  if (argument == loop.getInductionVar())
    return of(loop.getLowerBound()) + of(loop.getStep()) * atom({}, loop);
  Value next = loop.getTiedLoopYieldedValue(argument)->get();
  Polynomial step;
  while (next != argument) {
    Operation *sum = next.getDefiningOp();
    if (!isa_and_nonnull<arith::AddIOp, tt::AddPtrOp>(sum) ||
        !loop.isDefinedOutsideOfLoop(sum->getOperand(1)) ||
        bitsOf(sum->getOperand(1).getType()) == 1)
      return std::nullopt;
    step =
        step +
        of(sum->getOperand(1)) *
            (isa<tt::AddPtrOp>(sum) ? bytesOf(pointeeOf(next.getType())) : 1);
    next = sum->getOperand(0);
  }
  return of(loop.getTiedLoopInit(argument)->get()) + step * atom({}, loop);
}

/// Whether `scalar` is `n - 1 - program_id`, in either order.
static bool countsDown(Value scalar) {
  auto outer = scalar.getDefiningOp<arith::SubIOp>();
  auto inner = outer ? outer.getLhs().getDefiningOp<arith::SubIOp>() : outer;
  auto are = [](Value id, Value one) {
    return id.getDefiningOp<tt::ProgramIdOp>() && uniformInteger(one) == 1;
  };
  return inner && (are(outer.getRhs(), inner.getRhs()) ||
                   are(inner.getRhs(), outer.getRhs()));
}

std::optional<Polynomial> Polynomials::expand(Value scalar) {
  using Result = std::optional<Polynomial>;
  if (bitsOf(scalar.getType()) == 1)
    return std::nullopt;
  if (std::optional<int64_t> number = uniformInteger(scalar))
    return Polynomial::of(*number);
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    return closedForm(argument);
  Operation *op = scalar.getDefiningOp();
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        return bitsOf(type) == 1 || isa<FloatType>(type);
      }))
    return std::nullopt;
  if (countsDown(scalar)) // It is never negative, although its moving part is.
    return std::nullopt;
  auto operand = [&](unsigned which) { return of(op->getOperand(which)); };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddIOp) { return operand(0) + operand(1); })
      .Case([&](arith::SubIOp) { return operand(0) - operand(1); })
      .Case([&](arith::MulIOp) { return operand(0) * operand(1); })
      .Case([&](tt::AddPtrOp) {
        return operand(0) + operand(1) * bytesOf(pointeeOf(scalar.getType()));
      })
      .Case<arith::ExtSIOp, arith::TruncIOp, tt::BitcastOp>(
          [&](auto) { return operand(0); })
      .Default(Result());
}

Polynomial Polynomials::of(Value scalar) {
  if (auto found = known.find(scalar); found != known.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Polynomial> result =
      depth < kMaxScalarDepth ? expand(scalar) : std::nullopt;
  return known[scalar] = result && isSmall(*result) ? *result : atom(scalar);
}

std::optional<Polynomial> Polynomials::of(Expr expr) {
  if (auto found = formulas.find(expr.operator->()); found != formulas.end())
    return found->second;
  std::optional<Polynomial> result;
  if (expr->kind == ExprKind::Constant) {
    result = Polynomial::of(expr->number);
  } else if (expr->kind == ExprKind::Scalar) {
    result = of(expr->value);
  } else if (expr->kind == ExprKind::Narrow) {
    result = of(Expr(expr->operands[0]));
  } else if (llvm::is_contained({ExprKind::Add, ExprKind::Sub, ExprKind::Mul},
                                expr->kind)) {
    std::optional<Polynomial> x = of(Expr(expr->operands[0])),
                              y = of(Expr(expr->operands[1]));
    if (x && y)
      result = expr->kind == ExprKind::Mul
                   ? *x * *y
                   : *x + *y * (expr->kind == ExprKind::Add ? 1 : -1);
  }
  return formulas[expr.operator->()] =
             result && isSmall(*result) ? result : std::nullopt;
}

SmallVector<Polynomial, 1> Polynomials::limitsOf(Expr upper, int64_t extent,
                                                 bool &isAll) {
  SmallVector<Polynomial, 1> limits;
  SetVector<const ExprNode *> parts;
  parts.insert(upper.operator->());
  for (size_t index = 0; index < parts.size(); ++index) {
    Expr part(parts[index]);
    if (part->kind == ExprKind::Min)
      parts.insert_range(ArrayRef(part->operands).take_front(2));
    else if (part->kind == ExprKind::Max && Expr(part->operands[1]).is(0))
      parts.insert(part->operands[0]);
    else if (part->lowest >= extent)
      continue;
    else if (std::optional<Polynomial> limit = of(part); !limit)
      isAll = false;
    else if (!llvm::is_contained(limits, *limit))
      limits.push_back(*limit);
  }
  return limits;
}

Polynomial Polynomials::knownAtLaunch(const Polynomial &polynomial) const {
  Polynomial result = polynomial;
  std::erase_if(result.terms, [&](const auto &term) {
    return !llvm::all_of(term.first, [&](unsigned number) {
      return atoms[number].isKnownAtLaunch;
    });
  });
  return result;
}

Value baseOf(const Polynomial &address, const Polynomials &polynomials) {
  auto isPointer = [&](unsigned atom) {
    Value value = polynomials[atom].value;
    return value && isa<tt::PointerType>(value.getType());
  };
  Value base;
  for (const auto &[atoms, factor] : address.terms) {
    if (llvm::none_of(atoms, isPointer))
      continue;
    Value pointer = polynomials[atoms[0]].value;
    if (base || atoms.size() > 1 || factor != 1 || !argumentOf(pointer))
      return {};
    base = pointer;
  }
  return base;
}

} // namespace anytile
