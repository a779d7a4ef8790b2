#include "Runtime/Launch.h"

#include "Runtime/ThreadPool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>

namespace anytile {

namespace {

/// Scratch memory, which only grows.
struct Arena {
  std::unique_ptr<char, decltype(&std::free)> memory{nullptr, std::free};
  size_t capacity = 0;

  bool reserve(size_t bytes) {
    constexpr size_t kPage = 4096;
    if (!memory || capacity < bytes) {
      capacity = llvm::alignTo(bytes + 1, kPage);
      memory.reset(static_cast<char *>(std::aligned_alloc(kPage, capacity)));
    }
    return memory != nullptr;
  }
};

/// One thread's part in a launch.
struct Worker : ProgramState {
  /// In elements, which is some milliseconds of work.
  static constexpr int32_t kBudget = 1 << 22;

  llvm::function_ref<bool()> mustStop;

  explicit Worker(llvm::function_ref<bool()> mustStop)
      : ProgramState{{}, kBudget, refill}, mustStop(mustStop) {}

  static const char *refill(ProgramState *state) {
    state->budget = kBudget;
    return static_cast<Worker *>(state)->mustStop() ? kInterrupted : nullptr;
  }
};

} // namespace

/// Waits for the stores that went around the cache.
static void finishStores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

std::string describeProgram(const Grid &program) {
  return ", in program (" + std::to_string(program[0]) + ", " +
         std::to_string(program[1]) + ", " + std::to_string(program[2]) + ")";
}

std::string describeElement(llvm::ArrayRef<int64_t> coordinates) {
  if (coordinates.empty())
    return "";
  return " in element [" +
         llvm::join(llvm::map_range(coordinates, llvm::itostr), ", ") + "]";
}

std::string runGrid(ProgramFunction function, size_t arenaBytes,
                    const Launch &launch) {
  const Grid &grid = launch.grid;
  int64_t total = 0;
  if (llvm::MulOverflow<int64_t>(int64_t{grid[0]} * grid[1], grid[2], total))
    return "error: the grid has more than 2^63 programs";

  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::string error;
  auto fail = [&](const std::string &message) {
    if (!failed.exchange(true))
      error = message;
  };
  auto mustStop = [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller && launch.isInterrupted())
      fail(kInterrupted);
    return failed.load();
  };
  int64_t shares = int64_t{4} * threadCount();
  auto work = [&] {
    // A signal's handler may launch a kernel too, so the arena is taken away
    // meanwhile.
    thread_local Arena spare;
    Arena arena = std::move(spare);
    llvm::scope_exit finish([&] {
      spare = std::move(arena);
      finishStores();
    });
    if (!arena.reserve(arenaBytes))
      return fail("error: out of memory for this kernel's " +
                  std::to_string(arenaBytes) + " bytes of tiles");
    Worker worker(mustStop);
    Grid &program = worker.id;
    for (int64_t first = next; first < total && !failed;) {
      // Chunks shrink with the work left, so that uneven programs even out.
      int64_t end = first + std::max<int64_t>(1, (total - first) / shares);
      if (!next.compare_exchange_weak(first, end))
        continue;
      program = {static_cast<int32_t>(first % grid[0]),
                 static_cast<int32_t>(first / grid[0] % grid[1]),
                 static_cast<int32_t>(first / grid[0] / grid[1])};
      for (; first < end; ++first) {
        const char *message = function(
            launch.arguments.data(), arena.memory.get(), &worker, grid.data());
        if (message && !failed) {
          const auto *element = reinterpret_cast<int64_t *>(arena.memory.get());
          fail(message +
               describeElement(llvm::ArrayRef(element + 1, element[0])) +
               describeProgram(program));
        }
        if (message)
          return;
        for (int axis = 0; axis < 3 && ++program[axis] == grid[axis]; ++axis)
          program[axis] = 0;
      }
    }
  };
  if (total > 1)
    shareWork(work, [&] { mustStop(); });
  else
    work();
  return error;
}

void sortRows(void *data, int64_t rows, int64_t length, int64_t bytes) {
  auto sortAll = [&](auto *row) {
    for (int64_t done = 0; done < rows; ++done, row += length)
      std::sort(row, row + length);
  };
  if (bytes == 4)
    sortAll(static_cast<int32_t *>(data));
  else
    sortAll(static_cast<int64_t *>(data));
}

} // namespace anytile
