// What anytile does to a kernel before stock Triton compiles it for an NVIDIA
// GPU: it merges small programs, trims hand-made padding, makes odd shapes
// legal, and loads by TMA.
//
// Some of that holds only for certain arguments. `survey` says which arguments
// could matter, the launcher looks at them, and the pipeline takes what it
// found.

#pragma once

#include "Transforms/Merge/Merge.h"
#include "Transforms/Trim/Trim.h"

#include "llvm/Support/JSON.h"

namespace anytile::cuda {

enum class Tma : uint8_t { Never, WhereItPays, WhereLegal };
enum class Merging : uint8_t { Never, WhereItPays, WhereLegal };

/// From an option, which is left out for "where it pays".
inline Merging mergingFor(std::optional<bool> option) {
  if (!option)
    return Merging::WhereItPays;
  return *option ? Merging::WhereLegal : Merging::Never;
}

struct Settings {
  legalize::Policy policy = legalize::Policy::Auto;
  bool trim = true;
  Tma tma = Tma::Never;
  Merging merging = Merging::Never;
  /// By the number of an argument: its value, or a power of two that divides
  /// it.
  ByArgument values, divisors;
  /// Whether float arguments may be taken to be below `kFloatBound` in size.
  bool boundedFloats = false;
  /// Whether the installed Triton still reads block pointers.
  bool hasBlockPointers = true;
  /// See `kHasRoundingFlag`.
  bool hasRoundingFlag = false;
  Device device = Device::defaultGpu();
};

struct Raised {
  /// Each load that was looked at, and why it stays as it is; empty if it does
  /// not.
  SmallVector<std::pair<Location, std::string>> loads;
  /// The host's program and the descriptors that it makes, if there are any.
  llvm::json::Object host;
};

struct Rewritten {
  /// If not, Triton should be given the original text.
  bool isChanged;
  Trimmed trimmed;
  legalize::Report pieces;
  Raised raised;
  merge::Merged merged;
};

/// `bounds` has the arguments that may end a hand-padded axis, each with the
/// values at which trimming would pay. `accesses` has, for each access that
/// could be wider, the products of arguments that its alignment depends on.
/// `has_small_dots` says whether merging is worth a try.
FailureOr<llvm::json::Object> survey(ModuleOp module, legalize::Policy policy,
                                     const Device &device);

/// Whether `op` is a loop that may run often enough to repay a longer set-up.
bool isLongLoop(Operation *op);

/// See `TrimOptions`.
double mostKept(ModuleOp module, legalize::Policy policy);

// Alignment.cpp

llvm::json::Array findNarrowAccesses(ModuleOp module, const Device &device);

// Tma.cpp

/// Replaces loads by ones through descriptors, which become the kernel's last
/// arguments.
Raised raiseToTma(tt::FuncOp kernel, Tma extent, const Device &device);

} // namespace anytile::cuda
