// What it means to launch a kernel on the host.

#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace anytile {

using Grid = std::array<int32_t, 3>;

/// Memory that a kernel was given.
struct Extent {
  uint64_t begin;
  uint64_t end;

  bool holds(uint64_t address, uint64_t bytes) const {
    return begin <= address && address < end && end - address >= bytes;
  }
  bool operator==(const Extent &) const = default;
};

/// The extent of a pointer argument that was given as a bare address.
constexpr Extent kEverywhere = {0, UINT64_MAX};

/// Where the elements of an array lie. The f32 view `x[:, :6]` of a 3x10 array
/// has runs of 24 bytes, and one axis: 3 runs, 40 bytes apart.
struct ArrayLayout {
  struct Axis {
    uint64_t extent, stride;
  };
  Extent span;
  uint64_t runBytes;
  /// The outermost first. There are none if the array has no gaps.
  std::vector<Axis> axes;
};

/// The addresses that one run of one access met.
struct Touch {
  std::string location;
  /// "load", "store" or "atomic".
  const char *op;
  Grid program;
  std::vector<uint64_t> addresses;
};

struct Launch {
  Grid grid;
  /// The bits of each argument, zero-extended.
  llvm::ArrayRef<uint64_t> arguments;
  /// Where accesses may fall. Compiled code does not check.
  llvm::ArrayRef<Extent> memory;
  /// If not null, the reference interpreter lists every access here.
  std::vector<Touch> *trace = nullptr;
  /// If not null, the Xe emulator adds up its messages and bytes here.
  std::map<std::string, uint64_t> *counts = nullptr;
  /// Called often, on the launching thread alone. Once it is true, the launch
  /// ends.
  std::function<bool()> isInterrupted = [] { return false; };
  /// For a strict kernel: the array of each pointer argument.
  llvm::ArrayRef<ArrayLayout> arrays;
  /// If not null, finds the live array that holds an address, or else gives an
  /// empty extent. It is called on the launching thread alone.
  std::function<Extent(uint64_t)> findMemory;
};

inline constexpr const char *kInterrupted = "error: the launch was interrupted";

class Executable {
public:
  virtual ~Executable() = default;
  virtual size_t argumentCount() const = 0;
  /// Returns an error message, which is empty on success.
  virtual std::string run(const Launch &launch) const = 0;
};

/// Does the parts `first <= i < end` of some work of a program. They may be
/// done in any order, and on any thread.
using PartsFunction = void (*)(char *arena, int64_t first, int64_t end);

/// What compiled code shares with the thread that runs it.
struct ProgramState {
  Grid id;
  /// The code takes from this as it works, and calls `poll` when none is left.
  int32_t budget;
  /// Fills the budget again. Returns a message if the program is to stop.
  const char *(*poll)(ProgramState *);
  /// Has every part done, with the help of any idle threads.
  void (*share)(ProgramState *, PartsFunction, char *arena, int64_t parts);
  /// Whether the arena is as an earlier program of this launch left it.
  bool isArenaKept = false;
};

/// One program of compiled code. Returns null, or a message. With a message,
/// its arena starts with the rank of the tile at fault, then the element, all
/// as i64.
using ProgramFunction = const char *(*)(const uint64_t *arguments, char *arena,
                                        ProgramState *state,
                                        const int32_t *grid);

/// A kernel that has been compiled and loaded.
struct NativeKernel {
  ProgramFunction function;
  /// The scratch memory that each thread needs.
  size_t arenaBytes;
  /// Whether it may call `ProgramState::share`.
  bool sharesWork;
};

/// Runs every program of the grid.
std::string runGrid(const NativeKernel &kernel, const Launch &launch);

/// Adds some words to the first line of an error, ahead of its notes.
std::string withDetail(std::string message, const std::string &detail);

/// The words that follow an error to say which program met it.
std::string describeProgram(const Grid &program);

/// The words that name an element of a tile; none for a scalar.
std::string describeElement(llvm::ArrayRef<int64_t> coordinates);

/// Sorts each of `rows` rows of `length` signed integers, each `bytes` wide.
void sortRows(void *data, int64_t rows, int64_t length, int64_t bytes);

} // namespace anytile
