// The CPU back end.

#pragma once

#include "Transforms/Trim/Trim.h"

namespace anytile::cpu {

struct Output {
  /// An object file for `loadObject`.
  std::string object;
  std::string llvmText;
  /// What `findBounds` gives.
  ByArgument bounds;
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
};

/// Takes a kernel that is ready for the address analysis.
FailureOr<Output> compile(tt::FuncOp kernel, const Settings &settings);

/// Takes off what padding it can.
Trimmed dropPadding(tt::FuncOp kernel, const ByArgument &values);

} // namespace anytile::cpu
