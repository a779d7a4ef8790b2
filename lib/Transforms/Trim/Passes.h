// The passes that take off hand-made padding. See Passes.td.

#pragma once

#include "Transforms/Legalize/Passes.h"
#include "Transforms/Trim/Trim.h"

#include "mlir/Pass/Pass.h"

namespace anytile {

#define GEN_PASS_DECL
#include "Transforms/Trim/Passes.h.inc"

/// What `findBounds` and `findRowBounds` give.
struct FoundBounds {
  ByArgument longest, fewRows;
};

/// As the options of `SpecialisePass` take them.
SmallVector<std::string> toPairs(const ByArgument &numbers);

void registerPaddingPasses();

} // namespace anytile
