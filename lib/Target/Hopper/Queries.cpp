#include "Target/Hopper/Queries.h"

#include "Transforms/Merge/Dependence.h"
#include "Transforms/Merge/Merge.h"
#include "Transforms/MergePoints.h"
#include "Transforms/TilePass.h"

namespace anytile::hopper {

int64_t rowsOf(tt::FuncOp kernel) {
  int64_t rows = 0;
  kernel.walk([&](Operation *op) {
    if (!isa<tt::DotOp, sm90::MmaOp>(op))
      return WalkResult::advance();
    rows = shapeOf(op->getResult(0))[0];
    return WalkResult::interrupt();
  });
  return rows;
}

bool hasWholeRows(Type tile, int64_t rows) {
  ArrayRef<int64_t> shape = shapeOf(tile);
  return shape.size() == 2 && shape[0] == rows && shape[1] % 8 == 0 &&
         elementOf(tile).isIntOrFloat() &&
         llvm::is_contained({16U, 32U}, bitsOf(tile));
}

scf::ForOp loopAround(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop && loop->hasAttr(kIndependentRounds) ? scf::ForOp() : loop;
}

bool mayWriteLike(tt::FuncOp kernel, Value loaded) {
  auto visit = [&](Operation *op) {
    if (!isa<tt::StoreOp, sm90::StoreBoxOp>(op))
      return WalkResult::advance();
    Value stored = op->getOperand(isa<tt::StoreOp>(op) ? 1 : 0);
    return WalkResult(success(isa<FloatType>(elementOf(stored)) !=
                              isa<FloatType>(elementOf(loaded))));
  };
  return kernel.walk(visit).wasInterrupted();
}

SharedTile sharedTileOf(Value ringOrSlot) {
  sm90::RingOp ring = sm90::ringOf(ringOrSlot);
  ArrayRef<int64_t> shape = shapeOf(ring.getTile());
  return {shape[0], shape[1], bytesOf(ring.getTile()), ring.getWideTail()};
}

/// The products of a loop, unless one is inside more control flow.
static SmallVector<sm90::MmaOp> productsOf(scf::ForOp loop) {
  SmallVector<sm90::MmaOp> products;
  WalkResult walk = loop.walk([&](sm90::MmaOp product) {
    products.push_back(product);
    return product->getParentOp() == loop ? WalkResult::advance()
                                          : WalkResult::interrupt();
  });
  return walk.wasInterrupted() ? SmallVector<sm90::MmaOp>() : products;
}

/// The argument of the loop that takes `result` to the next round, if that is
/// its only use.
static BlockArgument carrierOf(scf::ForOp loop, Value result) {
  if (!result.hasOneUse() ||
      *result.user_begin() != loop.getBody()->getTerminator())
    return {};
  return loop.getRegionIterArg(result.use_begin()->getOperandNumber());
}

sm90::MmaOp accumulatingProductOf(scf::ForOp loop) {
  SmallVector<sm90::MmaOp> products = productsOf(loop);
  if (products.size() != 1)
    return {};
  sm90::MmaOp product = products[0];
  BlockArgument sums = carrierOf(loop, product);
  bool accumulates = sums && product.getC() == sums && sums.hasOneUse();
  return accumulates && !isTile(product.getA()) ? product : sm90::MmaOp();
}

SmallVector<sm90::MmaOp> independentProductsOf(scf::ForOp loop) {
  SmallVector<sm90::MmaOp> products = productsOf(loop);
  if (products.size() < 3 || contains<tt::StoreOp, sm90::StoreBoxOp>(loop))
    return {};
  llvm::erase_if(products, [](sm90::MmaOp product) {
    return product.getC() || isTile(product.getA());
  });
  return products;
}

/// Whether an op is cheaper to run in the next round than its result is to
/// carry there.
static bool isBetterDeferred(Operation *op) {
  return isa<sm90::WaitOp, arith::TruncFOp, tt::BroadcastOp, tt::ExpandDimsOp,
             tt::SplatOp>(op);
}

std::optional<Rotation> Rotation::of(scf::ForOp loop) {
  SmallVector<sm90::MmaOp> products = productsOf(loop);
  if (products.size() != 2)
    return std::nullopt;
  Rotation rotation{products[0], products[1]};
  DenseSet<Operation *> &deferred = rotation.deferred;
  BlockArgument sums = carrierOf(loop, rotation.second);
  if (!sums || !isTile(rotation.second.getA()))
    return std::nullopt;

  // All that the sums reach on their way to the second product goes with it.
  deferred.insert(rotation.second);
  SmallVector<Operation *> reached(sums.getUsers());
  while (!reached.empty()) {
    Operation *user = reached.pop_back_val();
    if (!deferred.insert(user).second)
      continue;
    if (user->getParentOp() != loop || !isElementwise(user))
      return std::nullopt;
    llvm::append_range(reached, user->getUsers());
  }
  auto isDeferred = [&](Operation *op) { return deferred.contains(op); };
  for (Operation &op : *loop.getBody())
    if (isDeferred(&op) && &op != rotation.second)
      rotation.rescaling.push_back(&op);
  for (Operation &op : llvm::reverse(*loop.getBody())) {
    if (isBetterDeferred(&op) && llvm::all_of(op.getUsers(), isDeferred))
      deferred.insert(&op);
    // Each copy stands just before its wait.
    if (isCopy(&op) && isDeferred(op.getNextNode()))
      deferred.insert(&op);
    auto needsRows = [&](Operation *user) {
      return rotation.addressing.contains(user) ||
             (isa<sm90::CopyRowsOp>(user) && isDeferred(user));
    };
    if (op.getNumResults() == 1 && op.getNumRegions() == 0 &&
        isTile(op.getResult(0)) &&
        !isa<FloatType>(elementOf(op.getResult(0))) && !op.use_empty() &&
        llvm::all_of(op.getUsers(), needsRows)) {
      rotation.addressing.insert(&op);
      deferred.insert(&op);
    }
  }
  if (auto narrowing = rotation.second.getA().getDefiningOp<arith::TruncFOp>();
      narrowing && isDeferred(narrowing))
    rotation.narrowing = narrowing;
  Operation *wait = rotation.second.getB().getDefiningOp();
  if (!isDeferred(wait) || contains<tt::StoreOp, sm90::StoreBoxOp>(loop))
    return std::nullopt;
  return rotation;
}

namespace {

/// What a scalar is computed from.
struct Sources {
  /// A bit for each axis of the grid whose id it uses directly, and for each
  /// whose id is in the address of a load that it uses.
  unsigned axes = 0;
  unsigned loadedAxes = 0;
  bool isLoaded = false;

  explicit Sources(Value scalar) {
    SetVector<std::pair<Value, unsigned *>> reached;
    reached.insert({scalar, &axes});
    for (size_t next = 0; next < reached.size(); ++next) {
      auto [value, bits] = reached[next];
      Operation *op = value.getDefiningOp();
      if (!op)
        continue;
      if (auto id = dyn_cast<tt::ProgramIdOp>(op))
        *bits |= 1U << static_cast<unsigned>(id.getAxis());
      isLoaded |= isa<tt::LoadOp>(op);
      for (Value operand : op->getOperands())
        reached.insert({operand, isa<tt::LoadOp>(op) ? &loadedAxes : bits});
      for (Value source : sourcesOf(value))
        reached.insert({source, bits});
      isLoaded |= isa<scf::WhileOp>(op) && contains<tt::LoadOp>(op);
    }
  }
};

} // namespace

/// A bit for each axis of the grid whose id counts blocks of the dots' rows.
static unsigned rowAxesOf(tt::FuncOp kernel) {
  unsigned axes = 0;
  std::array<int64_t, 3> group = merge::groupOf(kernel);
  int64_t rows = rowsOf(kernel) / *llvm::max_element(group);
  kernel.walk([&](arith::MulIOp product) {
    if (tt::ProgramIdOp id = merge::programIdIn(product.getLhs());
        id && uniformInteger(product.getRhs()) == rows)
      axes |= 1U << static_cast<unsigned>(id.getAxis());
  });
  return axes;
}

std::optional<unsigned> growingAxisOf(tt::FuncOp kernel) {
  std::optional<unsigned> axis;
  unsigned rowAxes = rowAxesOf(kernel);
  kernel.walk([&](scf::ForOp loop) {
    if (loop->hasAttr(kIndependentRounds))
      return;
    Sources end(loop.getUpperBound());
    // A table of lengths for each block of rows most often has a causal mask.
    if (end.axes == 0 && (end.loadedAxes & rowAxes) != 0)
      axis = llvm::countr_zero(end.loadedAxes & rowAxes);
    if (llvm::has_single_bit(end.axes) &&
        Sources(loop.getLowerBound()).axes == 0)
      axis = llvm::countr_zero(end.axes);
  });
  return axis;
}

bool isDividedAlong(tt::FuncOp kernel, unsigned axis) {
  auto hasLoop = [](Region &arm) { return !arm.getOps<scf::ForOp>().empty(); };
  return llvm::any_of(kernel.getOps<scf::IfOp>(), [&](scf::IfOp branch) {
    Sources condition(branch.getCondition());
    return condition.axes == 1U << axis && !condition.isLoaded &&
           llvm::all_of(branch->getRegions(), hasLoop);
  });
}

Lengths lengthsOf(tt::FuncOp kernel) {
  Lengths lengths = Lengths::Equal;
  kernel.walk([&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    auto branch = dyn_cast<scf::IfOp>(op);
    if ((!loop && !(branch && contains<scf::ForOp>(branch))) ||
        op->hasAttr(kIndependentRounds))
      return;
    Sources end(loop ? loop.getUpperBound() : branch.getCondition());
    if (end.isLoaded)
      lengths = std::max(lengths, loop ? Lengths::Loaded : Lengths::MaySkip);
    else if (end.axes != 0)
      lengths = std::max(lengths, Lengths::ByProgram);
  });
  return lengths;
}

} // namespace anytile::hopper
