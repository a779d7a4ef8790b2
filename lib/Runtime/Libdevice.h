// Host versions of the functions in NVIDIA's libdevice, which Triton kernels
// call by their `__nv_` names.

#pragma once

#include "llvm/ADT/StringMap.h"

#include <cstdint>
#include <string>

namespace anytile {

struct HostFunction {
  /// Takes and returns the bits of each value, zero-extended.
  uint64_t (*call)(uint64_t, uint64_t, uint64_t, uint64_t);
  /// The result, then each parameter: `i` i32, `l` i64, `f` f32, `d` f64.
  std::string signature;
};

const llvm::StringMap<HostFunction> &libdevice();

} // namespace anytile
