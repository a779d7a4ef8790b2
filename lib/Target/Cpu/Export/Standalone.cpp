#include "Target/Cpu/Export/Standalone.h"

#include "Runtime/Print.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

namespace anytile::cpu {
namespace {

/// In elements. A launch that does less work than this ends before a new thread
/// could help it.
constexpr int32_t kFirstBudget = 1 << 19;
constexpr int32_t kBudget = 1 << 22;
/// A program that has waited for so many rounds, in which no other has started
/// or ended, may be waiting for one that has no thread yet.
constexpr int kMostIdleRounds = 16;

struct Thread {
  pthread_t handle;
  Thread *next;
};

/// What the threads of one launch share.
struct GridRun {
  ProgramFunction function;
  int64_t arenaBytes;
  bool mayWait;
  const int32_t *grid;
  const uint64_t *arguments;
  int64_t programs;
  int32_t threads;
  /// Whether the launching thread has yet to start the others.
  bool owesThreads;

  std::atomic<int64_t> claimed = 0;
  /// How many programs have started, plus how many have ended. It is counted
  /// only if they may wait.
  std::atomic<int64_t> events = 0;
  std::atomic<const char *> error = nullptr;
  /// The threads that this launch has started, and not yet joined.
  std::atomic<Thread *> started = nullptr;

  void work();
  bool startThread();
  void startOwedThreads();
  void joinThreads();

  void fail(const char *message) {
    const char *none = nullptr;
    error.compare_exchange_strong(none, message);
  }

  /// Neighbouring programs share tiles, so claims start long. They shrink so
  /// that the threads end together.
  int64_t nextClaim() const {
    return mayWait ? 1
                   : std::max<int64_t>((programs - claimed) / threads / 2, 1);
  }
};

struct Worker : ProgramState {
  GridRun &run;
  int64_t lastEvents = 0;
  int idleRounds = 0;

  explicit Worker(GridRun &run)
      : ProgramState{{}, kFirstBudget, refill, doParts}, run(run) {}

  static const char *refill(ProgramState *state) {
    GridRun &run = static_cast<Worker *>(state)->run;
    state->budget = kBudget;
    run.startOwedThreads();
    return run.error;
  }

  static void doParts(ProgramState *, PartsFunction function, char *arena,
                      int64_t parts) {
    function(arena, 0, parts);
  }

  void runProgram(int64_t number, char *arena) {
    const int32_t *grid = run.grid;
    id = {static_cast<int32_t>(number % grid[0]),
          static_cast<int32_t>(number / grid[0] % grid[1]),
          static_cast<int32_t>(number / grid[0] / grid[1])};
    if (run.mayWait)
      ++run.events;
    if (const char *message = run.function(run.arguments, arena, this, grid))
      run.fail(message);
    if (run.mayWait)
      ++run.events;
    isArenaKept = true;
  }

  const char *wait() {
    int64_t events = run.events;
    idleRounds = events == lastEvents ? idleRounds + 1 : 0;
    lastEvents = events;
    if (idleRounds > kMostIdleRounds && run.claimed < run.programs) {
      idleRounds = 0;
      if (!run.startThread())
        run.fail("error: this kernel's programs wait for each other, and no "
                 "more threads can be started for them");
    }
    sched_yield();
    return run.error;
  }
};

void GridRun::work() {
  constexpr int64_t kPage = 4096;
  if (claimed >= programs)
    return;
  auto *arena = static_cast<char *>(
      std::aligned_alloc(kPage, (arenaBytes / kPage + 1) * kPage));
  if (!arena)
    return fail("error: out of memory for this kernel's tiles");
  Worker worker(*this);
  while (!error && claimed < programs) {
    int64_t count = nextClaim(), first = claimed.fetch_add(count);
    int64_t end = std::min(first + count, programs);
    for (int64_t number = first; number < end && !error; ++number)
      worker.runProgram(number, arena);
  }
  // This also waits for the stores that went around the cache.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  std::free(arena);
}

bool GridRun::startThread() {
  auto body = [](void *run) -> void * {
    static_cast<GridRun *>(run)->work();
    return nullptr;
  };
  auto *thread = static_cast<Thread *>(std::malloc(sizeof(Thread)));
  if (!thread || pthread_create(&thread->handle, nullptr, body, this) != 0) {
    std::free(thread);
    return false;
  }
  thread->next = started;
  while (!started.compare_exchange_weak(thread->next, thread)) {
  }
  return true;
}

void GridRun::startOwedThreads() {
  if (!std::atomic_ref(owesThreads).exchange(false))
    return;
  // If one cannot be started, the others do its share.
  int64_t wanted = std::min<int64_t>(threads - 1, programs - claimed);
  while (wanted > 0 && startThread())
    --wanted;
}

/// A thread may start others, which are in the list by the time that it ends.
void GridRun::joinThreads() {
  while (Thread *thread = started.exchange(nullptr))
    while (thread) {
      pthread_join(thread->handle, nullptr);
      std::free(std::exchange(thread, thread->next));
    }
}

int32_t countCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0
             ? CPU_COUNT(&cores)
             : static_cast<int32_t>(sysconf(_SC_NPROCESSORS_ONLN));
}

/// Linux saves AMX's registers only for a process that has asked.
bool mayUseAmx() {
  constexpr long kArchPrctl = 158, kRequestPermission = 0x1023, kTileData = 18;
  static std::atomic<bool> isGranted = false;
  if (!isGranted)
    isGranted = syscall(kArchPrctl, kRequestPermission, kTileData) == 0;
  return isGranted;
}

} // namespace

const char *anytileLaunch(ProgramFunction function, int64_t arenaBytes,
                          int32_t needs, const CallersThreads *threads,
                          const int32_t *grid, const uint64_t *arguments) {
  constexpr int64_t kMostPrograms = int64_t{1} << 62;
  CallersThreads given = threads ? *threads : CallersThreads{};
  if (std::min({grid[0], grid[1], grid[2], given.count}) < 0)
    return "error: the grid's extents and the count of threads cannot be "
           "negative";
  int64_t plane = int64_t{grid[0]} * grid[1];
  if (grid[2] > 0 && plane > kMostPrograms / grid[2])
    return "error: the grid has more than 2^62 programs";
  if ((needs & kNeedsAmx) && !mayUseAmx())
    return "error: this kernel uses AMX, which this process may not";

  int64_t programs = plane * grid[2];
  if (programs == 0)
    return nullptr;
  auto count = static_cast<int32_t>(
      std::min<int64_t>(given.count ? given.count : countCores(), programs));
  GridRun run{.function = function,
              .arenaBytes = arenaBytes,
              .mayWait = (needs & kNeedsToWait) != 0,
              .grid = grid,
              .arguments = arguments,
              .programs = programs,
              .threads = count,
              .owesThreads = !given.run};
  auto task = [](void *shared) { static_cast<GridRun *>(shared)->work(); };
  if (given.run)
    given.run(given.pool, count, task, &run);
  run.work(); // Whatever a pool has left undone.
  run.joinThreads();
  return run.error;
}

// Compiled code calls these by the names in Machine.h.
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

void anytile_print(const int32_t *program, const char *label,
                   const int64_t *shape, int64_t rank, int64_t element,
                   PrintFormat format, int32_t bits, uint64_t value) {
  printElement(program, label, shape, rank, element, format, bits, value);
}

void anytile_sort(void *data, int64_t rows, int64_t length, int64_t bytes) {
  sortRows(data, rows, length, bytes);
}

const char *anytile_wait(ProgramState *state) {
  return static_cast<Worker *>(state)->wait();
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

} // namespace anytile::cpu
