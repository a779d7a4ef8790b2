// How far a module has come, which is what a pass may require of its input.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile {

/// From `Imported` on, each stage includes those before it.
enum class Stage : uint8_t {
  /// Not Triton IR. The pass checks its own input.
  Lowered,
  /// The importer has admitted it.
  Imported,
  /// Control flow is structured, calls pass only scalars, and no combiner has
  /// a tile.
  Inlined,
  /// There are no block pointers.
  PlainPointers,
  /// There are no calls, descriptors or scaled dots.
  Expanded,
};

struct Needs {
  Stage stage = Stage::Inlined;
  /// Whether the input may have `tile.load` and `tile.store`.
  bool takesTileAccesses = false;
};

/// Admits a module, and reports what keeps it from being the input of the pass
/// with this name, and which pass would mend that.
LogicalResult checkNeeds(ModuleOp module, Needs needs, StringRef pass);

} // namespace anytile
