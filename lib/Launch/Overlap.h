// Has the host show that a kernel's stores miss a tensor that TMA reads. Then a
// copy need not wait for any of them, as in a matmul that loops over its tiles.

#pragma once

#include "Launch/TensorMap.h"

namespace anytile::cuda {

/// Adds the requirement to `host`. False, with `host` as it was, if the host
/// cannot tell where some store writes.
bool requireNoOverlap(tt::FuncOp kernel, const TensorMap &map,
                      AddressAnalysis &analysis, Polynomials &polynomials,
                      HostProgram &host);

} // namespace anytile::cuda
