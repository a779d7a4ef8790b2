// The Intel Xe target: from tiles whose extents are powers of two to the code
// of one work-item, and from that to SPIR-V.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::xe {

/// What a device has. The defaults are Ponte Vecchio's.
struct Features {
  bool blockIo = true;
  bool dpas = true;
  /// Whether DPAS takes tf32 too.
  bool tf32 = true;
  bool doubles = true;
  /// Without these, a float is added to in a loop of swaps.
  bool floatAtomics = true;
  /// The most work-items in a work-group.
  unsigned maxItems = 1024;
};

struct Options {
  /// Sub-groups in a work-group, or 0 to choose. TTGIR brings its own number.
  unsigned warps = 0;
  /// See `BlockRequest`.
  bool wideTranspose = false;
  /// Whether the device may round a product and a sum as one.
  bool contract = true;
  /// Whether a failed assertion is recorded for the launcher, and not printed.
  /// A kernel with assertions then has one more argument, which points to a
  /// `Failure` of Runtime/OpenCl/Kernel.h.
  bool recordsFailures = false;
  Features features;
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
  /// The message of each assertion whose failure is recorded.
  std::vector<std::string> assertions;
};

/// Leaves a dot with types that DPAS takes, or else with one wide type.
void prepareDot(tt::DotOp op, const Features &features);
bool isPrepared(tt::DotOp op);

/// Takes a kernel that is legalised and prepared, dots and all, and spoils it.
FailureOr<Output> lower(tt::FuncOp kernel, const Options &options);

struct Binary {
  std::string llvmText;
  std::string spirv;
};

/// Spoils the module.
FailureOr<Binary> toSpirv(ModuleOp module, bool contract);

} // namespace anytile::xe
