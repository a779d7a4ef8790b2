// How a block of threads runs a staged kernel: a plain value, chosen from the
// kernel's tiles and the device.

#pragma once

#include "Device/Device.h"
#include "Dialect/Triton/Triton.h"

namespace anytile::hopper {

/// What the choice depends on. Registers are those of one thread of a warpgroup
/// that has 64 rows.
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
  bool canRotate = false;
  /// Whether some loop recomputes scores and takes gradients from them, as the
  /// backward pass of attention does.
  bool hasGradientLoop = false;
  /// Whether some product is in no loop of those three kinds.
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

  static Workload of(tt::FuncOp kernel);
};

/// Every member is a number, so that all can be named and overridden alike.
struct Schedule {
  /// Consumer warpgroups, which divide the rows.
  int64_t warpgroups = 1;
  /// Blocks that fit on one multiprocessor.
  int64_t blocks = 1;
  /// In each ring that a loop fills.
  int64_t slots = 2;
  /// Whether a loop of two products is rotated.
  int64_t rotate = 0;
  /// In such a loop: whether the warpgroups start their products in turn, so
  /// that one's softmax runs under another's products;
  int64_t takeTurns = 0;
  /// whether the second product's operands are made in the round that they
  /// belong to, and not in the next;
  int64_t prepareEarly = 0;
  /// and whether the wait for the second product is kept below the softmax.
  int64_t waitLate = 0;
  int64_t persist = 0;
  int64_t longestFirst = 0;

  /// Whether all of the producer's warps copy rows.
  int64_t gathers = 0;
  /// The registers of a thread: at the launch, and then in each role.
  int64_t launchRegisters = 0;
  int64_t producerRegisters = 0;
  int64_t consumerRegisters = 0;
  int64_t sharedBytes = 0;

  int64_t threads() const { return 128 * (warpgroups + 1); }

  /// In words, for `explain`.
  std::string describe() const;

  /// The error says what does not fit.
  static llvm::Expected<Schedule> choose(const Workload &work,
                                         const Device &device,
                                         ArrayRef<std::string> overrides = {});

  /// A schedule is kept as an attribute of its kernel.
  static std::optional<Schedule> of(Operation *kernel);
  void attachTo(Operation *kernel) const;
};

/// In a launch of fewer programs, Triton's back end may be as fast.
int64_t leastProgramsToGain(const Workload &work, const Device &device);

constexpr StringLiteral kSchedule = "sm90.schedule";

} // namespace anytile::hopper
