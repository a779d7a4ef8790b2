// Takes hand-made padding off the axes of a kernel.

#pragma once

#include "Analysis/Expr.h"
#include "Dialect/Triton/Triton.h"
#include "Transforms/Legalize/Legalize.h"

#include <map>

namespace anytile {

/// A product of four such numbers is still a finite f32.
constexpr double kFloatBound = 1e9;

struct TrimOptions {
  /// With a policy, an axis is trimmed only where its pieces get smaller.
  /// Without, the target takes any extent.
  std::optional<legalize::Policy> policy;
  /// Whether float arguments may be taken to be below `kFloatBound` in size.
  bool boundedFloats = false;
  /// With a policy, the pieces must come to less than this share of the axis.
  double mostKept = 1;
  /// Without a policy, an axis is trimmed to a multiple of this.
  int64_t granule = 1;
  /// With a policy, the device whose pieces those are.
  Device device = Device::defaultGpu();
  GridLimits grid = kAnyGrid;
};

struct Trimmed {
  struct Axis {
    Location location;
    int64_t before;
    int64_t after;
  };
  SmallVector<Axis> axes;
  /// The float arguments that it took to be below `kFloatBound` in size.
  SetVector<unsigned> boundedArguments;

  /// An axis of a dot that a load pads by hand, and that stays as it is.
  struct Kept {
    Location location;
    int64_t extent;
    std::string reason;
  };
  SmallVector<Kept, 0> kept;

  /// For `explain`.
  SmallVector<std::pair<Location, std::string>, 0> describe() const;
};

/// Shortens each axis whose last elements cannot affect memory, where that
/// pays.
Trimmed trim(ModuleOp module, const TrimOptions &options);

/// Whether an axis could end wherever the masks of its writes do.
bool onlyWritesNeed(ModuleOp module, Value tile, unsigned axis);

/// Numbers, by the number of the argument that each belongs to.
using ByArgument = std::map<unsigned, int64_t>;

/// The arguments that may end a hand-padded axis, each with the most that it
/// can be for trimming to pay.
ByArgument findBounds(ModuleOp module, const TrimOptions &options);

/// Those that end the rows of a dot in a loop, each with the most that it can
/// be for the rows to be few. A version for so few repays even a small launch.
ByArgument findRowBounds(ModuleOp module);

/// Puts constants in the place of integer arguments.
void assumeValues(tt::FuncOp kernel, const ByArgument &values);

/// Where a loop of dots may store few of its rows, but that cannot be proved,
/// adds versions in which it is so. Returns whether it did.
bool splitOffFewRows(ModuleOp module);

/// Gives each use of a small tree of index arithmetic its own copy. Otherwise
/// two axes of 128 that share one range would have to be trimmed together.
void unshareIndices(ModuleOp module);

/// Where the last elements of a sum are equal but not known, as in a padded
/// softmax, computes one of them and multiplies it. That frees the axis to be
/// trimmed.
void separateEqualTails(ModuleOp module);

} // namespace anytile
