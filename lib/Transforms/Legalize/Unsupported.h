// Ops that stock Triton cannot compile at any shape, in terms of ones that it
// can.

#pragma once

#include "Device/Device.h"
#include "Dialect/Tile/Tile.h"

namespace anytile::legalize {

/// Whether `op` is a histogram or a dot of types that Triton lacks.
bool hasUnsupportedTypes(Operation *op, const Device &device);
void replaceUnsupportedTypes(ModuleOp module, const Device &device);

/// Whether `op` makes a descriptor whose rows may not be contiguous.
bool isStridedDescriptor(Operation *op);

/// Keeps Triton from choosing a layout for the gathers on which that choice
/// may crash it. Returns whether there was one.
bool protectWideningGathers(ModuleOp module, const Device &device);

} // namespace anytile::legalize
