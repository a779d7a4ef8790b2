// IR that one of our passes may have written, and a person may have edited.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile {

/// As `admitModule`, but also takes `tile.load` and `tile.store`. What those
/// claim of their addresses cannot be checked, so IR to be run never has them.
LogicalResult admitIntermediate(ModuleOp module);

} // namespace anytile
