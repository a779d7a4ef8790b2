// Which arguments of a kernel each of its pointers may come from.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::checks {

class Origins {
public:
  explicit Origins(tt::FuncOp kernel);

  /// By their numbers among the pointer arguments.
  SmallVector<int32_t> arraysOf(Value pointers) const;
  /// Whether some may come from no argument: they were loaded, or were cast
  /// from integers.
  bool isUnknown(Value pointers) const { return unknown.contains(pointers); }

  /// Of each pointer argument.
  SmallVector<std::string> names;

private:
  SmallVector<SetVector<Value>> fromArray;
  SetVector<Value> unknown;
};

} // namespace anytile::checks
