// The forms in which merged programs need each value.
//
// A *plain* value is as the kernel computes it. It is computed once if it is
// the same for all members, and else once for each. A *stacked* value is one
// tile with every member's elements, one member after another along an axis.
//
//   store(p, dot(load(a), load(b)))
//
// The store is stacked along the dot's rows. So it needs `p`, the dot and the
// load of `a` stacked along axis 0, and the load of `b` plain. One range may be
// needed in both forms.

#pragma once

#include "Transforms/Merge/Dependence.h"

namespace anytile::merge {

/// The axis along which a value is stacked, or `kPlain`.
using Form = int;
constexpr Form kPlain = -1;

class Forms {
public:
  /// The argument of `block` is the member's id.
  explicit Forms(Block &block);

  /// In increasing order. A value that nothing needs has none.
  ArrayRef<Form> of(Value value) const;
  /// Those of a store, or of any result of another op.
  SmallVector<Form> of(Operation *op) const;

  bool varies(Value value) const { return varying.contains(value); }
  /// Whether the members cannot run `op` together, because its control flow, or
  /// the tile that it multiplies by, differs between them.
  bool runsInTurn(Operation *op) const;
  /// The form of each operand from which `op` computes a result that is stacked
  /// along `axis`. Nothing if that must be put together from plain results.
  std::optional<SmallVector<Form>> operandsFor(Operation *op, Form axis) const;

private:
  void findRows(Block &block);
  void need(Value value, Form form);
  void needInputs(Operation *op, Form form);

  DenseSet<Value> varying;
  /// For what is computed from a dot, the axis that holds the dot's rows.
  DenseMap<Value, Form> rows;
  DenseMap<Value, SmallVector<Form, 2>> needed;
  SmallVector<std::pair<Value, Form>> pending;
};

} // namespace anytile::merge
