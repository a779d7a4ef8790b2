// Makes every tile a power of two on every axis, and every op one of Triton's.

#pragma once

#include "Device/Device.h"
#include "Transforms/Legalize/Partition.h"
#include "mlir/IR/BuiltinOps.h"

namespace anytile::legalize {

enum class Policy : uint8_t {
  /// Splits an axis that feeds a dot, where that saves elements, and pads the
  /// rest.
  Auto,
  Pad,
  /// Up to three pieces for every axis.
  Split,
};

std::optional<Policy> parsePolicy(StringRef name);

struct Options {
  Policy policy = Policy::Auto;
  /// For tests: padding that holds junk is set to `ub.poison`.
  bool poisonPadding = false;
  /// Whether stock Triton takes the result, so that its faults are avoided.
  bool forTriton = true;
  Device device = Device::defaultGpu();
};

/// What was decided, for `explain`.
struct Report {
  struct Axis {
    Location location;
    Partition partition;
  };
  struct Slice {
    Location location;
    bool movesData;
  };
  SmallVector<Axis> axes;
  SmallVector<Slice> slices;
};

/// Whether stock Triton would refuse the module.
bool hasIllegalOps(ModuleOp module, const Device &device);

/// Leaves a module that has no illegal ops as it is.
FailureOr<Report> legalizeShapes(ModuleOp module, const Options &options);

} // namespace anytile::legalize
