// What the CPU back end takes and gives. Its steps are in Passes.td.

#pragma once

#include "Transforms/Trim/Trim.h"

namespace anytile::cpu {

struct Output {
  /// An object file for `loadObject`.
  std::string object;
  std::string llvmText;
  /// What `findBounds` and `findRowBounds` give.
  ByArgument bounds, rowBounds;
};

struct Settings {
  /// Whether a product and a sum may round once.
  bool contract = true;
  /// The code holds only for arguments that have these values.
  ByArgument values;
  /// The processor to compile for, if it is not this one.
  std::string arch;
  /// See `insertChecks`.
  bool isChecked = false;
  /// Only with `isChecked`. See `checking::Watcher` too.
  bool isStrict = false;
  /// Whether to take off hand-made padding.
  bool trims = true;
};

} // namespace anytile::cpu
