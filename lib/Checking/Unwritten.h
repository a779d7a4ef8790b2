// Which bytes of arrays such as `torch.empty` have never been written.
//
// Strict kernels report what they write, so for them the answer is exact. What
// PyTorch, NumPy or any other kernel writes is not reported. To notice that, a
// new array is filled with a pattern, and a byte is unwritten only for as long
// as it still holds its part of it.

#pragma once

#include "Runtime/Launch.h"

#include "llvm/ADT/BitVector.h"

#include <memory>

namespace anytile::checking {

class Allocation {
public:
  /// Fills the memory with the pattern.
  explicit Allocation(Extent extent);

  /// Each takes a range inside `extent`.
  void markWritten(Extent range);
  /// The address of the first unwritten element, or 0.
  uint64_t findUnwritten(Extent range, uint64_t elementBytes) const;

  const Extent extent;

private:
  bool holdsPattern(uint64_t address) const;
  bool isUnwritten(uint64_t address, uint64_t bytes) const;

  /// For each byte: whether no strict kernel has written it.
  llvm::BitVector untouched;
};

/// Starts to follow an array that has just been allocated.
void trackAllocation(Extent extent);
void forgetAllocation(uint64_t begin);

/// A stretch of addresses that is all in one allocation, or in none.
struct Stretch {
  Extent extent{};
  std::shared_ptr<Allocation> allocation;
};

Stretch stretchAround(uint64_t address);

} // namespace anytile::checking
