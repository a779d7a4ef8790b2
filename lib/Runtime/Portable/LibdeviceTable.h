// The functions of `libdevice()`, as a constant. An export reads the same
// constant out of LLVM's bitcode, to find the function that has a name.

#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace anytile {

/// A `HostFunction` and its name. Both strings end in a zero.
struct LibdeviceEntry {
  std::array<char, 32> name;
  std::array<char, 8> signature;
  uint64_t (*call)(uint64_t, uint64_t, uint64_t, uint64_t);
};

struct LibdeviceTable {
  std::array<LibdeviceEntry, 352> entries;
  size_t count;

  constexpr std::span<const LibdeviceEntry> all() const {
    return {entries.data(), count};
  }
};

/// It has C's linkage so that an export can ask for it by this name.
extern "C" const LibdeviceTable kLibdeviceTable;

} // namespace anytile
