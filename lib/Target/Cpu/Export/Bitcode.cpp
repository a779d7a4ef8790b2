#include "Target/Cpu/Export/Bitcode.h"

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "kStandaloneBegin:\n"
    ".incbin \"" ANYTILE_STANDALONE_BITCODE "\"\n"
    "kStandaloneEnd:\n"
    ".popsection\n");

extern "C" [[gnu::visibility("hidden")]] const char kStandaloneBegin,
    kStandaloneEnd;

namespace anytile::cpu {

llvm::StringRef standaloneBitcode() {
  return {&kStandaloneBegin,
          reinterpret_cast<uintptr_t>(&kStandaloneEnd) -
              reinterpret_cast<uintptr_t>(&kStandaloneBegin)};
}

} // namespace anytile::cpu
