// Finds how long each buffer lives, and lays the buffers out in the arena.

#include "Target/Cpu/Plan.h"

#include "Analysis/AddressAnalysis.h"
#include "Analysis/Polynomial.h"
#include "Target/Cpu/Updates.h"
#include "Transforms/MergePoints.h"

#include <map>

namespace anytile::cpu {
namespace {

/// A store in the life of a borrowed load costs a check and a copy loop.
constexpr size_t kMaxLoans = 6;

constexpr int64_t kLeastFetchedBytes = 1024;
constexpr int kMaxSearch = 256;
constexpr int64_t kMaxKeptChunks = 64;

/// Whether a short search shows that every program and round has these
/// addresses.
bool isShared(Value pointers) {
  SetVector<Value> reached;
  reached.insert(pointers);
  for (size_t index = 0; index < reached.size(); ++index) {
    Operation *op = reached[index].getDefiningOp();
    if (index >= kMaxSearch ||
        (op ? isa<tt::ProgramIdOp>(op) || !isPure(op) || op->getNumRegions() > 0
            : !argumentOf(reached[index])))
      return false;
    if (op)
      reached.insert_range(op->getOperands());
  }
  return true;
}

/// Room in the arena, between two positions in program order, both included.
struct Slot {
  int64_t bytes;
  int first;
  int last;
  bool isCarried = false;
  int64_t offset = 0;
};

class Planner {
public:
  Planner(tt::FuncOp kernel, const Machine &machine, Plan &plan)
      : plan(plan), machine(machine), buffers(chooseBuffers(kernel)),
        updated(findUpdatedTiles(kernel)) {
    buffers.insert_range(findPartsToCopy(updated));
    number(kernel);
    kernel.walk([&](tile::LoadOp load) { considerStreaming(load); });
    for (Operation *op : order)
      noteReads(op);
    for (Operation *op : order)
      assignSlots(op);
    for (Operation *op : order)
      assignScratch(op);
    layOut();
    placeDots();
    for (Operation *op : order)
      if (auto load = dyn_cast<tile::LoadOp>(op))
        assignFetcher(load);
    kernel.walk([&](tile::LiveRowsOp hint) { placeLiveRows(hint); });
    kernel.walk([&](tile::StoreOp store) { considerPairing(store); });
    for (auto [value, slot] : slotOf)
      plan.offsets[value] = slots[slot].offset;
    for (auto [use, slot] : scratchOf)
      plan.scratch[use] = slots[slot].offset;
  }

private:
  void number(tt::FuncOp kernel) {
    int position = 0;
    kernel.walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions()) {
        order.push_back(op);
        start[op] = position++;
        plan.mayBypassCache &=
            !isa<tt::AtomicRmwOp, tt::AtomicCasOp, tt::DotOp>(op);
        if (op->getNumRegions() == 0 && hasEffect<MemoryEffects::Write>(op))
          writes.push_back(op);
      }
      if (stage.isAfterAllRegions())
        end[op] = op->getNumRegions() > 0 ? position++ : position - 1;
    });
  }

  /// When `op` has finished with its operands.
  int readsAt(Operation *op) {
    return isa<scf::SCFDialect>(op->getDialect()) ? start[op] : end[op];
  }

  /// Whether element `i` of this operand is needed only to make element `i` of
  /// the result.
  static bool isAligned(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tt::DotOp>(user))
      return use.getOperandNumber() == 2;
    if (isa<tile::InsertOp>(user))
      return use.getOperandNumber() == 1;
    return isElementwise(user) || isa<tt::ScanOp, tile::SortOp>(user);
  }

  /// Extends the life of each buffer that `op` reads, directly or through
  /// tiles that are recomputed.
  void noteReads(Operation *op) {
    auto isRecomputed = [&](Value value) {
      return isTile(value) && !buffers.contains(value);
    };
    if (op->getNumResults() > 0 && llvm::all_of(op->getResults(), isRecomputed))
      return;
    SetVector<std::pair<Value, unsigned>> reached;
    for (OpOperand &use : op->getOpOperands())
      reached.insert({use.get(), isAligned(use)});
    for (size_t index = 0; index < reached.size(); ++index) {
      auto [value, aligned] = reached[index];
      if (isRecomputed(value))
        for (OpOperand &use : value.getDefiningOp()->getOpOperands())
          reached.insert({use.get(), aligned && isAligned(use)});
    }
    for (auto [value, aligned] : reached) {
      if (!buffers.contains(value))
        continue;
      int position = readsAt(op);
      for (Operation *inner = op; inner->getBlock() != value.getParentBlock();
           inner = inner->getParentOp())
        if (isa<scf::ForOp, scf::WhileOp>(inner->getParentOp()))
          position = end[inner->getParentOp()];
      firstReader.try_emplace(value, op);
      lastRead[value] = std::max(lastRead.lookup(value), position);
      reads[value].emplace_back(op, position);
      if (aligned && !reached.contains({value, false}))
        donors[op].push_back(value);
    }
  }

  size_t newSlot(int64_t bytes, Operation *op) {
    slots.push_back({static_cast<int64_t>(llvm::alignTo(bytes, kVectorBytes)),
                     start[op], end[op]});
    return slots.size() - 1;
  }

  /// Whether nothing reads a buffer after `op`. For a tile that is updated in
  /// parts, the other arm of a branch does not count as later.
  bool diesAt(Value buffer, Operation *op) {
    if (!updated.contains(buffer))
      return lastRead[buffer] == readsAt(op) &&
             buffer.getParentBlock() == op->getBlock();
    for (Operation *inner = op; inner->getBlock() != buffer.getParentBlock();
         inner = inner->getParentOp())
      if (!isa<scf::IfOp>(inner->getParentOp()))
        return false;
    return llvm::all_of(reads[buffer], [&](auto read) {
      auto [reader, position] = read;
      return position <= readsAt(op) ||
             insideMutuallyExclusiveRegions(reader, op);
    });
  }

  /// Gives `targets` a slot: that of a candidate that dies at `op`, or a new
  /// one.
  size_t place(Operation *op, ArrayRef<Value> targets,
               ArrayRef<Value> candidates) {
    Value donor;
    for (Value candidate : candidates) {
      bool fits = buffers.contains(candidate) && diesAt(candidate, op) &&
                  !plan.borrowed.contains(candidate) &&
                  !donated.contains({candidate, op}) &&
                  bytesOfTile(candidate) == bytesOfTile(targets[0]);
      if (fits && (!donor || slots[slotOf[candidate]].isCarried))
        donor = candidate;
    }
    donated.insert({donor, op});
    assert((!donor || slotOf.contains(donor)) &&
           "a donor is placed before its reader");
    size_t slot = donor ? slotOf[donor] : newSlot(bytesOfTile(targets[0]), op);
    for (Value target : targets)
      occupy(slot, op, target);
    return slot;
  }

  void occupy(size_t slot, Operation *op, Value target) {
    slotOf[target] = slot;
    slots[slot].last =
        std::max({slots[slot].last, end[op], lastRead.lookup(target)});
  }

  /// The writes after one position, up to and including another.
  ArrayRef<Operation *> writesBetween(int first, int last) {
    auto upTo = [&](int position) {
      return llvm::partition_point(
          writes, [&](Operation *op) { return start[op] <= position; });
    };
    return {upTo(first), upTo(last)};
  }

  void considerStreaming(tile::LoadOp load) {
    if (load.getHoles() || uniformInteger(load.getBox()).value_or(0) != 0)
      return;
    tile::StoreOp sink;
    SetVector<Value> reached;
    reached.insert(load);
    for (size_t index = 0; index < reached.size(); ++index)
      for (OpOperand &use : reached[index].getUses()) {
        Operation *user = use.getOwner();
        auto store = dyn_cast<tile::StoreOp>(user);
        if (isElementwise(user) && !buffers.contains(user->getResult(0)))
          reached.insert(user->getResult(0));
        else if (store && &use == &store.getValueMutable() &&
                 (!sink || sink == store))
          sink = store;
        else
          return;
      }
    if (!sink || sink->getBlock() != load->getBlock() ||
        writesBetween(start[load], start[sink]).size() > 1)
      return;
    start[load] = end[load] = start[sink];
    plan.streamed.insert(load);
    plan.streams[sink].push_back(load);
  }

  void considerBorrowing(tile::LoadOp load) {
    auto isReshaped = [](Operation *user) {
      return isa<tt::ReshapeOp>(user) && !axisPlaces(user);
    };
    // A dot in an inner loop would pack its left operand again in each round.
    auto isReread = [&](OpOperand &use) {
      return isa<tt::DotOp>(use.getOwner()) && use.getOperandNumber() == 0 &&
             use.getOwner()->getBlock() != load->getBlock();
    };
    if (load.getHoles() || plan.streamed.contains(load) ||
        uniformInteger(load.getBox()) == 0 ||
        llvm::any_of(load->getUsers(), isReshaped) ||
        llvm::any_of(load->getUses(), isReread))
      return;
    ArrayRef<Operation *> stores = writesBetween(
        start[load], std::max(start[load], lastRead.lookup(load)));
    if (stores.size() > kMaxLoans ||
        !llvm::all_of(stores, llvm::IsaPred<tile::StoreOp>))
      return;
    plan.borrowed.insert(load);
    for (Operation *store : stores)
      plan.loans[store].push_back(load);
  }

  /// Nothing between the two may touch memory or fill a buffer.
  void considerPairing(tile::StoreOp left) {
    auto isPlain = [&](tile::StoreOp store) {
      return store && rankOf(store.getValue()) == 2 &&
             shapeOf(store.getValue())[1] > 1 && !store.getHoles() &&
             uniformInteger(store.getBox()) != 0 &&
             !plan.streams.contains(store) && !plan.leftOf.contains(store);
    };
    Operation *next = left->getNextNode();
    while (next && isPure(next) && next->getNumRegions() == 0 &&
           next->getNumResults() == 1 && !buffers.contains(next->getResult(0)))
      next = next->getNextNode();
    auto right = dyn_cast_or_null<tile::StoreOp>(next);
    if (isPlain(left) && isPlain(right) &&
        left.getPtr().getType() == right.getPtr().getType()) {
      plan.leftOf[right] = left;
      plan.waiting.insert(left);
    }
  }

  /// If `tile` is an updated one that the test of a `while` passes on, once,
  /// what it is before the loop.
  Value initOfUpdated(Operation *loop, Value tile) {
    auto argument = dyn_cast<BlockArgument>(tile);
    if (!argument || !updated.contains(tile) ||
        argument.getParentRegion() != &loop->getRegion(0) ||
        llvm::count(argument.getOwner()->getTerminator()->getOperands(),
                    tile) != 1)
      return {};
    return loop->getOperand(argument.getArgNumber());
  }

  bool shareSlot(Value x, Value y) {
    return slotOf.contains(x) && slotOf.contains(y) && slotOf[x] == slotOf[y];
  }

  /// Once its regions are planned, a branch or a `while` can leave a tile in
  /// the slot in which they updated it.
  void assignAtYield(Operation *yield) {
    Operation *op = yield->getParentOp();
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      for (auto [tested, result] :
           llvm::zip(loop.getConditionOp().getArgs(), loop.getResults()))
        if (initOfUpdated(loop, tested) &&
            shareSlot(result, yield->getOperand(
                                  cast<BlockArgument>(tested).getArgNumber())))
          slotOf[tested] = slotOf[result];
    auto branch = dyn_cast<scf::IfOp>(op);
    if (!branch || yield->getParentRegion() != &branch.getElseRegion())
      return;
    DenseSet<size_t> taken;
    for (auto [result, x, y] :
         llvm::zip(op->getResults(), branch.thenYield().getResults(),
                   yield->getOperands())) {
      if (!isTile(result))
        continue;
      auto isFree = [&](Value source, Operation *reader) {
        return !plan.borrowed.contains(source) && diesAt(source, reader);
      };
      if (shareSlot(x, y) && isFree(x, branch.thenYield()) &&
          isFree(y, yield) && taken.insert(slotOf[x]).second)
        occupy(slotOf[x], op, result);
      else
        place(op, result, {});
    }
  }

  void assignSlots(Operation *op) {
    if (auto load = dyn_cast<tile::LoadOp>(op))
      considerBorrowing(load);
    if (isa<scf::YieldOp>(op))
      return assignAtYield(op);
    if (isa<scf::IfOp>(op))
      return;
    for (const MergePoint &mergePoint : mergePointsOf(op)) {
      Value source = mergePoint.sources[0]->get();
      bool isFor = isa<scf::ForOp>(op);
      Value init = isFor ? source : initOfUpdated(op, source);
      if (isTile(source))
        slots[place(op, mergePoint.targets,
                    init ? ArrayRef(init) : ArrayRef<Value>())]
            .isCarried |= isFor;
    }
    for (Value result : op->getResults())
      if (buffers.contains(result) && !slotOf.contains(result))
        place(op, result,
              op->getNumResults() == 1 ? ArrayRef(donors[op])
                                       : ArrayRef<Value>());
  }

  void planDot(tt::DotOp dot) {
    DotLayout layout(
        dot, machine, buffers, plan.borrowed,
        [&](Value x, Value y) { return slotOf.at(x) == slotOf.at(y); });
    scratchOfDot[dot] = newSlot(std::max(layout.scratchBytes, kVectorBytes),
                                layout.loop ? layout.loop : dot.getOperation());
    if (layout.loop)
      plan.deferredIn[layout.loop].push_back(dot);
    plan.dots.insert({dot, std::move(layout)});
  }

  /// Kept chunks lie after all that programs overwrite.
  void placeDots() {
    int64_t keepers = llvm::count_if(plan.dots, [](const auto &entry) {
      return entry.second.canKeepChunks;
    });
    for (auto &[dot, layout] : plan.dots) {
      layout.scratch = slots[scratchOfDot.at(dot)].offset;
      if (layout.canKeepChunks)
        layout.slots = std::min(kMaxKeptChunks,
                                kMaxKeptBytes / keepers / layout.slotBytes());
      if (layout.slots == 0)
        continue;
      layout.kept = plan.arenaBytes;
      plan.arenaBytes += kLineBytes + layout.slots * layout.slotBytes();
      plan.keepingDots.push_back(cast<tt::DotOp>(dot));
    }
  }

  void placeLiveRows(tile::LiveRowsOp hint) {
    int64_t offset =
        std::exchange(plan.arenaBytes, plan.arenaBytes + kCellBytes);
    plan.liveRows[hint] = offset;
    for (Operation *op = hint->getNextNode(); op; op = op->getNextNode())
      op->walk([&](tt::DotOp dot) {
        if (dot->hasAttr(tile::LiveRowsOp::kMark))
          plan.liveRows[dot] = offset;
      });
  }

  void assignScratch(Operation *op) {
    if (auto dot = dyn_cast<tt::DotOp>(op))
      planDot(dot);
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return;
    DenseSet<size_t> carried;
    for (Value result : loop.getResults())
      if (isTile(result))
        carried.insert(slotOf[result]);
    for (auto [use, result] :
         llvm::zip(loop.getBody()->getTerminator()->getOpOperands(),
                   loop.getResults())) {
      auto source = slotOf.find(use.get());
      if (source != slotOf.end() && source->second != slotOf.at(result) &&
          carried.contains(source->second))
        scratchOf[&use] = newSlot(bytesOfTile(result), use.getOwner());
    }
  }

  /// Whether an op is a plain loop over the shape of a load.
  bool goesOverTile(Operation *op, tile::LoadOp load) {
    Value tile;
    if (isa<tt::ReduceOp, tile::StoreOp>(op))
      tile = op->getOperand(0);
    else if (isElementwise(op) && buffers.contains(op->getResult(0)))
      tile = op->getResult(0);
    return tile && shapeOf(tile) == shapeOf(load.getType());
  }

  /// Memory is idle during a loop over tiles that are already in the cache. The
  /// least busy such loop fetches the next tile of `load`.
  void assignFetcher(tile::LoadOp load) {
    Operation *reader = firstReader.lookup(load), *chosen = nullptr;
    if (!plan.borrowed.contains(load) || !reader ||
        reader->getBlock() != load->getBlock() || isShared(load.getPtr()) ||
        bytesOfTile(load) < kLeastFetchedBytes ||
        bytesOfTile(load) > kMaxFetchedBytes)
      return;
    Operation *op = reader->getNextNode();
    for (int steps = 0; op && steps < kMaxSearch;
         op = op->getNextNode(), ++steps) {
      if (goesOverTile(op, load) &&
          (!chosen ||
           plan.fetchesAhead[op].size() < plan.fetchesAhead[chosen].size()))
        chosen = op;
    }
    // The hardware does not follow many short rows from one round to the next.
    if (!chosen && isa<scf::ForOp>(load->getParentOp()) &&
        innerAxis(shapeOf(load.getType())) > 0 && goesOverTile(reader, load))
      chosen = reader;
    if (chosen)
      plan.fetchesAhead[chosen].emplace_back(
          load,
          std::exchange(plan.arenaBytes, plan.arenaBytes + sizeof(uint64_t)));
  }

  /// First fit, in order of birth.
  void layOut() {
    auto births = llvm::to_vector(llvm::make_pointer_range(slots));
    llvm::stable_sort(births, [](const Slot *x, const Slot *y) {
      return x->first < y->first;
    });
    std::map<int64_t, const Slot *> live;
    for (Slot *slot : births) {
      std::erase_if(
          live, [&](auto entry) { return entry.second->last < slot->first; });
      for (auto [offset, other] : live) {
        if (slot->offset + slot->bytes <= offset)
          break;
        slot->offset = offset + other->bytes;
      }
      assert(slot->offset % kVectorBytes == 0 && "every buffer is aligned");
      live[slot->offset] = slot;
      plan.arenaBytes = std::max(plan.arenaBytes, slot->offset + slot->bytes);
    }
  }

  Plan &plan;
  const Machine &machine;
  DenseSet<Value> buffers, updated;
  DenseSet<std::pair<Value, Operation *>> donated;
  SmallVector<Operation *> order, writes;
  DenseMap<Operation *, int> start, end;
  DenseMap<Value, int> lastRead;
  /// Each op that reads a buffer, and until when the buffer must live for it.
  DenseMap<Value, SmallVector<std::pair<Operation *, int>, 2>> reads;
  DenseMap<Value, Operation *> firstReader;
  /// The buffers that each op reads only element for element.
  DenseMap<Operation *, SmallVector<Value, 2>> donors;
  SmallVector<Slot> slots;
  DenseMap<Value, size_t> slotOf;
  DenseMap<OpOperand *, size_t> scratchOf;
  DenseMap<Operation *, size_t> scratchOfDot;
};

} // namespace

Plan::Plan(tt::FuncOp kernel, const Machine &machine) {
  Planner(kernel, machine, *this);
}

} // namespace anytile::cpu
