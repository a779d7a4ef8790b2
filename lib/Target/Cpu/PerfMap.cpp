#include "Target/Cpu/PerfMap.h"

#include "Target/Cpu/Machine.h"

#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FormatVariadic.h"

#include <fcntl.h>
#include <unistd.h>

namespace anytile::cpu {

using namespace llvm;

/// The line covers the program's whole section, and so the functions that have
/// been outlined from it. The object's source file is named for the kernel.
static Expected<std::string> describe(StringRef bytes, uint64_t address) {
  auto file = object::ObjectFile::createObjectFile(MemoryBufferRef(bytes, ""));
  if (!file)
    return file.takeError();
  StringRef kernel = kProgramSymbol;
  uint64_t size = 0;
  for (object::SymbolRef symbol : (*file)->symbols()) {
    std::optional<StringRef> name = expectedToOptional(symbol.getName());
    auto section = expectedToOptional(symbol.getSection());
    if (name &&
        expectedToOptional(symbol.getType()) == object::SymbolRef::ST_File)
      kernel = *name;
    if (name != kProgramSymbol || !section)
      continue;
    address -= expectedToOptional(symbol.getValue()).value_or(0);
    size = (*section)->getSize();
  }
  return formatv("{0:x-} {1:x-} {2}\n", address, size, kernel).str();
}

void addToPerfMap(StringRef object, uint64_t address) {
  StringRef setting = std::getenv("ANYTILE_PERF_MAP");
  if (setting.empty() || setting == "0")
    return;
  // A kernel runs just as well without its name, so errors are dropped.
  std::optional<std::string> line =
      expectedToOptional(describe(object, address));
  std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  int file = open(path.c_str(),
                  O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  if (line)
    std::ignore = write(file, line->data(), line->size());
  close(file);
}

} // namespace anytile::cpu
