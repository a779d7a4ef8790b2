// Runs small neighbouring programs as one.
//
// Suppose that each program of a causal attention has 16 queries. Programs 4 to
// 7 make a *group*, and are its *members*. They multiply different rows by the
// same keys, so one block can stack their rows and load each tile of keys once.
// Their loops have 5, 6, 7 and 8 rounds:
//
//   member 0   = = = = = |
//   member 1   = = = = = | -          =  a common round, run once on 64 rows
//   member 2   = = = = = | - -        -  a round that one member runs in turn
//   member 3   = = = = = | - - -
//
// No member's results come from a round that it would not have run, or from an
// element that it would not have loaded. The kernel becomes:
//
//   for each member: its scalars, up to the bounds of its loops    Group.h
//   if enough of them share enough rounds:                         Sharing.h
//     the kernel, with their rows stacked                          Stack.h
//   the kernel as it was, for each program that was left out
//
// Running the members in step is one of the orders in which a GPU may run them.
// So the results are the same unless a program waits for another, and a kernel
// that could do that is not merged.
//
// The Hopper generator needs every dot to have the same rows, so for it nothing
// is left out. The stacked kernel runs once for each set of members that agree,
// even a set of one.

#pragma once

#include "Device/Device.h"
#include "Dialect/Triton/Triton.h"

#include "llvm/Support/JSON.h"

namespace anytile::merge {

struct Merged {
  /// The members of a group. It is 1 if the kernel is as it was.
  int64_t programs = 1;
  /// The axis of the grid along which they are neighbours.
  unsigned axis = 0;
  /// If so, a launch has one block for each group, and passes the true grid as
  /// three last arguments. If not, every program keeps its block, and the first
  /// of those that merge does their work. Then programs that turn out to share
  /// nothing still run side by side.
  bool shrinksGrid = false;
  /// What the host must check before a launch: that it is likely to gain, and
  /// that it is right. See `conditionsOfGain` and `conditionsOf`.
  llvm::json::Object gain, host;

  /// For `explain`: what was done, or why not. A kernel with nothing to merge
  /// has no location.
  LocationAttr location;
  std::string note;
};

struct Options {
  /// If not, it merges only where that is known to gain.
  bool isForced = false;
  /// If so, programs of 64 rows merge too, in pairs. The kernel's arguments and
  /// grid stay as they were, and it gets `kGroup`.
  bool forGenerator = false;
};

/// On a kernel that is merged for the generator: how many programs a group has
/// along each axis. Only the first program of each group is to be run.
constexpr StringLiteral kGroup = "tile.group";
std::array<int64_t, 3> groupOf(tt::FuncOp kernel);

/// On a kernel whose dots had fewer rows than `wgmma` has.
constexpr StringLiteral kHadFewRows = "tile.had_few_rows";

/// On a loop of the few rounds that a member runs in turn, if the kernel is
/// merged for the generator.
constexpr StringLiteral kFewRounds = "tile.few_rounds";

/// Whether there is a loop, and a dot of at most half the rows of `wgmma`.
bool hasSmallDots(ModuleOp module);

Merged mergePrograms(tt::FuncOp kernel, const Device &device, Options options);

struct Padded {
  /// Those that the tallest dot had, or 0 if the kernel is as it was.
  int64_t rows = 0;
  /// What the host must check, if the kernel is to be faster than Triton's.
  llvm::json::Object host;
};

/// Gives small dots the rows of `wgmma`, as if each program were the only
/// member of its group.
Padded padRows(tt::FuncOp kernel, const Device &device);

} // namespace anytile::merge
