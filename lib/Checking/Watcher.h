// Checks each access of one strict launch, as the kernel reports it.

#pragma once

#include "Checking/Races.h"
#include "Checking/Unwritten.h"
#include "Runtime/Turns.h"

#include "llvm/ADT/Twine.h"

namespace anytile::checking {

struct WatchedProgram : TurnState {
  explicit WatchedProgram(Turn &turn) : TurnState(turn), history{turn.id} {}

  History history;
};

class Watcher {
public:
  explicit Watcher(const Launch &launch) : launch(launch) {}

  /// The kernel calls these in order. It makes the access after `permit`, if
  /// that is true, and before `finish`.
  void begin(WatchedProgram &program, const Site &site);
  /// The elements from `address` on whose bits are set in `lanes`.
  void touch(uint64_t address, uint64_t lanes);
  bool permit();
  /// For a load that met unwritten memory, a blame that stands for it; else 0.
  uint32_t finish();

  /// Whether the last load found this element unwritten.
  bool isUnwritten(uint64_t address);
  /// The kernel is about to use a value with this blame, and then stops.
  void accuse(uint32_t blame);

  /// Takes the error that a program ended with, which may be empty, and gives
  /// the one to report.
  std::string explain(const std::string &error) const;

private:
  /// What holds for a site throughout the launch.
  struct Facts {
    bool mayRace = false, mayMeetGaps = false, mayLeaveArguments = false;
    uint32_t blame = 0;
    /// Where its last access was.
    Stretch stretch;
  };

  Facts findFacts() const;
  void check(Extent range);
  void checkPlace(Extent range);
  Extent findLive(uint64_t address);
  void checkWritten(Extent range);
  void report(const Race &race);
  /// Such as "element 6 of out".
  std::string describeAddress(uint64_t address) const;
  std::string describeFault(const llvm::Twine &problem) const;
  void fail(const llvm::Twine &problem);

  const Launch &launch;
  RaceDetector races;
  llvm::DenseMap<const Site *, Facts> factsOfSites;
  /// The arrays that are no arguments, by the addresses of their ends.
  std::map<uint64_t, Extent> liveArrays;
  /// For each blame, from 1: the error to report if it is used.
  std::vector<std::string> unwrittenLoads;
  std::string fault;
  bool faultIsUsed = false;

  // The access that is being made.
  WatchedProgram *program = nullptr;
  const Site *site = nullptr;
  Facts *facts = nullptr;
  Extent pending{};
  bool isOpen = false;
  uint64_t firstUnwritten = 0;
};

} // namespace anytile::checking
