#include "Runtime/ThreadPool.h"

#include "Runtime/Cores.h"

#include "llvm/ADT/StringRef.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <pthread.h>
#include <thread>

namespace anytile {
namespace {

constexpr unsigned kMaxThreads = 1024;
/// Waking a sleeping thread costs tens of microseconds, so a worker stays awake
/// for long enough to catch the next launch of a Python loop.
constexpr std::chrono::microseconds kStayAwake(200);

/// What a launch hands to the workers.
struct Job {
  llvm::function_ref<void()> work;
  /// The launching thread's rounding mode, and whether it flushes subnormals.
  femode_t floatMode;
};

class Pool {
public:
  void run(llvm::function_ref<void()> work, llvm::function_ref<void()> idle) {
    if (busy.exchange(true)) {
      work();
      return;
    }
    resize(threadCount() - 1);
    Job current{work, {}};
    fegetmode(&current.floatMode);
    job = &current;
    ++generation;
    if (sleepers > 0) {
      std::scoped_lock lock(mutex);
      wake.notify_all();
    }
    work();
    job = nullptr;
    while (working > 0) {
      idle();
      std::this_thread::yield();
    }
    busy = false;
  }

private:
  /// Workers start when they are first wanted. Those that no longer are wait
  /// apart, so that a launch does not wake them.
  void resize(unsigned workers) {
    if (workers == wanted)
      return;
    std::scoped_lock lock(mutex);
    wanted = workers;
    resized.notify_all();
    // If the system refuses a thread, the others do its share.
    while (started < workers && startWorker())
      ++started;
  }

  bool startWorker() {
    pthread_t thread{};
    auto start = [](void *pool) -> void * {
      static_cast<Pool *>(pool)->serve();
    };
    if (pthread_create(&thread, nullptr, start, this) != 0)
      return false;
    if (cores)
      pthread_setaffinity_np(thread, sizeof(*cores), &*cores);
    pthread_detach(thread);
    return true;
  }

  void waitForLaunch(uint64_t seen) {
    auto deadline = std::chrono::steady_clock::now() + kStayAwake;
    while (generation == seen && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    if (generation == seen) {
      std::unique_lock lock(mutex);
      ++sleepers;
      wake.wait(lock, [&] { return generation != seen; });
      --sleepers;
    }
  }

  [[noreturn]] void serve() {
    const unsigned number = numbered++;
    for (uint64_t seen = 0;;) {
      waitForLaunch(seen);
      seen = generation;
      // Announced before the job is read, so that `run` cannot return under it.
      ++working;
      if (const Job *current = job; current && number < wanted) {
        fesetmode(&current->floatMode);
        current->work();
      }
      --working;
      if (number >= wanted) {
        std::unique_lock lock(mutex);
        resized.wait(lock, [&] { return number < wanted; });
      }
    }
  }

  const std::optional<cpu_set_t> cores = coresBeforePinning();
  std::atomic<const Job *> job = nullptr;
  std::atomic<uint64_t> generation = 0;
  std::atomic<unsigned> working = 0, sleepers = 0, wanted = 0, numbered = 0;
  unsigned started = 0;
  std::atomic<bool> busy = false;
  std::mutex mutex;
  std::condition_variable wake, resized;
};

/// Never destroyed, since its threads outlive `main`.
std::atomic<Pool *> pool = nullptr;
std::atomic<bool> starting = false;
std::atomic<unsigned> threadLimit = kMaxThreads;

} // namespace

/// The first number in an environment variable, if it is positive.
static std::optional<unsigned> threadsIn(const char *variable) {
  llvm::StringRef first =
      llvm::StringRef(std::getenv(variable)).split(',').first;
  unsigned count = 0;
  if (first.getAsInteger(10, count) || count == 0)
    return std::nullopt;
  return std::min(count, kMaxThreads);
}

void limitThreads(unsigned limit) {
  threadLimit.store(std::max(limit, 1U), std::memory_order_relaxed);
}

unsigned threadCount() {
  static const std::optional<unsigned> ours = threadsIn("ANYTILE_NUM_THREADS");
  static const std::optional<unsigned> openMp = threadsIn("OMP_NUM_THREADS");
  static const unsigned usual = openMp ? *openMp : countCores();
  unsigned limit = threadLimit.load(std::memory_order_relaxed);
  // A data loader's worker asks for one thread, and inherits our variable.
  bool isToldToRunAlone = limit == 1 && usual > 1;
  return ours && !isToldToRunAlone ? *ours : std::min(usual, limit);
}

void shareWork(llvm::function_ref<void()> work,
               llvm::function_ref<void()> idle) {
  // A forked child has none of the threads, so it starts a pool of its own.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] {
        pool = nullptr;
        starting = false;
      });
  if (!pool && !starting.exchange(true))
    pool = new Pool;
  if (Pool *threads = pool)
    threads->run(work, idle);
  else
    work();
}

} // namespace anytile
