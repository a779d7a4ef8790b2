// Decides which tiles are recomputed, and which get a buffer.
//
// Index arithmetic is cheap, and is repeated wherever it is used. Anything else
// goes without a buffer only if exactly one loop needs each of its elements
// once.

#include "Analysis/AddressAnalysis.h"
#include "Target/Cpu/Dot/Absorbed.h"
#include "Target/Cpu/Plan.h"

#include "mlir/IR/Iterators.h"

namespace anytile::cpu {

/// The most ops that a cheap tile may expand to, and the longest chain of other
/// ops in one loop.
constexpr int kMaxCheapOps = 64, kMaxDepth = 128;
/// A dot repeats the ops of its addend for each of its registers, and those of
/// its right operand for each column of a vector. That is deep enough to widen
/// quantised weights.
constexpr int kMaxAddendDepth = 2, kMaxRightDepth = 16;
/// A loop needs registers for the address of each load that it reads.
constexpr size_t kMaxFusedLoads = 16;

bool isPattern(Value tile) {
  SmallVector<Value> pending = {tile};
  for (int budget = kMaxCheapOps; !pending.empty(); --budget) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!isTile(value) ||
        isa_and_nonnull<tt::BroadcastOp, tt::SplatOp, tt::MakeRangeOp,
                        arith::ConstantOp>(op))
      continue;
    if (!op || budget <= 0 || !isElementwise(op))
      return false;
    llvm::append_range(pending, op->getOperands());
  }
  return true;
}

bool turnsData(tt::TransOp op) {
  Type elementType = elementOf(op.getType());
  return op.getOrder()[innerAxis(shapeOf(op.getType()))] !=
             static_cast<int>(innerAxis(shapeOf(op.getSrc()))) &&
         countElements(shapeOf(op.getType())) > 1 &&
         !isa<tt::PointerType>(elementType) && !elementType.isInteger(1) &&
         !isPattern(op.getSrc());
}

static bool canRecompute(Operation *op) {
  if (auto trans = dyn_cast<tt::TransOp>(op))
    return !turnsData(trans);
  return isElementwise(op) ||
         isa<arith::ConstantOp, ub::PoisonOp, tt::MakeRangeOp, tt::SplatOp,
             tt::ExpandDimsOp, tt::BroadcastOp, tt::ReshapeOp, tt::SplitOp,
             tt::GatherOp, tile::SliceOp>(op);
}

static bool isCheap(Operation *op) {
  if (!isElementwise(op))
    return !isa<tt::GatherOp>(op);
  if (isa<arith::ExtFOp, tt::BitcastOp>(op))
    return true;
  auto isFloat = [](Type type) { return isa<FloatType>(elementOf(type)); };
  return !isa<tt::ExternOp>(op) &&
         llvm::none_of(op->getOperandTypes(), isFloat) &&
         llvm::none_of(op->getResultTypes(), isFloat);
}

/// A function such as `exp` is many instructions.
static int depthOf(Operation *op) {
  constexpr int kFunctionDepth = 6;
  return isa<math::MathDialect>(op->getDialect()) || isa<tt::ExternOp>(op)
             ? kFunctionDepth
             : 1;
}

/// Whether a user takes the address of this operand.
static bool needsBuffer(OpOperand &use, const DenseSet<Operation *> &absorbed) {
  Operation *user = use.getOwner();
  if (absorbed.contains(user))
    return false;
  // A dot in an inner loop would pack its left operand again in each round.
  if (isa<tt::DotOp>(user))
    return use.getOperandNumber() == 0 &&
           use.get().getParentBlock() != user->getBlock();
  if (isa<tt::GatherOp>(user))
    return use.getOperandNumber() == 0;
  if (auto trans = dyn_cast<tt::TransOp>(user))
    return turnsData(trans);
  if (isa<tt::ReshapeOp>(user))
    return !axisPlaces(user);
  // A yield overwrites buffers that recomputing its operands might still read.
  return isa<scf::YieldOp>(user) && isa<scf::ForOp>(user->getParentOp()) &&
         use.get().getParentBlock() == user->getBlock();
}

namespace {

/// Who evaluates the operands of an op: once for each element of `loop`, with
/// room for `depth` more ops. A null `loop` stands for more than once.
struct Demand {
  Operation *loop = nullptr;
  int depth = 0;
  /// Whether this is for a dot's right operand alone.
  bool isRight = false;
};

} // namespace

static Demand demandOn(Value tile,
                       const DenseMap<Operation *, Demand> &demands) {
  std::optional<Demand> all;
  for (OpOperand &use : tile.getUses()) {
    Operation *user = use.getOwner();
    Demand demand = demands.lookup(user);
    if (isa<tt::DotOp>(user) && use.getOperandNumber() == 1)
      demand = {user, kMaxRightDepth, /*isRight=*/true};
    if (isa<tt::DotOp>(user) && use.getOperandNumber() == 2)
      demand.depth = kMaxAddendDepth;
    if (user->getBlock() != tile.getParentBlock() ||
        (all && (all->loop != demand.loop || all->isRight != demand.isRight)))
      return {};
    all = {demand.loop, std::min(demand.depth, all.value_or(demand).depth),
           demand.isRight};
  }
  return all.value_or(Demand());
}

/// The ops at which to cut chains that combine many loads, as in an unrolled
/// stencil.
static DenseSet<Operation *> findCuts(tt::FuncOp kernel) {
  DenseSet<Operation *> cuts;
  DenseMap<Operation *, llvm::SmallPtrSet<Operation *, 4>> loadsBehind;
  kernel.walk([&](Operation *op) {
    if (isa<tile::LoadOp, tt::LoadOp>(op) && isTile(op->getResult(0)))
      loadsBehind[op].insert(op);
    if (!isElementwise(op))
      return;
    llvm::SmallPtrSet<Operation *, 4> loads;
    for (Value operand : op->getOperands())
      loads.insert_range(loadsBehind.lookup(operand.getDefiningOp()));
    if (loads.size() > kMaxFusedLoads)
      cuts.insert(op);
    else if (!loads.empty())
      loadsBehind[op] = loads;
  });
  return cuts;
}

DenseSet<Value> chooseBuffers(tt::FuncOp kernel) {
  DenseSet<Operation *> cuts = findCuts(kernel);
  DenseMap<Operation *, int> cheapSizes;
  kernel.walk([&](Operation *op) {
    if (!canRecompute(op) || !isCheap(op) || !isTile(op->getResult(0)))
      return;
    int size = 1;
    for (Value operand : op->getOperands())
      size += cheapSizes.lookup(operand.getDefiningOp());
    if (size <= kMaxCheapOps)
      cheapSizes[op] = size;
  });

  DenseSet<Value> buffers;
  DenseSet<Operation *> absorbed;
  DenseMap<Operation *, Demand> demands;
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        buffers.insert_range(llvm::make_filter_range(
            region.getArguments(), [](Value value) { return isTile(value); }));
    if (auto dot = dyn_cast<tt::DotOp>(op))
      absorbed.insert_range(findAbsorbed(dot));
    Demand demand{op, kMaxDepth};
    for (Value result : op->getResults()) {
      if (!isTile(result))
        continue;
      Demand above = demandOn(result, demands);
      bool fuses = above.loop && above.depth > 0;
      bool isAddressed = llvm::any_of(result.getUses(), [&](OpOperand &use) {
        return needsBuffer(use, absorbed);
      });
      if (absorbed.contains(op) && fuses && above.isRight && !isAddressed) {
        demands[op] = above;
        return;
      }
      absorbed.erase(op);
      if (!canRecompute(op) || isAddressed || cuts.contains(op) ||
          (!fuses && !cheapSizes.contains(op)))
        buffers.insert(result);
      else if (!fuses)
        demand = {};
      else if (isElementwise(op))
        demand = {above.loop, above.depth - depthOf(op), above.isRight};
      else // It asks for other elements than its own users do.
        demand = {op, above.depth - 1};
    }
    demands[op] = isa<tt::BroadcastOp, tt::SplitOp>(op) ? Demand() : demand;
  });
  return buffers;
}

} // namespace anytile::cpu
