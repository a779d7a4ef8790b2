#include "Runtime/ThreadPool.h"

#include "Runtime/Cores.h"
#include "Runtime/OpenMp.h"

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

using Clock = std::chrono::steady_clock;

constexpr unsigned kMaxThreads = 1024;
/// OpenMP waits for every thread, even one that another process keeps from its
/// core. Our own pool does not, so it takes over for a while after such a
/// stall.
constexpr std::chrono::milliseconds kLongStall(1), kLongestShun(200);
constexpr int kShunFactor = 20;
/// Waking a sleeping thread costs tens of microseconds, so a worker stays awake
/// for long enough to catch the next launch of a Python loop.
constexpr std::chrono::microseconds kStayAwake(200);

/// What a launch hands to other threads.
class Job {
public:
  Job(llvm::function_ref<void(unsigned)> work, llvm::function_ref<void()> idle)
      : work(work), idle(idle) {
    fegetmode(&floatMode);
  }

  /// The part of a thread other than the launching one.
  void join(unsigned thread) const {
    femode_t own;
    fegetmode(&own);
    fesetmode(&floatMode);
    work(thread);
    fesetmode(&own);
  }

  void waitForNone(const std::atomic<unsigned> &working) const {
    while (working > 0) {
      idle();
      std::this_thread::yield();
    }
  }

  llvm::function_ref<void(unsigned)> work;

private:
  llvm::function_ref<void()> idle;
  /// The launching thread's rounding mode, and whether it flushes subnormals.
  femode_t floatMode{};
};

class Pool {
public:
  void run(const Job &current) {
    job = &current;
    ++generation;
    if (sleepers > 0) {
      std::scoped_lock lock(mutex);
      wake.notify_all();
    }
    current.work(0);
    job = nullptr;
    current.waitForNone(working);
  }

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

private:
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
    auto deadline = Clock::now() + kStayAwake;
    while (generation == seen && Clock::now() < deadline)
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
      if (const Job *current = job; current && number < wanted)
        current->join(number + 1);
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
  std::mutex mutex;
  std::condition_variable wake, resized;
};

/// Never destroyed, since its threads outlive `main`.
Pool *pool = nullptr;
/// Whether a launch has the threads.
std::atomic<bool> busy = false;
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

/// Returns how long OpenMP then still waited for its threads.
static Clock::duration runOnOpenMp(const OpenMp &runtime, unsigned threads,
                                   const Job &job) {
  std::atomic<unsigned> working = 0;
  Clock::time_point start = Clock::now();
  Clock::duration useful{};
  runtime.parallel(threads, [&](unsigned thread) {
    if (thread == 0) {
      Clock::time_point joined = Clock::now();
      job.work(0);
      // OpenMP's own barrier would not let this thread look for Ctrl-C.
      job.waitForNone(working);
      useful = Clock::now() - joined;
      return;
    }
    ++working;
    job.join(thread);
    --working;
  });
  return Clock::now() - start - useful;
}

void shareWork(unsigned threads, llvm::function_ref<void(unsigned thread)> work,
               llvm::function_ref<void()> idle) {
  // A forked child has none of the threads, so it starts a pool of its own.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] {
        pool = nullptr;
        busy = false;
      });
  if (threads == 1 || busy.exchange(true))
    return work(0);
  Job job(work, idle);
  // The pool stands by, asleep, while OpenMP's threads do the work.
  if (!pool)
    pool = new Pool;
  pool->resize(threads - 1);
  // With another count, OpenMP would end or start threads at each change.
  bool isLikeFramework = threads == threadLimit.load(std::memory_order_relaxed);
  static Clock::time_point shunnedUntil;
  const OpenMp *runtime = isLikeFramework && Clock::now() >= shunnedUntil
                              ? OpenMp::find()
                              : nullptr;
  if (runtime) {
    Clock::duration stall = runOnOpenMp(*runtime, threads, job);
    if (stall > kLongStall)
      shunnedUntil = Clock::now() + std::min<Clock::duration>(
                                        kShunFactor * stall, kLongestShun);
  } else {
    pool->run(job);
  }
  busy = false;
}

} // namespace anytile
