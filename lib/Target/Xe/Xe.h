// The Intel Xe target: from tiles whose extents are powers of two to the code
// of one work-item, and from that to SPIR-V.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::xe {

struct Options {
  /// Sub-groups in a work-group, or 0 to choose. TTGIR brings its own number.
  unsigned warps = 0;
  /// See `BlockRequest`.
  bool wideTranspose = false;
};

/// What became of one access, for `explain`.
struct Outcome {
  Location location;
  bool byBlocks;
  /// Messages from each sub-group.
  int64_t messages;
  /// Why it does not go by blocks.
  std::string reason;
};

struct Output {
  OwningOpRef<ModuleOp> module;
  SmallVector<Outcome> accesses;
};

/// Leaves a dot with types that DPAS takes, or else with one wide type.
void prepareDot(tt::DotOp op);
bool isPrepared(tt::DotOp op);

/// Takes a kernel that is legalised and prepared, dots and all, and spoils it.
FailureOr<Output> lower(tt::FuncOp kernel, const Options &options);

struct Binary {
  std::string llvmText;
  std::string spirv;
};

/// Spoils the module.
FailureOr<Binary> toSpirv(ModuleOp module);

} // namespace anytile::xe
