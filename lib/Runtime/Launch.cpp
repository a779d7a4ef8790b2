#include "Runtime/Launch.h"

#include "Runtime/ThreadPool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>

namespace anytile {

/// This thread's scratch memory, which only grows. Null if there is no room.
static char *arenaOfSize(size_t bytes) {
  constexpr size_t kPage = 4096;
  thread_local std::unique_ptr<char, decltype(&std::free)> arena(nullptr,
                                                                 std::free);
  thread_local size_t capacity = 0;
  if (!arena || capacity < bytes) {
    capacity = llvm::alignTo(bytes + 1, kPage);
    arena.reset(static_cast<char *>(std::aligned_alloc(kPage, capacity)));
  }
  return arena.get();
}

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

std::string runGrid(ProgramFunction function, size_t arenaBytes,
                    const Launch &launch) {
  const Grid &grid = launch.grid;
  int64_t total = 0;
  if (llvm::MulOverflow<int64_t>(int64_t{grid[0]} * grid[1], grid[2], total))
    return "error: the grid has more than 2^63 programs";
  if (!arenaOfSize(arenaBytes))
    return "error: out of memory for this kernel's " +
           std::to_string(arenaBytes) + " bytes of tiles";

  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::string error;
  int64_t shares = int64_t{4} * threadCount();
  auto work = [&] {
    llvm::scope_exit finish(finishStores);
    char *arena = arenaOfSize(arenaBytes);
    for (int64_t first = next; arena && first < total && !failed;) {
      // Chunks shrink with the work left, so that uneven programs even out.
      int64_t end = first + std::max<int64_t>(1, (total - first) / shares);
      if (!next.compare_exchange_weak(first, end))
        continue;
      Grid program = {static_cast<int32_t>(first % grid[0]),
                      static_cast<int32_t>(first / grid[0] % grid[1]),
                      static_cast<int32_t>(first / grid[0] / grid[1])};
      for (; first < end; ++first) {
        if (const char *message = function(launch.arguments.data(), arena,
                                           program.data(), grid.data())) {
          if (!failed.exchange(true))
            error = message + describeProgram(program);
          return;
        }
        for (int axis = 0; axis < 3 && ++program[axis] == grid[axis]; ++axis)
          program[axis] = 0;
      }
    }
  };
  if (total > 1)
    shareWork(work);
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
