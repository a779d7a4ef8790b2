#include "Runtime/ThreadPool.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <thread>

namespace anytile {
namespace {

constexpr unsigned kMaxThreads = 1024;
/// Waking a sleeping thread costs tens of microseconds, so a worker stays awake
/// for long enough to catch the next launch of a Python loop.
constexpr std::chrono::microseconds kStayAwake(200);

class Pool {
public:
  Pool() {
    // If the system refuses a thread, the others do its share.
    for (unsigned worker = 1; worker < threadCount(); ++worker) {
      pthread_t thread{};
      auto start = [](void *pool) -> void * {
        static_cast<Pool *>(pool)->serve();
      };
      if (pthread_create(&thread, nullptr, start, this) == 0)
        pthread_detach(thread);
    }
  }

  void run(llvm::function_ref<void()> work, llvm::function_ref<void()> idle) {
    if (busy.exchange(true)) {
      work();
      return;
    }
    job = &work;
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
  [[noreturn]] void serve() {
    for (uint64_t seen = 0;;) {
      auto deadline = std::chrono::steady_clock::now() + kStayAwake;
      while (generation == seen && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      if (generation == seen) {
        std::unique_lock lock(mutex);
        ++sleepers;
        wake.wait(lock, [&] { return generation != seen; });
        --sleepers;
      }
      seen = generation;
      // Announced before the job is read, so that `run` cannot return under it.
      ++working;
      if (auto *work = job.load())
        (*work)();
      --working;
    }
  }

  std::atomic<llvm::function_ref<void()> *> job = nullptr;
  std::atomic<uint64_t> generation = 0;
  std::atomic<unsigned> working = 0, sleepers = 0;
  std::atomic<bool> busy = false;
  std::mutex mutex;
  std::condition_variable wake;
};

/// Never destroyed, since its threads outlive `main`.
std::atomic<Pool *> pool = nullptr;
std::atomic<bool> starting = false;

} // namespace

unsigned threadCount() {
  static const unsigned count = [] {
    for (const char *name : {"ANYTILE_NUM_THREADS", "OMP_NUM_THREADS"}) {
      unsigned wanted = 0;
      if (!llvm::StringRef(std::getenv(name))
               .split(',')
               .first.getAsInteger(10, wanted) &&
          wanted > 0)
        return std::min(wanted, kMaxThreads);
    }
    return llvm::hardware_concurrency().compute_thread_count();
  }();
  return count;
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
