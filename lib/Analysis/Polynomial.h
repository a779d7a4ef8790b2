// A kernel's integer scalars as sums of products.
//
// In a matmul's loop, the address of A's first element is, in bytes,
//
//   A + 256 * K * m + 128 * t
//
// where `A` and `K` are arguments, `m` is some function of the program's id and
// `t` counts the rounds of the loop. That shows the row `128 * m` and the
// column `64 * t` of a matrix with the pitch `K`. It is the true value only if
// nothing overflows on the way, which `HostProgram` checks at each launch.

#pragma once

#include "Analysis/Expr.h"

#include <map>

namespace anytile {

/// A scalar that is not taken apart, or the count of a loop's rounds so far.
struct Atom {
  Value value;
  scf::ForOp loop;
  /// Whether the arguments and the grid alone decide it.
  bool isKnownAtLaunch;
};

/// The numbers of some atoms, in order.
using Monomial = SmallVector<unsigned, 2>;

struct Polynomial {
  std::map<Monomial, int64_t> terms;

  static Polynomial of(int64_t factor, const Monomial &atoms = {});
  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator*(int64_t factor) const { return *this * of(factor); }
  Polynomial operator-(const Polynomial &other) const {
    return *this + other * -1;
  }
  bool operator==(const Polynomial &) const = default;

  /// The terms that `divisor`, a single term, divides, each divided by it.
  Polynomial quotient(const Polynomial &divisor) const;
};

class Polynomials {
public:
  Polynomial of(Value scalar);
  /// Nothing for a formula that is more than sums and products.
  std::optional<Polynomial> of(Expr expr);
  /// The bounds `i < p` of which a mask's `upper` is the least, but for the
  /// tile's own `extent`. `isAll` is cleared if there are others.
  SmallVector<Polynomial, 1> limitsOf(Expr upper, int64_t extent, bool &isAll);

  const Atom &operator[](unsigned number) const { return atoms[number]; }
  /// The terms that are the same in every program and in every round.
  Polynomial knownAtLaunch(const Polynomial &polynomial) const;
  /// For an argument of a loop that each round moves by the same amount.
  std::optional<Polynomial> closedForm(BlockArgument argument);

private:
  Polynomial atom(Value value, scf::ForOp loop = {});
  std::optional<Polynomial> expand(Value scalar);
  bool isKnownAtLaunch(Value value);

  SmallVector<Atom> atoms;
  DenseMap<std::pair<Value, Operation *>, unsigned> numbers;
  DenseMap<Value, Polynomial> known;
  DenseMap<const ExprNode *, std::optional<Polynomial>> formulas;
  DenseMap<Value, bool> atLaunch;
  unsigned depth = 0;
};

/// Chains of scalars are followed this far, by recursion.
constexpr unsigned kMaxScalarDepth = 64;

/// The number of a kernel's own argument.
std::optional<unsigned> argumentOf(Value value);

/// The kernel's pointer argument to which the rest of `address` is added, or
/// null if there is not just one.
Value baseOf(const Polynomial &address, const Polynomials &polynomials);

} // namespace anytile
