// How a block of threads runs a staged kernel: a plain value, chosen from the
// kernel's tiles and the device.

#pragma once

#include "Device/Device.h"
#include "Target/Hopper/Workload.h"

namespace anytile::hopper {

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

constexpr StringLiteral kSchedule = "sm90.schedule";

} // namespace anytile::hopper
