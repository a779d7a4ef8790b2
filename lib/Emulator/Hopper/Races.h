// Finds accesses to one byte that nothing puts in order, by vector clocks.
//
// Each access has an actor, and a time by that actor's own count:
// - a thread, whose time advances whenever its warp synchronises;
// - the products of a warp, which are numbered and finish in order;
// - the copies that one mbarrier counts, whose time is the phase.
// A warp knows, for each actor, the time up to which its accesses are over.
// Say warp 0 has waited for its product 7, and then arrives on an mbarrier. The
// producer that waits there learns of product 7, so it may refill what that
// product read, but not what product 8 reads.

#pragma once

#include "mlir/IR/Operation.h"

#include <vector>

namespace anytile::emulator::hopper {

class Clock {
public:
  uint32_t operator[](unsigned actor) const {
    return actor < times.size() ? times[actor] : 0;
  }
  void advance(unsigned actor, uint32_t time);
  void join(const Clock &other);

private:
  std::vector<uint32_t> times;
};

/// What a warp knows, and what a barrier passes on.
struct Knowledge {
  Clock finished;
  /// The accesses of threads that a proxy fence has followed.
  Clock fenced;

  void join(const Knowledge &other) {
    finished.join(other.finished);
    fenced.join(other.fenced);
  }
};

enum class Use : uint8_t {
  Load,
  Store,
  /// The bytes become an mbarrier.
  Initialize,
  // The rest go through the asynchronous proxy.
  ProductRead,
  CopyRead,
  CopyWrite,
};

struct MemoryAccess {
  mlir::Operation *op = nullptr;
  Use use = Use::Load;
  uint32_t block = 0;
  uint32_t actor = 0;
  uint32_t time = 0;
};

/// The thread that makes an access, or starts it.
struct Observer {
  uint32_t block;
  uint32_t thread;
  const Knowledge &knowledge;

  bool follows(const MemoryAccess &earlier) const {
    return earlier.block == block &&
           (earlier.actor == thread ||
            knowledge.finished[earlier.actor] >= earlier.time);
  }
};

/// The accesses to 16 aligned bytes that a later one could still race with.
class History {
public:
  static constexpr unsigned kBytes = 16;

  /// Adds an access to `count` bytes from `first` on. Returns what is wrong
  /// with it, if anything. Stores may race if they all store the same.
  std::optional<std::string> add(const MemoryAccess &access,
                                 const Observer &observer, unsigned first,
                                 unsigned count, bool storesTheSame = false);

private:
  struct Entry {
    MemoryAccess access;
    /// A bit for each byte.
    uint16_t bytes;
  };

  void addRead(const MemoryAccess &access, uint16_t bytes);

  llvm::SmallVector<Entry, 0> writes;
  llvm::SmallVector<Entry, 0> reads;
};

} // namespace anytile::emulator::hopper
