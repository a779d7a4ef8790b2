#include "Runtime/Cores.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Threading.h"

#include <array>
#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <string>
#include <vector>

namespace anytile {

/// The paths of the loaded OpenMP runtimes. A wheel may bring its own, under a
/// name such as `libgomp-a34b3233.so.1`.
static std::vector<std::string> openMpLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *found) {
        llvm::StringRef name = llvm::sys::path::filename(library->dlpi_name);
        if (name.starts_with("libgomp") || name.starts_with("libomp") ||
            name.starts_with("libiomp"))
          static_cast<std::vector<std::string> *>(found)->emplace_back(
              library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

/// The sets of cores to which one OpenMP runtime pins its threads.
static std::vector<cpu_set_t> placesOf(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!library)
    return {};
  llvm::scope_exit close([&] { dlclose(library); });
  auto *countPlaces =
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  auto *sizeOfPlace =
      reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  auto *listPlace = reinterpret_cast<void (*)(int, int *)>(
      dlsym(library, "omp_get_place_proc_ids"));
  if (!countPlaces || !sizeOfPlace || !listPlace)
    return {};
  std::vector<cpu_set_t> places(countPlaces());
  for (auto [number, place] : llvm::enumerate(places)) {
    std::vector<int> cores(sizeOfPlace(static_cast<int>(number)));
    listPlace(static_cast<int>(number), cores.data());
    for (int core : cores)
      CPU_SET(core, &place);
  }
  return places;
}

std::optional<cpu_set_t> coresBeforePinning() {
  // A question would start an idle OpenMP runtime, so none is asked in vain.
  constexpr std::array kPinningVariables = {
      "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  cpu_set_t own;
  if (llvm::none_of(kPinningVariables, std::getenv) ||
      sched_getaffinity(0, sizeof(own), &own) != 0)
    return std::nullopt;
  for (const std::string &path : openMpLibraries()) {
    cpu_set_t all{};
    bool isPinned = false;
    for (const cpu_set_t &place : placesOf(path)) {
      CPU_OR(&all, &all, &place);
      isPinned |= CPU_EQUAL(&place, &own);
    }
    if (isPinned)
      return all;
  }
  return std::nullopt;
}

unsigned countCores() {
  if (std::optional<cpu_set_t> cores = coresBeforePinning())
    return CPU_COUNT(&*cores);
  return llvm::hardware_concurrency().compute_thread_count();
}

} // namespace anytile
