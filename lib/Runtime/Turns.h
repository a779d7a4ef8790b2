// Runs programs that may wait for each other, on fewer threads than programs.
//
// Each program runs on a stack of its own. One that goes round a waiting loop
// gives up its thread, which then resumes another or starts the next:
//
//   program 0   arrives, waits . . . . . . . . . . . . . . . passes, ends
//   program 1                  arrives, waits . . . . . . . . . . . . . .
//   passes program 2                                 arrives, ends
//
// Programs start in the order of their ids, and stay on one thread.

#pragma once

#include "Runtime/Launch.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace anytile {

/// What a running program may ask of its scheduler.
class Turn {
public:
  virtual ~Turn() = default;

  /// For each round of a waiting loop. False if the program is to stop.
  virtual bool wait() = 0;
  /// False if the program is to stop.
  virtual bool mayGoOn() = 0;
  /// Calls `errand` on the thread's own stack, which Python's code needs.
  virtual void onThreadStack(llvm::function_ref<void()> errand) = 0;

  Grid id{};
  char *arena = nullptr;
};

enum class Threads : uint8_t { One, All };

/// Runs every program of the grid, each with `arenaBytes` of scratch memory.
/// Returns the first error that `program` does.
std::string runInTurns(const Launch &launch, Threads threads, size_t arenaBytes,
                       llvm::function_ref<std::string(Turn &)> program);

/// The state of compiled code that takes turns.
struct TurnState : ProgramState {
  explicit TurnState(Turn &turn);

  /// Returns an error message, which is empty on success.
  std::string run(ProgramFunction function, const Launch &launch);

  Turn &turn;
};

/// What compiled code calls in each round of a waiting loop. Returns a message
/// if the program is to stop.
const char *waitForOthers(ProgramState *state);

} // namespace anytile
