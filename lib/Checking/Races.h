// Finds races between the programs of one launch, which run on one thread.
//
// Two accesses to an element race if they are from different programs, one of
// them writes, they are not both atomic, and neither happens before the other.
// An access happens before another program's if its own program then releases,
// and the other acquires from that release, perhaps through others:
//
//   program 0:  store x ; atomic_xchg(flag)             release 1
//   program 1:  while atomic_add(flag, 0) == 0 ; load x   its clock has 1
//
// So the result does not depend on whether the accesses met in time. For each
// element, a shadow remembers the last store, two loads and two atomics. Two
// stores of the same bits do not race, since either order leaves those bits.

#pragma once

#include "Checking/Clock.h"
#include "Checking/Site.h"
#include "Runtime/Launch.h"

#include "llvm/ADT/DenseMap.h"

#include <optional>

namespace anytile::checking {

/// What the detector keeps for a running program.
struct History {
  Grid program;
  Clock clock;
  /// Its epoch, which lasts until its next release; 0 until it needs one.
  uint32_t epoch = 0;
};

/// The earlier of two accesses that race.
struct Race {
  uint64_t address;
  const Site *site;
  Grid program;
};

class RaceDetector {
public:
  /// An access is a call of `begin`, then of `acquire` and `touch` for each of
  /// its ranges, and of `finish` once it has been made. False if the launch has
  /// made too many to remember.
  bool begin(History &history, const Site &site);
  void acquire(Extent range);
  std::optional<Race> touch(Extent range);
  std::optional<Race> finish();

private:
  /// The number of a record, or 0 for no access.
  using Cell = uint32_t;
  using Cells = std::vector<Cell>;

  /// The accesses that one site makes in one epoch.
  struct Record {
    const Site *site;
    uint32_t epoch;
  };
  struct Epoch {
    Grid program;
    /// The release that ended it, or 0.
    uint32_t release = 0;
  };
  /// The shadow of `kPageBytes` of memory. Each list is empty until it is
  /// needed, and then has a cell for every `1 << shift` bytes.
  struct Page {
    unsigned shift;
    Cells store;
    /// The oldest that no later one is known to follow, and the newest.
    std::array<Cells, 2> loads, atomics;
  };
  /// The cells of a page that a range covers.
  struct Window {
    Page &page;
    uint64_t base;
    size_t first, end;

    uint64_t addressOf(size_t cell) const {
      return base + (cell << page.shift);
    }
  };
  /// Bytes of another program's store, which this one must leave as they are.
  struct Overwritten {
    uint64_t address, bits;
    unsigned bytes;
    Cell earlier;
  };

  bool isConcurrent(Cell cell) const;
  Race raceWith(Cell cell, uint64_t address) const;
  Window windowOf(Extent range);
  /// The first cell from `from` on that is concurrent, or the window's end.
  size_t findConcurrent(const Cells &cells, const Window &window,
                        size_t from) const;
  std::optional<Race> checkRead(const Window &window);
  std::optional<Race> checkStore(const Window &window);
  void remember(std::array<Cells, 2> &slots, const Window &window);
  void release();

  std::vector<Record> records{1};
  std::vector<Epoch> epochs{1};
  uint32_t releases = 0;
  llvm::DenseMap<const Site *, Cell> latestRecords;
  llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
  /// What has been released through each element.
  llvm::DenseMap<uint64_t, Clock> released;

  // The access that is being made.
  History *history = nullptr;
  const Site *site = nullptr;
  Cell record = 0;
  std::vector<Extent> releasing;
  std::vector<Overwritten> overwritten;
};

} // namespace anytile::checking
