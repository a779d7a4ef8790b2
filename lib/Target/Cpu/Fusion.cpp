// Decides which tiles are recipes.
//
// Index arithmetic is cheap, and is repeated wherever it is used. Anything else
// is a recipe only if exactly one loop needs each of its lanes once.

#include "Analysis/AddressAnalysis.h"
#include "Target/Cpu/Plan.h"

#include "mlir/IR/Iterators.h"

namespace anytile::cpu {

/// The most ops that a cheap recipe may expand to, and the deepest other
/// recipe.
constexpr int kMaxCheapOps = 64, kMaxDepth = 128;
/// A dot repeats the recipes of its operands for each of its registers.
constexpr int kMaxDotDepth = 2;

/// Whether a tile is made of ranges and broadcasts alone, by a short search.
static bool isPattern(Value tile) {
  SmallVector<Value> pending = {tile};
  for (int budget = kMaxCheapOps; !pending.empty(); --budget) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!isTile(value) ||
        isa_and_nonnull<tt::BroadcastOp, tt::SplatOp, tt::MakeRangeOp,
                        arith::ConstantOp>(op))
      continue;
    if (!op || budget <= 0 || !isLanewise(op))
      return false;
    llvm::append_range(pending, op->getOperands());
  }
  return true;
}

bool turnsData(tt::TransOp op) {
  Type lane = elementOf(op.getType());
  return op.getOrder()[innerAxis(shapeOf(op.getType()))] !=
             static_cast<int>(innerAxis(shapeOf(op.getSrc()))) &&
         countLanes(shapeOf(op.getType())) > 1 && !isa<tt::PointerType>(lane) &&
         !lane.isInteger(1) && !isPattern(op.getSrc());
}

static bool canBeRecipe(Operation *op) {
  if (auto trans = dyn_cast<tt::TransOp>(op))
    return !turnsData(trans);
  return isLanewise(op) ||
         isa<arith::ConstantOp, ub::PoisonOp, tt::MakeRangeOp, tt::SplatOp,
             tt::ExpandDimsOp, tt::BroadcastOp, tt::ReshapeOp, tt::SplitOp,
             tt::GatherOp, tile::SliceOp>(op);
}

static bool isCheap(Operation *op) {
  if (!isLanewise(op))
    return !isa<tt::GatherOp>(op);
  if (isa<arith::ExtFOp, tt::BitcastOp>(op))
    return true;
  auto isFloat = [](Type type) { return isa<FloatType>(elementOf(type)); };
  return !isa<tt::ExternOp>(op) &&
         llvm::none_of(op->getOperandTypes(), isFloat) &&
         llvm::none_of(op->getResultTypes(), isFloat);
}

/// Whether a user takes the address of this operand.
static bool needsBuffer(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<tt::DotOp, tt::GatherOp>(user))
    return use.getOperandNumber() == 0;
  if (auto trans = dyn_cast<tt::TransOp>(user))
    return turnsData(trans);
  if (isa<tt::ReshapeOp>(user))
    return !axisPlaces(user);
  // A yield overwrites the buffers that a recipe made in the loop may read.
  return isa<scf::YieldOp>(user) && isa<scf::ForOp>(user->getParentOp()) &&
         use.get().getParentBlock() == user->getBlock();
}

namespace {

/// Who evaluates the operands of an op: once for each lane of `loop`, with room
/// for `depth` more ops. A null `loop` stands for more than once.
struct Demand {
  Operation *loop = nullptr;
  int depth = 0;
};

} // namespace

static Demand demandOn(Value tile,
                       const DenseMap<Operation *, Demand> &demands) {
  std::optional<Demand> all;
  for (Operation *user : tile.getUsers()) {
    Demand demand = demands.lookup(user);
    if (user->getBlock() != tile.getParentBlock() ||
        (all && all->loop != demand.loop))
      return {};
    all = {demand.loop, std::min(demand.depth, all.value_or(demand).depth)};
  }
  return all.value_or(Demand());
}

DenseSet<Value> chooseBuffers(tt::FuncOp kernel) {
  DenseMap<Operation *, int> cheapSizes;
  kernel.walk([&](Operation *op) {
    if (!canBeRecipe(op) || !isCheap(op) || !isTile(op->getResult(0)))
      return;
    int size = 1;
    for (Value operand : op->getOperands())
      size += cheapSizes.lookup(operand.getDefiningOp());
    if (size <= kMaxCheapOps)
      cheapSizes[op] = size;
  });

  DenseSet<Value> buffers;
  DenseMap<Operation *, Demand> demands;
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        buffers.insert_range(llvm::make_filter_range(
            region.getArguments(), [](Value it) { return isTile(it); }));
    Demand demand{op, isa<tt::DotOp>(op) ? kMaxDotDepth : kMaxDepth};
    for (Value result : op->getResults()) {
      if (!isTile(result))
        continue;
      Demand above = demandOn(result, demands);
      bool fuses = above.loop && above.depth > 0;
      if (!canBeRecipe(op) || llvm::any_of(result.getUses(), needsBuffer) ||
          (!fuses && !cheapSizes.contains(op)))
        buffers.insert(result);
      else // An op that moves lanes asks for other lanes than its own users do.
        demand = fuses
                     ? Demand{isLanewise(op) ? above.loop : op, above.depth - 1}
                     : Demand();
    }
    demands[op] = isa<tt::BroadcastOp, tt::SplitOp>(op) ? Demand() : demand;
  });
  return buffers;
}

} // namespace anytile::cpu
