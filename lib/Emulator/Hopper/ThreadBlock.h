// One block of threads as it runs.

#pragma once

#include "Emulator/Hopper/Program.h"
#include "Emulator/Hopper/Races.h"
#include "Emulator/Hopper/TensorMap.h"
#include "Runtime/Launch.h"

#include <deque>
#include <random>

namespace anytile::emulator::hopper {

/// A bit for each lane.
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

inline auto lanesIn(LaneMask mask) {
  return llvm::make_filter_range(llvm::seq(kLanes), [mask](unsigned lane) {
    return ((mask >> lane) & 1) != 0;
  });
}

/// Where dynamic shared memory starts. The driver keeps what lies below.
constexpr uint64_t kSharedBase = 1024;

/// What the blocks of a launch share.
struct LaunchState {
  LaunchState(const Launch &launch, uint64_t seed)
      : launch(launch), random(seed) {}

  const Launch &launch;
  std::mt19937_64 random;
  /// By the address that the kernel is given.
  std::map<uint64_t, TensorMap> maps;
  /// By address, divided by the bytes of a history.
  DenseMap<uint64_t, History> globalHistories;
};

struct Register {
  Lanes lanes{};
  /// The product whose result this is, until a wait gives it back. Else 0.
  uint32_t product = 0;
};

struct Warp {
  enum class State : uint8_t {
    Ready,
    /// It will try its next step again once something has changed.
    Polling,
    AtBarrier,
    Exited,
  };

  unsigned number = 0;
  State state = State::Ready;
  /// Its chance of the next turn.
  unsigned weight = 1;
  size_t next = 0;
  LaneMask active = kAllLanes;
  SmallVector<LaneMask> savedMasks;
  std::vector<Register> slots;
  /// How many registers `setmaxnreg` has left each of its threads.
  unsigned registers = 0;

  /// The time of its threads.
  uint32_t now = 1;
  Knowledge knowledge;

  /// Each `wgmma` so far. They are numbered from 1.
  std::vector<Operation *> products;
  /// The last product of each group that no wait has covered.
  std::deque<uint32_t> committed;
  /// How many instructions it has run that its whole warpgroup must run.
  size_t groupInstructions = 0;

  unsigned thread(unsigned lane) const { return number * kLanes + lane; }
  Lanes &operand(const Step &step, size_t index) {
    return slots[step.operands[index]].lanes;
  }
  /// Starts a new value.
  Lanes &result(const Step &step, size_t index = 0) {
    Register &slot = slots[step.results[index]];
    slot.product = 0;
    return slot.lanes;
  }
};

struct NamedBarrier {
  unsigned expected = 0;
  unsigned arrived = 0;
  SmallVector<Warp *> waiting;
  Knowledge knowledge;
};

struct Mbarrier {
  MemoryAccess initialization;
  /// Whether a fence has shown it to the asynchronous proxy.
  bool isFenced = false;
  /// The actor of its copies.
  unsigned actor = 0;
  unsigned arrivals = 0;
  /// How many phases are complete.
  uint32_t phase = 0;
  /// What the arrivals so far have known, and what those of complete phases
  /// have.
  Knowledge gathered, published;
  MemoryAccess lastCopy;

  /// The phase that is not complete.
  struct Progress {
    unsigned arrived = 0;
    uint64_t expectedBytes = 0, startedBytes = 0, landedBytes = 0;
    Operation *lastExpect = nullptr;
  } current;
};

/// A copy of a box that has started, and has not landed.
struct Copy {
  /// Up to 16 bytes of the tensor, and zeros for the rest of the 16.
  struct Chunk {
    char *to;
    const char *from;
    unsigned bytes;
  };

  Mbarrier *barrier;
  std::vector<Chunk> chunks;
};

class ThreadBlock {
public:
  ThreadBlock(const Program &program, LaunchState &state, Grid position,
              uint32_t number);

  /// Returns an error message, which is empty on success.
  std::string run();

private:
  // ThreadBlock.cpp
  void fail(Operation *op, const Twine &message);
  /// Gives a turn to a warp or a copy. False if none can take one.
  bool takeTurn();
  void wakeWarps();
  void reportDeadlock();
  void checkEnd();

  // Steps.cpp
  /// Returns whether the warp's turn goes on.
  bool runStep(Warp &warp, const Step &step);
  void move(Warp &warp, const Step &step);
  void narrow(Warp &warp, const Step &step, LaneMask kept);
  void runCounter(Warp &warp, const Step &step);
  bool runInstruction(Warp &warp, const Step &step);
  /// The value of an operand that must be the same in every lane.
  uint64_t uniform(Warp &warp, const Step &step, size_t operand);
  /// Checks that the other warps of the group run the same at this point.
  void joinWarpgroup(Warp &warp, Operation *op, uint64_t digest = 0);

  // Barriers.cpp
  Observer observer(const Warp &warp, unsigned lane) const {
    return {number, warp.thread(lane), warp.knowledge};
  }
  void arriveAtBarrier(Warp &warp, const Step &step, bool waits);
  void initializeMbarrier(Warp &warp, const Step &step, unsigned lane);
  /// Null after an error.
  Mbarrier *findMbarrier(Warp &warp, const Step &step, size_t operand,
                         unsigned lane);
  void arriveAtMbarrier(Warp &warp, const Step &step, LaneMask lanes,
                        uint64_t bytes);
  void waitAtMbarrier(Warp &warp, const Step &step, LaneMask lanes);
  /// Completes the current phase, if nothing is missing from it.
  void updatePhase(Mbarrier &barrier);
  void reportByteCount(const Mbarrier &barrier);
  void fence(Warp &warp, LaneMask lanes, bool coversAllMemory);
  void setRegisters(Warp &warp, sm90::InstructionOp op);

  // Memory.cpp
  /// These check and record an access, and give its bytes. Null after an error.
  /// A store passes what it is about to store.
  char *reachShared(const MemoryAccess &access, const Observer &observer,
                    uint64_t address, unsigned bytes,
                    const char *stored = nullptr);
  char *reachGlobal(const MemoryAccess &access, const Observer &observer,
                    uint64_t address, unsigned bytes,
                    const char *stored = nullptr);
  char *record(History &history, const MemoryAccess &access,
               const Observer &observer, uint64_t address, char *place,
               unsigned bytes, const char *stored);
  void loadOrStore(Warp &warp, const Step &step, LaneMask lanes);
  /// A chunk is checked when it starts, and lands only when its thread arrives
  /// after it. Until then its place holds junk.
  void startChunk(Warp &warp, const Step &step, unsigned lane);
  void landChunks(Warp &warp, unsigned lane);
  const TensorMap *findMap(Operation *op, uint64_t address);
  void startCopy(Warp &warp, const Step &step, unsigned lane);
  void land(const Copy &copy);

  // Wgmma.cpp
  unsigned productActor(const Warp &warp) const {
    return program.threads + warp.number;
  }
  struct Matrix;
  /// Reads `extent` rows of A or columns of B, for one step of K.
  void readMatrix(Warp &warp, sm90::WgmmaOp op, uint64_t descriptor,
                  bool isTransposed, unsigned extent, Matrix &matrix);
  void runWgmma(Warp &warp, const Step &step);
  void waitForProducts(Warp &warp, const Step &step, unsigned pending);
  /// Fails if an operand from `first` on is the result of a product in flight.
  void checkNotInFlight(Warp &warp, const Step &step, size_t first = 0);

  const Program &program;
  LaunchState &state;
  Grid position;
  uint32_t number;
  /// Each byte of fresh memory, and of poison.
  uint8_t junk;

  std::vector<Warp> warps;
  /// For each warpgroup, what all its warps must run, with a digest of the
  /// operands that they must agree on.
  std::vector<std::vector<std::pair<Operation *, uint64_t>>> groupInstructions;
  /// Given up by `setmaxnreg`, for one thread of a warp.
  unsigned spareRegisters = 0;
  std::vector<Register> staged;

  std::vector<char> sharedMemory;
  std::vector<History> sharedHistories;
  std::array<NamedBarrier, 16> namedBarriers;
  std::map<uint64_t, Mbarrier> mbarriers;
  std::vector<Copy> copies;
  /// By thread.
  DenseMap<unsigned, std::vector<Copy::Chunk>> startedChunks;
  /// The chance that a copy lands next.
  unsigned copyWeight;
  std::string error;
};

/// Orders the accesses of a warp's threads so far before all that it does next.
void synchronize(Warp &warp);

} // namespace anytile::emulator::hopper
