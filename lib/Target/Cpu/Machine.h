// The processor that code is made for, and LLVM's part in making and loading
// it.

#pragma once

#include "Device/Device.h"
#include "Runtime/Launch.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace anytile::cpu {

/// A CPU's description, and the means to compile for it.
struct Machine : Device {
  /// See `Device::host`.
  static llvm::Expected<Machine> host();

  /// Takes LLVM's name for a feature, such as `avx512vnni`.
  bool has(llvm::StringRef feature) const;

  /// Optimises a module, in place, and returns it as an object file.
  llvm::Expected<std::string> compile(llvm::Module &module) const;
};

/// What runs the grid: `runGrid`, `runInTurns` or `checking::runStrictly`.
enum class Runner : uint8_t { Plain, InTurns, Strict };

/// The symbols that an object file defines: a `ProgramFunction`, and four i64:
/// the size of its arena, the number of its arguments, whether it shares work,
/// and its `Runner`.
constexpr const char *kProgramSymbol = "anytile_program",
                     *kSizesSymbol = "anytile_sizes";
/// The symbols that it may use, beside those of libdevice and of checked mode.
constexpr const char *kPrintSymbol = "anytile_print",
                     *kSortSymbol = "anytile_sort",
                     *kWaitSymbol = "anytile_wait";

llvm::Expected<std::unique_ptr<Executable>> loadObject(llvm::StringRef object);

} // namespace anytile::cpu
