// Scalar formulas over a kernel's run-time values, kept outside the IR so that
// an analysis can reason with them and leave the kernel as it is.
//
// Every formula is a 64-bit integer that wraps; a truth is 0 or 1. Each knows
// an interval that holds its value, so `fits(programId + 4, 64)` folds to 1 and
// only what cannot be proved is left to test at run time.

#pragma once

#include "Dialect/Triton/Triton.h"

#include <map>

namespace anytile {

class ExprPool;

enum class ExprKind : uint8_t {
  Constant,
  /// A scalar of the kernel, sign-extended; an `i1` is 0 or 1.
  Scalar,
  /// The least and the greatest element of a tile, as signed numbers.
  Lowest,
  Highest,
  /// The low `number` bits of the operand, sign-extended.
  Narrow,
  Add,
  Sub,
  Mul,
  /// These two take a divisor below 1 as 1, so they are safe anywhere.
  Div,
  Rem,
  Min,
  Max,
  Less,
  Equal,
  Select,
};

struct ExprNode {
  ExprPool *pool;
  ExprKind kind;
  int64_t number;
  Value value;
  std::array<const ExprNode *, 3> operands;
  int64_t lowest;
  int64_t highest;
  unsigned depth;
};

/// A formula. Equal formulas are the same object.
class Expr {
public:
  Expr() = default;
  explicit Expr(const ExprNode *node) : node(node) {}

  const ExprNode *operator->() const { return node; }
  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Expr &) const = default;

  std::optional<int64_t> constant() const {
    return node->kind == ExprKind::Constant ? std::optional(node->number)
                                            : std::nullopt;
  }
  bool is(int64_t number) const { return constant() == number; }

private:
  const ExprNode *node = nullptr;
};

/// The most programs that a launch can have along each axis.
using GridLimits = std::array<int32_t, 3>;
constexpr GridLimits kAnyGrid = {INT32_MAX, INT32_MAX, INT32_MAX};

class ExprPool {
public:
  explicit ExprPool(GridLimits grid = kAnyGrid) : grid(grid) {}
  ExprPool(const ExprPool &) = delete;

  Expr constant(int64_t number);
  Expr scalar(Value value);
  Expr lowest(Value tile) { return leaf(ExprKind::Lowest, tile); }
  Expr highest(Value tile) { return leaf(ExprKind::Highest, tile); }
  Expr narrow(Expr operand, unsigned bits);
  Expr binary(ExprKind kind, Expr lhs, Expr rhs);
  Expr select(Expr condition, Expr onTrue, Expr onFalse);

private:
  std::optional<int64_t> highestMultipleOfId(Value value) const;
  Expr leaf(ExprKind kind, Value value);
  Expr intern(ExprNode node);

  using Key = std::tuple<ExprKind, int64_t, const void *,
                         std::array<const ExprNode *, 3>>;
  std::map<Key, ExprNode> nodes;
  GridLimits grid;
};

#define ANYTILE_BINARY(name, kind)                                             \
  inline Expr name(Expr lhs, Expr rhs) {                                       \
    return lhs->pool->binary(ExprKind::kind, lhs, rhs);                        \
  }                                                                            \
  inline Expr name(Expr lhs, int64_t rhs) {                                    \
    return name(lhs, lhs->pool->constant(rhs));                                \
  }
ANYTILE_BINARY(operator+, Add)
ANYTILE_BINARY(operator-, Sub)
ANYTILE_BINARY(operator*, Mul)
ANYTILE_BINARY(operator/, Div)
ANYTILE_BINARY(operator%, Rem)
ANYTILE_BINARY(min, Min)
ANYTILE_BINARY(max, Max)
ANYTILE_BINARY(less, Less)
ANYTILE_BINARY(equal, Equal)
/// The conjunction of two truths.
ANYTILE_BINARY(operator&, Min)
#undef ANYTILE_BINARY

inline Expr operator-(Expr operand) {
  return operand->pool->constant(0) - operand;
}
/// What `part` was multiplied by to make `whole`, or null if that is not plain.
/// The kernel's own product may have wrapped.
Expr cofactor(Expr whole, Expr part);
inline Expr atLeast(Expr lhs, int64_t rhs) {
  return less(lhs->pool->constant(rhs - 1), lhs);
}
inline Expr clamp(Expr value, int64_t lowest, int64_t highest) {
  return min(max(value, lowest), highest);
}
/// Whether `value` is a signed integer of `bits` bits, fewer than 64.
inline Expr fits(Expr value, unsigned bits) {
  return atLeast(value, llvm::minIntN(bits)) &
         less(value, llvm::maxIntN(bits) + 1);
}

} // namespace anytile
