// A load as a box of a tensor that the host can describe to TMA.
//
// Each axis of the tensor has a stride and an extent that the arguments decide,
// and a coordinate that the kernel computes. TMA reads zero past an extent, so
// the extent of a masked axis is the mask's bound. An axis with no mask reaches
// as far as any program reads. What is left of the address, such as the offset
// of a batch, becomes outer axes on which the box is 1 wide.

#pragma once

#include "Analysis/View.h"
#include "Target/Cuda/HostProgram.h"

namespace anytile::cuda {

struct TensorMap {
  struct Axis {
    int64_t box;
    /// In bytes.
    Polynomial stride;
    Polynomial coordinate;
    /// If not set, the extent is just past the last coordinate that is read.
    std::optional<Polynomial> extent;
    /// The coordinate is taken modulo the extent, which the box divides.
    bool wraps = false;
  };

  unsigned argument;
  /// From the argument to the tensor, in bytes.
  Polynomial offset;
  /// Outermost first.
  SmallVector<Axis> axes;
  /// Whether the box is the tile with its two axes swapped.
  bool transposes;

  /// Adds to `host` all that must hold at a launch. The error says what never
  /// can.
  static llvm::Expected<TensorMap> plan(tt::LoadOp load,
                                        AddressAnalysis &analysis,
                                        Polynomials &polynomials,
                                        HostProgram &host);
  /// The steps that give its offset, extents and strides.
  llvm::json::Object describe(HostProgram &host) const;
};

} // namespace anytile::cuda
