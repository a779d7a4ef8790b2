// The processor that code is made for, and LLVM's part in making and loading
// it.

#pragma once

#include "Runtime/Launch.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace anytile::cpu {

struct Machine {
  std::string name;
  std::string features;
  std::string triple;
  unsigned vectorBytes;
  unsigned vectorRegisters;
  bool hasAvx512;
  bool convertsHalves;
  /// Whether one instruction makes two bf16 products as fast as one of f32.
  bool multipliesPairs;
  /// The last-level cache, if stores can go around it; else 0.
  int64_t cacheBytes;

  /// This processor or, if `ANYTILE_CPU` names one, an older model that it can
  /// stand in for.
  static llvm::Expected<Machine> host();
  /// Any x86-64 or AArch64 processor, by LLVM's name for it.
  static llvm::Expected<Machine> named(llvm::StringRef model);

  /// Optimises a module, in place, and returns it as an object file.
  llvm::Expected<std::string> compile(llvm::Module &module) const;
};

/// The symbols that an object file defines: a `ProgramFunction`, and two i64,
/// the size of its arena and the number of its arguments.
constexpr const char *kProgramSymbol = "anytile_program",
                     *kSizesSymbol = "anytile_sizes";
/// The symbols that it may use, beside those of libdevice.
constexpr const char *kPrintSymbol = "anytile_print",
                     *kSortSymbol = "anytile_sort";

llvm::Expected<std::unique_ptr<Executable>> loadObject(llvm::StringRef object);

} // namespace anytile::cpu
