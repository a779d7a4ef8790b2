#include "Runtime/Launch.h"

#include "Runtime/Offers.h"
#include "Runtime/Shares.h"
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

  unsigned thread;
  Offers &offers;
  llvm::function_ref<bool()> mustStop;

  Worker(unsigned thread, Offers &offers, llvm::function_ref<bool()> mustStop)
      : ProgramState{{}, kBudget, refill, offer}, thread(thread),
        offers(offers), mustStop(mustStop) {}

  static void offer(ProgramState *state, PartsFunction function, char *arena,
                    int64_t parts) {
    auto *worker = static_cast<Worker *>(state);
    worker->offers.share(worker->thread, function, arena, parts);
  }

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

std::string withDetail(std::string message, const std::string &detail) {
  constexpr llvm::StringLiteral kNote = ": note: ";
  // An assertion's own text may have several lines.
  size_t note = message.find(kNote);
  size_t end = note == std::string::npos ? note : message.rfind('\n', note);
  return message.insert(std::min(end, message.size()), detail);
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

namespace {

/// What the threads of one launch share.
class GridRun {
public:
  GridRun(const NativeKernel &kernel, const Launch &launch, int64_t programs,
          unsigned threads)
      : kernel(kernel), launch(launch), shares(programs, threads),
        offers(kernel.sharesWork ? threads : 0), unfinished(programs) {}

  /// Runs programs until none is left to claim, and then helps other threads.
  void work(unsigned thread) {
    auto stops = [&] { return mustStop(); };
    Worker worker(thread, offers, stops);
    runPrograms(worker);
    if (kernel.sharesWork)
      offers.help([&] { return unfinished > 0 && !mustStop(); });
  }

  bool mustStop() {
    if (std::this_thread::get_id() == caller && launch.isInterrupted())
      fail(kInterrupted);
    return failed;
  }

  std::string error;

private:
  void fail(const std::string &message) {
    if (!failed.exchange(true))
      error = message;
  }

  void runPrograms(Worker &worker) {
    // A signal's handler may launch a kernel too, so the arena is taken away
    // meanwhile.
    thread_local Arena spare;
    Arena arena = std::move(spare);
    llvm::scope_exit finish([&] {
      spare = std::move(arena);
      finishStores();
    });
    if (!arena.reserve(kernel.arenaBytes))
      return fail("error: out of memory for this kernel's " +
                  std::to_string(kernel.arenaBytes) + " bytes of tiles");
    for (unsigned stretch = worker.thread; !failed;) {
      llvm::iota_range<int64_t> claim = shares.claim(stretch);
      if (claim.empty())
        return;
      runClaim(worker, arena.memory.get(), claim);
      if (kernel.sharesWork)
        unfinished -= std::ssize(claim);
    }
  }

  void runClaim(Worker &worker, char *arena, llvm::iota_range<int64_t> claim) {
    const Grid &grid = launch.grid;
    int64_t first = *claim.begin();
    Grid &program = worker.id;
    program = {static_cast<int32_t>(first % grid[0]),
               static_cast<int32_t>(first / grid[0] % grid[1]),
               static_cast<int32_t>(first / grid[0] / grid[1])};
    for (size_t left = claim.size(); left > 0; --left) {
      const char *message =
          kernel.function(launch.arguments.data(), arena, &worker, grid.data());
      if (message && !failed) {
        const auto *element = reinterpret_cast<int64_t *>(arena);
        fail(withDetail(
            message, describeElement(llvm::ArrayRef(element + 1, element[0])) +
                         describeProgram(program)));
      }
      if (message)
        return;
      worker.isArenaKept = true;
      for (int axis = 0; axis < 3 && ++program[axis] == grid[axis]; ++axis)
        program[axis] = 0;
    }
  }

  const NativeKernel &kernel;
  const Launch &launch;
  std::thread::id caller = std::this_thread::get_id();
  Shares shares;
  Offers offers;
  /// The programs that have not ended. Only helpers need this.
  std::atomic<int64_t> unfinished;
  std::atomic<bool> failed = false;
};

} // namespace

std::string runGrid(const NativeKernel &kernel, const Launch &launch) {
  const Grid &grid = launch.grid;
  int64_t programs = 0;
  if (llvm::MulOverflow<int64_t>(int64_t{grid[0]} * grid[1], grid[2], programs))
    return "error: the grid has more than 2^63 programs";
  unsigned threads = programs > 1 || kernel.sharesWork ? threadCount() : 1;
  GridRun run(kernel, launch, programs, threads);
  shareWork(
      threads, [&](unsigned thread) { run.work(thread); },
      [&] { run.mustStop(); });
  return run.error;
}

} // namespace anytile
