// libFuzzer's target: any text goes through the importer and one pipeline, and
// ends in a result or in an error that names a line.

#include "Driver/Driver.h"

#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

using namespace anytile;

template <typename T>
static void check(llvm::Expected<T> result) {
  static const llvm::Regex located(":[0-9]+:[0-9]+: error: ");
  if (result)
    return;
  std::string message = llvm::toString(result.takeError());
  if (!located.match(message) || StringRef(message).contains("which is a bug"))
    llvm::report_fatal_error("a bad error: " + Twine(message));
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Source source{StringRef(reinterpret_cast<const char *>(data), size), "input"};
  uint64_t choice = llvm::xxh3_64bits(source.text);
  auto take = [&](unsigned count) {
    return std::exchange(choice, choice / count) % count;
  };
  auto policy = std::array{legalize::Policy::Auto, legalize::Policy::Pad,
                           legalize::Policy::Split}[take(3)];
  cuda::Settings forCuda{policy, true, static_cast<cuda::Tma>(take(3)),
                         static_cast<cuda::Merging>(take(3))};
  switch (take(8)) {
  case 0:
  case 1:
    check(compileForCpu(source, {.isChecked = take(3) == 0}));
    break;
  case 2:
    check(rewriteForCuda(source, forCuda));
    break;
  case 3:
    check(surveyForCuda(source, forCuda));
    break;
  case 4:
    check(exportToLinalg(source));
    break;
  case 5:
    if (take(4) == 0)
      check(compileForXe(source, {policy}));
    else
      check(emulate(source, {policy}));
    break;
  case 6:
    check(interpret(source, policy));
    break;
  default:
    check(explain(source,
                  take(2) ? ExplainedTarget(forCuda) : ExplainedTarget()));
  }
  return 0;
}
