// Chooses the variant of a kernel that a launch runs.
//
// The arguments give `Assumptions`, which are the key of a table. An entry has
// the `Conditions` under which the variant for those assumptions is right. If a
// condition fails, that becomes part of the key, which leads to a plainer
// variant. A matmul with a pitch of 36 halves goes through two entries:
//
//   {4 divides the pitch}                         TMA, which refuses that pitch
//   {4 divides the pitch, refused: "a stride..."} loads of 8 bytes
//
// The plan compiles nothing. When an entry is missing, or has no variant yet,
// `choose` says so, and the caller fills it in and asks again. Sizes are in no
// key, so a new size costs no more than an old one.

#pragma once

#include "Launch/Divisors.h"
#include "Launch/Intervals.h"
#include "Launch/Lengths.h"

namespace anytile::launch {

struct Assumptions {
  Facts values, divisors;
  /// False if a float argument is too large for what was trimmed.
  bool boundedFloats = true;
  /// Why each variant that would have been better cannot take this launch.
  std::vector<std::string> refusals;

  bool operator<(const Assumptions &other) const {
    return std::tie(values, divisors, boundedFloats, refusals) <
           std::tie(other.values, other.divisors, other.boundedFloats,
                    other.refusals);
  }
  std::string toJson() const;
};

/// What a launch must satisfy beyond the assumed values and divisors.
struct Conditions {
  /// The arguments that must be below `kFloatBound` in size.
  std::vector<unsigned> boundedFloats;
  /// These describe no tensors, and run first.
  std::vector<IntervalProgram> checks;
  IntervalProgram host;

  /// As `IntervalProgram::run`, for all of `checks`.
  llvm::StringRef check(const Grid &grid, Arguments arguments) const;

  /// From `{"bounded_floats": [...], "checks": [...], "host": {...}}`.
  static llvm::Expected<Conditions> parse(llvm::StringRef json);
};

/// The blocks of a kernel in which each block loops over the programs of
/// `grid`.
Grid persistentGrid(const Grid &grid, uint64_t maxBlocks);

/// The blocks of a kernel in which each block runs `programsPerBlock`
/// neighbouring programs of `grid`.
Grid mergedGrid(const Grid &grid, const Grid &programsPerBlock);

struct Choice {
  Grid grid;
  Assumptions assumptions;
  /// False if the plan has not been given the conditions of these assumptions.
  bool isAccepted = false;
  /// If so, the choice is unfinished, and must be made again with the ends.
  bool needsEnds = false;
  /// The caller's number for the variant, once it has given one.
  std::optional<unsigned> variant;
  /// What the variant's tensor maps describe.
  Tensors tensors;
};

/// Not safe for two threads at once. A `Choice` shares nothing with its plan.
class LaunchPlan {
public:
  LaunchPlan(DivisorChooser divisors, LengthChooser lengths);

  /// From the `accesses` and `bounds` of `cuda::survey`. Up to `maxSets` sets
  /// of values for the bounds get variants of their own.
  static llvm::Expected<LaunchPlan> parse(llvm::StringRef json, size_t maxSets);

  /// Reads only the watched arguments. Those that tell where arrays end are
  /// slow to find, so they may be left off `arguments` until a choice needs
  /// them.
  Choice choose(const Grid &grid, Arguments arguments);

  /// Adds an entry, unless there is one.
  void setConditions(const Assumptions &assumptions, Conditions conditions);
  /// The conditions are given again, since compiling may have fallen back to a
  /// plainer variant than was planned.
  void setVariant(const Assumptions &assumptions, Conditions conditions,
                  unsigned variant);

  /// The arguments that a choice can depend on. New entries append to them.
  llvm::ArrayRef<unsigned> getWatched() const { return watched; }

private:
  struct Entry {
    Conditions conditions;
    std::optional<unsigned> variant;
  };

  void watch(llvm::ArrayRef<unsigned> numbers);
  void watch(const Conditions &conditions);

  DivisorChooser divisors;
  LengthChooser lengths;
  std::map<Assumptions, Entry> entries;
  std::vector<unsigned> watched;
};

} // namespace anytile::launch
