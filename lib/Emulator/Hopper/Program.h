// Thread code as a flat list of steps, so that a warp can stop at any of them.
//
// Control flow works on the mask of active lanes. `scf.if` becomes
//
//   Enter; Narrow(condition) -> a; ...; a: Otherwise -> b; ...; b: Leave
//
// where each jump is taken if no lane is left. Only moves and instructions heed
// the mask. Arithmetic runs in all lanes, since a region's values leave it only
// by a move.

#pragma once

#include "Dialect/Sm90/Sm90.h"
#include "Emulator/Hopper/Arithmetic.h"

namespace anytile::emulator::hopper {

constexpr unsigned kWarpsInGroup = 4;

enum class StepKind : uint8_t {
  /// Gives `constant`.
  Constant,
  /// Gives junk.
  Poison,
  /// Applies `function`.
  Compute,
  /// Copies all operands to the results at once.
  Move,
  /// Saves the mask.
  Enter,
  /// Keeps the lanes whose operand is true.
  Narrow,
  /// Keeps the lanes whose counter, the first operand, is below the second.
  TestCounter,
  /// Adds its operand to the counter, which is its result.
  AdvanceCounter,
  /// Changes to the other lanes of the saved mask.
  Otherwise,
  /// Jumps back.
  Repeat,
  /// Restores the mask.
  Leave,
  Instruction,
  Wgmma,
};

struct Step {
  StepKind kind;
  Operation *op;
  /// Slots. The predicate of an instruction is its last operand.
  SmallVector<uint32_t, 3> operands;
  SmallVector<uint32_t, 1> results;
  /// The step that it may jump to.
  size_t target = 0;
  uint64_t constant = 0;
  WarpFunction function;
};

struct Program {
  struct Parameter {
    uint32_t slot;
    unsigned bits;
    bool isTensorMap;
  };

  Operation *kernel = nullptr;
  unsigned threads = 0;
  uint64_t sharedBytes = 0;
  /// Of each thread at launch, or 0 if the kernel does not say.
  unsigned registers = 0;
  size_t slotCount = 0;
  SmallVector<Parameter> parameters;
  std::vector<Step> steps;

  /// Gives nothing after reporting an error.
  static std::optional<Program> compile(ModuleOp module);
};

} // namespace anytile::emulator::hopper
