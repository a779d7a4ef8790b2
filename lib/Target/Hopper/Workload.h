// What a staged kernel asks of a multiprocessor. Its schedule, and whether it
// is known to gain, depend on nothing else.

#pragma once

#include "Dialect/Triton/Triton.h"

namespace anytile::hopper {

/// Registers are those of one thread of a warpgroup that has 64 rows.
struct Workload {
  int64_t rows = 0;
  /// The most registers that the products of one loop need, and what rotating
  /// that loop would add.
  int64_t operandRegisters = 0;
  int64_t rotationRegisters = 0;
  /// Those of the widest product. ptxas wants them before `setmaxnreg`.
  int64_t widestProduct = 0;
  /// Whether every loop with a product only accumulates, as a matmul's does.
  bool onlyAccumulates = false;
  /// Whether every one scales a product of fp8 by blocks, and adds that up.
  bool onlyScalesBlocks = false;
  bool canRotate = false;
  /// Whether some loop recomputes scores and takes gradients from them, as the
  /// backward pass of attention does.
  bool hasGradientLoop = false;
  /// Whether some product is in no loop of those four kinds.
  bool hasOtherProducts = false;
  bool hasLongLoop = false;
  /// Whether Triton would have to load its descriptors through pointers.
  bool hadOddDescriptors = false;
  /// Whether Triton could not use `wgmma` for the dots as they were written.
  bool hadFewRows = false;
  /// Whether some programs have longer loops than others.
  bool isUneven = false;
  /// Whether memory decides how long loops are, or only whether they run, and
  /// whether their lengths go with one axis of the grid.
  bool hasLoadedLengths = false;
  bool maySkipLoops = false;
  bool grows = false;
  /// Whether the producer has guards to test, which take registers.
  bool hasGuards = false;
  /// Whether some product has operands of 8 bits.
  bool multipliesBytes = false;
  bool gathers = false;
  /// One slot of each ring that a loop fills, and of each other ring.
  int64_t streamedBytes = 0;
  int64_t fixedBytes = 0;

  bool isMatmul() const { return onlyAccumulates || onlyScalesBlocks; }
  /// Whether it is a matmul with a tile of 128x128 or less.
  bool hasSmallTile() const;

  static Workload of(tt::FuncOp kernel);
};

} // namespace anytile::hopper
