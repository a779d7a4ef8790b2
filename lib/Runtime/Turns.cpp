#include "Runtime/Turns.h"

#include "Runtime/ThreadPool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>

namespace anytile {
namespace {

constexpr size_t kGuardBytes = size_t{64} << 10, kStackBytes = size_t{1} << 20;
/// Each takes two of the 65,530 mappings that Linux allows a process.
constexpr int64_t kMaxStacks = 16384;
/// A lock that is held on another thread is often free within so many rounds.
constexpr unsigned kRoundsPerTurn = 32;
/// How long all programs may wait once no more of them can be started.
constexpr std::chrono::seconds kPatience(10);
/// In elements, which is some milliseconds of work.
constexpr int32_t kBudget = 1 << 22;

/// A guard, a stack and an arena. Only the pages that are used take memory.
class Room {
public:
  /// Null if there is no memory for it.
  static std::unique_ptr<Room> make(size_t arenaBytes) {
    size_t bytes = kGuardBytes + kStackBytes + arenaBytes + kGuardBytes;
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
      return nullptr;
    mprotect(memory, kGuardBytes, PROT_NONE);
    return std::make_unique<Room>(static_cast<char *>(memory), bytes);
  }

  Room(char *memory, size_t bytes) : memory(memory), bytes(bytes) {}
  Room(const Room &) = delete;
  ~Room() { munmap(memory, bytes); }

  char *stack() const { return memory + kGuardBytes; }
  char *arena() const { return stack() + kStackBytes; }
  size_t arenaBytes() const { return bytes - kStackBytes - 2 * kGuardBytes; }

private:
  char *memory;
  size_t bytes;
};

/// Most launches need one room for each thread, so that one is kept.
thread_local std::unique_ptr<Room> spareRoom;

/// What the threads of one launch share.
struct Schedule {
  const Launch &launch;
  int64_t total;
  size_t arenaBytes;
  llvm::function_ref<std::string(Turn &)> program;
  std::thread::id caller = std::this_thread::get_id();
  std::atomic<int64_t> next = 0, finished = 0, stacks = 0;
  std::atomic<bool> failed = false;
  std::string error;

  bool hasMore() const { return next < total && !failed; }

  void fail(const std::string &message) {
    if (!failed.exchange(true))
      error = message;
  }

  void checkInterrupt() {
    if (std::this_thread::get_id() == caller && launch.isInterrupted())
      fail(kInterrupted);
  }
};

/// Runs one program after another on its own stack.
class Fiber : public Turn {
public:
  Fiber(Schedule &schedule, std::unique_ptr<Room> ownRoom)
      : schedule(schedule), room(std::move(ownRoom)) {
    ++schedule.stacks;
    arena = room->arena();
    getcontext(&inside);
    inside.uc_stack.ss_sp = room->stack();
    inside.uc_stack.ss_size = kStackBytes;
    inside.uc_link = &outside;
    makecontext(&inside, [] { resumed->runPrograms(); }, 0);
  }
  Fiber(const Fiber &) = delete;
  ~Fiber() override {
    --schedule.stacks;
    spareRoom = std::move(room);
  }

  /// Runs until a program waits, or none is left. Returns whether one waits.
  bool resume() {
    while (true) {
      resumed = this;
      swapcontext(&outside, &inside);
      if (!errand)
        return !isDone;
      std::exchange(errand, nullptr)();
    }
  }

  bool wait() override {
    if (++rounds % kRoundsPerTurn == 0)
      swapcontext(&inside, &outside);
    return !schedule.failed;
  }

  bool mayGoOn() override {
    onThreadStack([&] { schedule.checkInterrupt(); });
    return !schedule.failed;
  }

  void onThreadStack(llvm::function_ref<void()> work) override {
    errand = work;
    swapcontext(&inside, &outside);
  }

private:
  void runPrograms() {
    constexpr int64_t kProgramsPerCheck = 256;
    const Grid &grid = schedule.launch.grid;
    for (int64_t count = 1; !schedule.failed; ++count) {
      int64_t number = schedule.next++;
      if (number >= schedule.total)
        break;
      id = {static_cast<int32_t>(number % grid[0]),
            static_cast<int32_t>(number / grid[0] % grid[1]),
            static_cast<int32_t>(number / grid[0] / grid[1])};
      rounds = 0;
      if (std::string error = schedule.program(*this); !error.empty())
        schedule.fail(error);
      ++schedule.finished;
      if (count % kProgramsPerCheck == 0)
        mayGoOn();
    }
    isDone = true;
  }

  /// `makecontext` cannot pass a pointer.
  static inline thread_local Fiber *resumed = nullptr;

  Schedule &schedule;
  std::unique_ptr<Room> room;
  ucontext_t inside{}, outside{};
  llvm::function_ref<void()> errand;
  unsigned rounds = 0;
  bool isDone = false;
};

using Fibers = std::vector<std::unique_ptr<Fiber>>;

} // namespace

/// Starts programs until `count` of them wait. False if there is no room.
static bool startMore(Schedule &schedule, Fibers &waiting, size_t count) {
  while (waiting.size() < count && schedule.hasMore()) {
    std::unique_ptr<Room> room = std::move(spareRoom);
    if (!room || room->arenaBytes() < schedule.arenaBytes)
      room = Room::make(schedule.arenaBytes);
    if (!room || schedule.stacks >= kMaxStacks)
      return false;
    auto fiber = std::make_unique<Fiber>(schedule, std::move(room));
    if (fiber->resume())
      waiting.push_back(std::move(fiber));
  }
  return true;
}

/// One thread's part in a launch. After a failure each program is still
/// resumed, so that it leaves its stack in order.
static void serve(Schedule &schedule) {
  using Clock = std::chrono::steady_clock;
  Fibers waiting;
  if (!startMore(schedule, waiting, 1) && schedule.stacks == 0)
    return schedule.fail("error: out of memory for this kernel's " +
                         std::to_string(schedule.arenaBytes) +
                         " bytes of tiles");
  Clock::time_point lastProgress = Clock::now();
  while (!waiting.empty()) {
    int64_t finished = schedule.finished;
    for (std::unique_ptr<Fiber> &fiber : waiting)
      if (!fiber->resume())
        fiber.reset();
    llvm::erase(waiting, nullptr);
    schedule.checkInterrupt();
    if (schedule.finished != finished) {
      lastProgress = Clock::now();
      continue;
    }
    // Doubling keeps the rounds of a barrier in step with its programs.
    if (startMore(schedule, waiting, 2 * waiting.size()))
      lastProgress = Clock::now();
    else if (Clock::now() - lastProgress > kPatience)
      schedule.fail("error: " + std::to_string(schedule.stacks) +
                    " programs are waiting, and there is no room to start "
                    "another\nnote: a GPU cannot hold so many at once either");
    std::this_thread::yield();
  }
}

std::string runInTurns(const Launch &launch, Threads threads, size_t arenaBytes,
                       llvm::function_ref<std::string(Turn &)> program) {
  const Grid &grid = launch.grid;
  int64_t total = 0;
  if (llvm::MulOverflow<int64_t>(int64_t{grid[0]} * grid[1], grid[2], total))
    return "error: the grid has more than 2^63 programs";
  Schedule schedule{launch, total, arenaBytes, program};
  if (threads == Threads::All && total > 1)
    shareWork(
        threadCount(), [&](unsigned) { serve(schedule); },
        [&] { schedule.checkInterrupt(); });
  else
    serve(schedule);
  return schedule.error;
}

static const char *refill(ProgramState *state) {
  state->budget = kBudget;
  return static_cast<TurnState *>(state)->turn.mayGoOn() ? nullptr
                                                         : kInterrupted;
}

/// No thread is idle while programs take turns, so none would help.
static void runAllParts(ProgramState *, PartsFunction function, char *arena,
                        int64_t parts) {
  function(arena, 0, parts);
}

TurnState::TurnState(Turn &turn)
    : ProgramState{turn.id, kBudget, refill, runAllParts}, turn(turn) {}

std::string TurnState::run(ProgramFunction function, const Launch &launch) {
  const char *message =
      function(launch.arguments.data(), turn.arena, this, launch.grid.data());
  if (!message || message == kInterrupted)
    return message ? message : "";
  const auto *element = reinterpret_cast<const int64_t *>(turn.arena);
  return withDetail(message,
                    describeElement(llvm::ArrayRef(element + 1, element[0])) +
                        describeProgram(id));
}

const char *waitForOthers(ProgramState *state) {
  return static_cast<TurnState *>(state)->turn.wait() ? nullptr : kInterrupted;
}

} // namespace anytile
