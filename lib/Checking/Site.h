// What the code of a strict kernel says of each of its accesses.

#pragma once

#include <cstdint>

namespace anytile::checking {

enum class AccessKind : int32_t { // NOLINT(performance-enum-size): see `Site`.
  Load,
  /// It counts as an atomic that only reads, and races with nothing.
  VolatileLoad,
  Store,
  /// An atomic that does not depend on what was in memory.
  Exchange,
  /// Any other atomic.
  Update,
};

/// In a list of arrays: memory that the kernel reaches through no argument.
constexpr int32_t kNoArgument = -1;
constexpr int32_t kEndOfArrays = -2;

/// A constant in the kernel's object file: see `Emitter::describeSites`.
struct Site {
  /// `file:line:column`, and the notes that name the calls that lead there.
  const char *place, *calls;
  /// The arrays that its pointers may come from, and all those that the kernel
  /// may write, by their numbers among the pointer arguments.
  const int32_t *arrays, *writtenArrays;
  /// The name of each pointer argument.
  const char *const *arrayNames;
  AccessKind kind;
  int32_t elementBytes, acquires, releases;

  bool isAtomic() const {
    return kind == AccessKind::Exchange || kind == AccessKind::Update;
  }
  bool writes() const { return kind == AccessKind::Store || isAtomic(); }
  const char *name() const {
    if (isAtomic())
      return "atomic";
    return writes() ? "store" : "load";
  }
};

} // namespace anytile::checking
