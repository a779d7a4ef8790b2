// Decides whether and along which axis to merge, and puts the kernel together.

#include "Transforms/Merge/Merge.h"

#include "Launch/TensorMap.h"
#include "Transforms/Merge/Conditions.h"
#include "Transforms/Merge/Peel.h"
#include "Transforms/Merge/Stack.h"
#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::merge {

using namespace arith;
using llvm::createStringError;

/// Those of `wgmma`.
constexpr int64_t kRows = 64;
constexpr int64_t kMostMembers = 8;

static int64_t rowsOf(tt::DotOp dot) {
  return shapeOf(dot.getType())[rankOf(dot) - 2];
}

static bool isSmall(tt::DotOp dot) { return 2 * rowsOf(dot) <= kRows; }

bool hasSmallDots(ModuleOp module) {
  auto visit = [](tt::DotOp dot) {
    return isSmall(dot) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return contains<scf::ForOp>(module) && module.walk(visit).wasInterrupted();
}

/// Whether it may ask which thread or block it runs in.
static bool mayReadRegisters(Operation *op) {
  if (auto assembly = dyn_cast<tt::InlineAsmOp>(op))
    return assembly.getAsmString().contains('%');
  return isa<tt::ExternOp>(op) && op->getNumOperands() == 0;
}

/// Why `op` keeps a kernel from being merged; empty if it does not.
static std::string obstacleIn(Operation *op, const DenseSet<Operation *> &early,
                              int64_t size) {
  constexpr unsigned kMostAxes = 8;
  for (Type type : op->getResultTypes())
    if (shapeOf(type).size() > kMostAxes ||
        countElements(shapeOf(type)) * size > kMaxElements)
      return "a tile would be too large";
  if (llvm::any_of(op->getOperandTypes(), blockOf))
    return "it uses tensor descriptors";
  if (isa<tt::LoadOp>(op))
    return early.contains(op) ? ""
                              : "this load is volatile, or may follow a store";
  if (isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(op))
    return contains<tt::StoreOp>(op) ? "this combiner stores" : "";
  if (isa<tt::StoreOp>(op) || isControlFlow(op) || isAssumption(op) ||
      (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
       !mayReadRegisters(op)))
    return "";
  return ("this " + op->getName().stripDialect() +
          " must run once in each program")
      .str();
}

static llvm::Error checkStacked(Peeled &peeled, const Forms &forms,
                                bool isForced) {
  bool gainsRows = false, takesTurns = false, isRepeated = false;
  for (Operation *loop : peeled.common)
    loop->walk([&](Operation *op) {
      bool isStacked = !forms.of(op).empty() && forms.of(op).back() != kPlain;
      takesTurns |= isStacked && forms.runsInTurn(op);
      if (auto dot = dyn_cast<tt::DotOp>(op); dot && forms.varies(dot)) {
        gainsRows |= isStacked && forms.varies(dot.getA());
        isRepeated |= llvm::is_contained(forms.of(op), kPlain);
      }
    });
  if (isRepeated)
    return createStringError("it combines or moves the rows of a dot");
  if (!gainsRows)
    return createStringError("neighbours do not multiply different rows");
  for (Operation &op : peeled.block)
    if (!llvm::is_contained(peeled.apart, &op))
      op.walk([&](Operation *inner) {
        takesTurns |= forms.runsInTurn(inner) && contains<tt::DotOp>(inner);
      });
  if (takesTurns && !isForced)
    return createStringError("neighbours would take turns at some of its dots");
  return llvm::Error::success();
}

namespace {

/// Builds the merged body beside the old one, which it only reads.
class Assembler {
public:
  Assembler(tt::FuncOp kernel, const Sharing &sharing, const Merged &merged)
      : kernel(kernel), sharing(sharing), merged(merged),
        b(sharing.loops[0].op->getLoc(), kernel.getContext()) {}
  ~Assembler() { body.dropAllDefinedValueUses(); }

  llvm::Error run(bool isForced) {
    b.setInsertionPointToEnd(&body);
    auto axis = static_cast<tt::GridAxis>(sharing.axis);
    Value block = b.make<tt::ProgramIdOp>(b.getI32Type(), axis);
    Value extent = b.make<tt::NumProgramsOp>(b.getI32Type(), axis);
    Value own = merged.shrinksGrid ? Value() : block;
    Value first = own ? b.with<AndIOp>(own, -merged.programs)
                      : b.with<MulIOp>(block, merged.programs);
    Group group =
        emitGroup(b, sharing, first, extent, {merged.programs, own, isForced});
    if (llvm::Error error = emitTogether(group, own, isForced))
      return error;
    emitLeftOut(group, own);
    replaceBody(extent);
    return llvm::Error::success();
  }

private:
  void enterIf(Value condition) {
    b.setInsertionPointToStart(
        b.make<scf::IfOp>(condition, /*withElseRegion=*/false).thenBlock());
  }

  llvm::Error emitTogether(const Group &group, Value own, bool isForced) {
    Peeled peeled(sharing, group, b.getLoc());
    Forms forms(peeled.block);
    if (llvm::Error error = checkStacked(peeled, forms, isForced))
      return error;
    Value leads = b.compare(CmpIPredicate::ne, group.members, 0);
    if (own) // The first id is that of the first member that merges.
      leads =
          b.both(leads, b.make<CmpIOp>(CmpIPredicate::eq, own, group.ids[0]));
    OpBuilder::InsertionGuard guard(b);
    enterIf(leads);
    Stacker(b, forms, peeled.block, group.ids, group.members)
        .emit(peeled.block);
    return llvm::Error::success();
  }

  void emitLeftOut(const Group &group, Value own) {
    b.setLoc(sharing.loops[0].op->getLoc());
    Value member;
    if (own) {
      member = b.make<SubIOp>(own, group.first);
    } else {
      auto number = [&](int64_t it) { return b.integer(b.getI32Type(), it); };
      Value zero = number(0), one = number(1);
      Value count = b.with<MinSIOp>(b.make<SubIOp>(group.extent, group.first),
                                    merged.programs);
      auto loop = b.make<scf::ForOp>(zero, count, one);
      b.setInsertionPointToStart(loop.getBody());
      member = loop.getInductionVar();
    }
    enterIf(b.with<XOrIOp>(hasMember(b, group.members, member), 1));
    Value id = own ? own : b.make<AddIOp>(group.first, member);
    IRMapping mapping;
    for (Operation &op : kernel.front().without_terminator())
      cloneFor(b, op, mapping, sharing.axis, id, group.extent);
  }

  void replaceBody(Value extent) {
    Block &entry = kernel.front();
    while (&entry.front() != entry.getTerminator())
      entry.getTerminator()->getPrevNode()->erase();
    entry.getOperations().splice(entry.begin(), body.getOperations());
    if (!merged.shrinksGrid)
      return;
    unsigned grid = kernel.getNumArguments();
    for (unsigned axis : {0, 1, 2})
      (void)kernel.insertArgument(grid + axis, b.getI32Type(), {},
                                  kernel.getLoc());
    extent.replaceAllUsesWith(kernel.getArgument(grid + sharing.axis));
  }

  tt::FuncOp kernel;
  const Sharing &sharing;
  const Merged &merged;
  Block body;
  TileBuilder b;
};

} // namespace

static llvm::Error mergeAlong(tt::FuncOp kernel, const Sharing &sharing,
                              const Device &device, bool isForced,
                              Merged &merged) {
  merged.axis = sharing.axis;
  // Only then are the programs that are left out few or short.
  merged.shrinksGrid =
      sharing.keys.empty() &&
      llvm::none_of(sharing.loops, std::mem_fn(&Loop::hasHead));
  ConditionOptions options{merged.programs, merged.shrinksGrid,
                           isForced ? nullptr : &device};
  if (llvm::Error error =
          conditionsOf(kernel, sharing, options).moveInto(merged.host))
    return error;
  return Assembler(kernel, sharing, merged).run(isForced);
}

static Merged refuse(Operation *op, const Twine &reason) {
  return {.location = op->getLoc(),
          .note = ("programs are not merged: " + reason).str()};
}

static std::optional<Merged> findObstacle(tt::FuncOp kernel, int64_t size) {
  // The analyses take more than linear time.
  constexpr int64_t kMostValues = 20'000;
  std::optional<Merged> refusal;
  int64_t values = 0;
  DenseSet<Operation *> early = cuda::loadsBeforeAnyWrite(kernel);
  kernel.getBody().walk([&](Operation *op) {
    values += op->getNumResults();
    std::string obstacle = values > kMostValues ? "the kernel is too large"
                                                : obstacleIn(op, early, size);
    if (obstacle.empty())
      return WalkResult::advance();
    refusal = refuse(op, obstacle);
    return WalkResult::interrupt();
  });
  return refusal;
}

Merged mergePrograms(tt::FuncOp kernel, const Device &device, bool isForced) {
  tt::DotOp tallest;
  bool isHalves = true;
  kernel.walk([&](tt::DotOp dot) {
    if (!tallest || rowsOf(dot) > rowsOf(tallest))
      tallest = dot;
    isHalves &= bitsOf(dot.getA().getType()) == 16;
  });
  if (!tallest || !isSmall(tallest))
    return {};
  int64_t rows = rowsOf(tallest);
  int64_t size =
      std::min<int64_t>(kRows / llvm::PowerOf2Ceil(rows), kMostMembers);
  if (!isForced && !(device.hasWarpgroups && isHalves && rows * size == kRows))
    return refuse(tallest, "such a dot is not known to gain");

  if (std::optional<Merged> refusal = findObstacle(kernel, size))
    return std::move(*refusal);

  SmallVector<Sharing, 0> candidates;
  for (unsigned axis : {0, 1, 2})
    if (std::optional<Sharing> sharing = Sharing::find(kernel, axis))
      candidates.push_back(std::move(*sharing));
  llvm::stable_sort(candidates, [](const Sharing &x, const Sharing &y) {
    return x.keys.size() < y.keys.size();
  });
  Merged refusal =
      refuse(tallest, "neighbours are not seen to share a loop's tiles");
  for (const Sharing &sharing : candidates) {
    Merged merged{.programs = size, .location = tallest.getLoc()};
    if (llvm::Error error =
            mergeAlong(kernel, sharing, device, isForced, merged)) {
      refusal = refuse(tallest, toString(std::move(error)));
      continue;
    }
    merged.note = llvm::formatv("{0} programs along axis {1} are merged, so "
                                "that a dot of {2} rows has {3}",
                                size, sharing.axis, rows, rows * size);
    removeRedundancy(kernel->getParentOfType<ModuleOp>());
    return merged;
  }
  return refusal;
}

} // namespace anytile::merge
