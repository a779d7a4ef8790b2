#include "Analysis/Expr.h"

namespace anytile {

using Wide = __int128_t;
using Interval = std::pair<Wide, Wide>;

Expr ExprPool::intern(ExprNode node) {
  assert(node.lowest <= node.highest && "an interval holds a value");
  if (node.lowest == node.highest)
    node = {this, ExprKind::Constant, node.lowest, {},
            {},   node.lowest,        node.lowest};
  for (const ExprNode *operand : node.operands)
    if (operand)
      node.depth = std::max(node.depth, operand->depth + 1);
  Key key{node.kind, node.number, node.value.getAsOpaquePointer(),
          node.operands};
  return Expr(&nodes.try_emplace(key, node).first->second);
}

Expr ExprPool::constant(int64_t number) {
  return intern({this, ExprKind::Constant, number, {}, {}, number, number});
}

/// For a program's id, or its product with a constant that cannot overflow.
std::optional<int64_t> ExprPool::highestMultipleOfId(Value value) const {
  int64_t factor = 1;
  if (auto product = value.getDefiningOp<arith::MulIOp>()) {
    factor = uniformInteger(product.getRhs()).value_or(-1);
    value = product.getLhs();
  }
  auto id = value.getDefiningOp<tt::ProgramIdOp>();
  if (!id || factor < 0)
    return std::nullopt;
  int64_t highest = factor * grid[static_cast<size_t>(id.getAxis())];
  return llvm::isInt<32>(highest) ? std::optional(highest) : std::nullopt;
}

Expr ExprPool::leaf(ExprKind kind, Value value) {
  unsigned bits = bitsOf(value.getType());
  if (bits == 1)
    return intern({this, kind, 0, value, {}, 0, 1});
  if (std::optional<int64_t> highest = highestMultipleOfId(value))
    return intern({this, kind, 0, value, {}, 0, *highest});
  bool counts = isa_and_nonnull<tt::NumProgramsOp>(value.getDefiningOp());
  return intern({this,
                 kind,
                 0,
                 value,
                 {},
                 counts ? 0 : llvm::minIntN(bits),
                 llvm::maxIntN(bits)});
}

Expr ExprPool::scalar(Value value) {
  if (std::optional<int64_t> known = uniformInteger(value))
    return constant(bitsOf(value.getType()) == 1 ? *known & 1 : *known);
  return leaf(ExprKind::Scalar, value);
}

Expr ExprPool::narrow(Expr operand, unsigned bits) {
  if (llvm::isIntN(bits, operand->lowest) &&
      llvm::isIntN(bits, operand->highest))
    return operand;
  if (std::optional<int64_t> known = operand.constant())
    return constant(llvm::SignExtend64(*known, bits));
  return intern({this,
                 ExprKind::Narrow,
                 bits,
                 {},
                 {operand.operator->()},
                 llvm::minIntN(bits),
                 llvm::maxIntN(bits)});
}

static Interval corners(Interval x, Interval y,
                        function_ref<Wide(Wide, Wide)> apply) {
  return std::minmax({apply(x.first, y.first), apply(x.first, y.second),
                      apply(x.second, y.first), apply(x.second, y.second)});
}

static Interval intervalOf(ExprKind kind, Interval x, Interval y) {
  Interval divisor = {std::max<Wide>(y.first, 1), std::max<Wide>(y.second, 1)};
  bool exact = x.first == x.second && y.first == y.second;
  switch (kind) {
  case ExprKind::Add:
    return corners(x, y, std::plus<>());
  case ExprKind::Sub:
    return corners(x, y, std::minus<>());
  case ExprKind::Mul:
    return corners(x, y, std::multiplies<>());
  case ExprKind::Div:
    return corners(x, divisor, std::divides<>());
  case ExprKind::Rem:
    if (exact)
      return corners(x, divisor, std::modulus<>());
    return {x.first < 0 ? 1 - divisor.second : 0, divisor.second - 1};
  case ExprKind::Min:
    return {std::min(x.first, y.first), std::min(x.second, y.second)};
  case ExprKind::Max:
    return {std::max(x.first, y.first), std::max(x.second, y.second)};
  case ExprKind::Less:
    return corners(x, y, std::less<>());
  default:
    return {exact && x == y, x.first <= y.second && y.first <= x.second};
  }
}

/// The operand that is the whole result, if there is one.
static Expr passThrough(ExprKind kind, Expr lhs, Expr rhs) {
  switch (kind) {
  case ExprKind::Add:
  case ExprKind::Mul: {
    int64_t neutral = kind == ExprKind::Mul;
    if (lhs.is(neutral))
      return rhs;
    return rhs.is(neutral) ? lhs : Expr();
  }
  case ExprKind::Sub:
    return rhs.is(0) ? lhs : Expr();
  case ExprKind::Div:
    return rhs.is(1) ? lhs : Expr();
  case ExprKind::Min:
  case ExprKind::Max:
    if (rhs->highest <= lhs->lowest)
      std::swap(lhs, rhs);
    if (lhs == rhs || lhs->highest <= rhs->lowest)
      return kind == ExprKind::Min ? lhs : rhs;
    return {};
  default:
    return {};
  }
}

Expr ExprPool::binary(ExprKind kind, Expr lhs, Expr rhs) {
  assert(lhs->pool == this && rhs->pool == this &&
         "formulas of two pools cannot be compared");
  if (Expr same = passThrough(kind, lhs, rhs))
    return same;
  if (lhs == rhs && llvm::is_contained(
                        {ExprKind::Sub, ExprKind::Less, ExprKind::Equal}, kind))
    return constant(kind == ExprKind::Equal);
  auto [low, high] = intervalOf(kind, {lhs->lowest, lhs->highest},
                                {rhs->lowest, rhs->highest});
  if (low != high && (low < INT64_MIN || high > INT64_MAX))
    std::tie(low, high) = Interval(INT64_MIN, INT64_MAX);
  return intern({this,
                 kind,
                 0,
                 {},
                 {lhs.operator->(), rhs.operator->()},
                 static_cast<int64_t>(low),
                 static_cast<int64_t>(high)});
}

Expr cofactor(Expr whole, Expr part) {
  if (part.constant() && (whole % part).is(0))
    return whole / part;
  auto product = whole->kind == ExprKind::Scalar
                     ? whole->value.getDefiningOp<arith::MulIOp>()
                     : nullptr;
  if (!product)
    return {};
  Expr x = whole->pool->scalar(product.getLhs()),
       y = whole->pool->scalar(product.getRhs());
  if (x == part)
    return y;
  return y == part ? x : Expr();
}

Expr ExprPool::select(Expr condition, Expr onTrue, Expr onFalse) {
  if (onTrue == onFalse || condition.constant())
    return condition.is(0) ? onFalse : onTrue;
  return intern(
      {this,
       ExprKind::Select,
       0,
       {},
       {condition.operator->(), onTrue.operator->(), onFalse.operator->()},
       std::min(onTrue->lowest, onFalse->lowest),
       std::max(onTrue->highest, onFalse->highest)});
}

} // namespace anytile
