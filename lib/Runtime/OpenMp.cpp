#include "Runtime/OpenMp.h"

#include <atomic>
#include <dlfcn.h>
#include <pthread.h>

namespace anytile {

static std::atomic<bool> isForked = false, hasStartedTeam = false;

/// This must be known even if the fork comes before the first launch.
[[maybe_unused]] static const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { isForked = true; });

template <typename Function>
static void lookUp(Function *&function, const char *name) {
  function = reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

OpenMp::OpenMp() {
  lookUp(startTeam, "GOMP_parallel");
  lookUp(threadNumber, "omp_get_thread_num");
  lookUp(pause, "omp_pause_resource_all");
  // A child would wait for ever for the threads that we had started, in its
  // first parallel op. So they end before a fork.
  auto endThreads = [] {
    constexpr int kSoftPause = 1;
    if (const OpenMp *runtime = hasStartedTeam ? find() : nullptr)
      runtime->pause(kSoftPause);
  };
  pthread_atfork(endThreads, nullptr, nullptr);
}

const OpenMp *OpenMp::find() {
  if (isForked)
    return nullptr;
  static const OpenMp runtime;
  return runtime.startTeam && runtime.threadNumber && runtime.pause ? &runtime
                                                                    : nullptr;
}

void OpenMp::parallel(unsigned threads,
                      llvm::function_ref<void(unsigned thread)> work) const {
  hasStartedTeam = true;
  auto numbered = [&] { work(threadNumber()); };
  auto call = [](void *function) {
    (*static_cast<decltype(numbered) *>(function))();
  };
  startTeam(call, &numbered, threads, /*flags=*/0);
}

} // namespace anytile
