// What an OpenCL device says of itself, and what that means for our kernels.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <string>
#include <vector>

namespace anytile::opencl {

struct Description {
  std::string name;
  /// "gpu", "cpu" or "other".
  std::string kind;
  std::string driverVersion;
  /// Each of these two is a list of words.
  std::string extensions, spirvVersions;
  std::vector<size_t> subGroupSizes;
  size_t maxItems = 0;
  uint64_t localBytes = 0;
  /// Whether it has memory that a kernel takes by its address, and whether
  /// that may be any of the host's.
  bool hasVirtualMemory = false, sharesHostMemory = false;
  /// Whether it adds an f32, and an f64, to global memory atomically.
  bool addsSingles = false, addsDoubles = false;
  /// Whether a build can ask for division and square root to round correctly.
  bool canRoundCorrectly = false;

  /// What it lacks of what every kernel needs. Empty if it is usable.
  std::string problem() const;
  bool hasBlockIo() const;
  bool hasDpas() const;
  bool hasTf32() const;
  bool hasDoubles() const;
  bool hasFloatAtomics() const;

private:
  bool has(llvm::StringRef extension) const;
};

} // namespace anytile::opencl
