// Chooses a distribution for each tile that is held in registers.
//
// The target fixes those of some ops, such as dots. These spread forward
// through elementwise ops and control flow. Any other load takes what its users
// want, or else what the target likes for its addresses. A tile left with none,
// such as a range or a broadcast, is recomputed: each use computes it as that
// use needs it.

#pragma once

#include "Analysis/View.h"
#include "Simt/Distribution.h"

namespace anytile::simt {

struct Layouts {
  DenseMap<Value, Distribution> tiles;
  /// How each access, and each op that combines or prints elements, takes its
  /// operands.
  DenseMap<Operation *, Distribution> ops;
};

/// What a target has to say in the choice.
class LayoutRules {
public:
  virtual ~LayoutRules() = default;

  /// Sets `layout` if the op, and its results, can have no other.
  virtual LogicalResult anchor(Operation *op,
                               std::optional<Distribution> &layout) = 0;
  /// How an anchored op with the layout `own` needs an operand. Nothing for an
  /// op that takes its operands in the usual way.
  virtual std::optional<Distribution> forOperand(OpOperand &use,
                                                 const Distribution &own) = 0;
  /// For an access, and for any other tile, that nothing else decides.
  virtual Distribution forAccess(const Access &access) = 0;
  virtual Distribution plain(Value value) = 0;
};

FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, LayoutRules &rules);

} // namespace anytile::simt
