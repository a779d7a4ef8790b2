// Chooses the multiples of 2, 4 and 8 that are worth telling Triton about.
//
// Halves are loaded at `base + row * pitch`. With a pitch of 72 and an aligned
// base, knowing that 8 divides the pitch allows loads of 16 bytes. If the base
// is only a multiple of 4, no load can be wider than 4 bytes, and it is enough
// to know that 2 divides the pitch. Assuming the least lets more launches share
// a variant.

#pragma once

#include "Launch/Arguments.h"

#include <map>
#include <vector>

namespace anytile::launch {

/// A load or store that could be wider if more were known of the arguments.
struct NarrowAccess {
  /// A distance in bytes: `factor` times the product of some arguments.
  struct Term {
    int64_t factor;
    std::vector<unsigned> arguments;
  };

  int64_t elementBytes;
  /// The access's width must divide each.
  std::vector<Term> terms;
};

class DivisorChooser {
public:
  explicit DivisorChooser(std::vector<NarrowAccess> accesses);

  /// The least divisors that make each access as wide as it can be.
  Facts choose(Arguments arguments);
  /// The arguments that `choose` reads, in order.
  llvm::ArrayRef<unsigned> getWatched() const { return watched; }

private:
  Facts weaken(const Facts &greatest) const;

  std::vector<NarrowAccess> accesses;
  std::vector<unsigned> watched;
  /// By the greatest divisor, up to 16, of each watched argument.
  std::map<llvm::SmallVector<uint8_t, 32>, Facts> chosen;
};

} // namespace anytile::launch
