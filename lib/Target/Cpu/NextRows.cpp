#include "Target/Cpu/NextRows.h"

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Cpu/Plan.h"

#include "mlir/IR/IRMapping.h"

namespace anytile::cpu {

/// The most ops that are repeated for one load.
constexpr int kMaxRepeatedOps = 256;

namespace {

/// Computes values as a loop's next round will. That round must be sure to run,
/// and the loop must write nothing, so that each load is one that it does too.
class NextRound {
public:
  NextRound(TileBuilder &b, scf::ForOp loop) : b(b), loop(loop) {}

  /// Null if it cannot be known yet.
  Value next(Value value) { return copy(value, /*isNext=*/true); }

  bool hasLoaded = false;

private:
  Value copy(Value value, bool isNext) {
    if (loop.isDefinedOutsideOfLoop(value))
      return value;
    IRMapping &copies = isNext ? inNextRound : inThisRound;
    if (Value known = copies.lookupOrNull(value))
      return known;
    if (auto argument = dyn_cast<BlockArgument>(value))
      return isNext ? advance(argument) : value;
    Operation *op = value.getDefiningOp();
    bool isLoad = isa<tt::LoadOp, tile::LoadOp>(op);
    if (--budget < 0 || op->getNumRegions() > 0 || mayRoundDifferently(op) ||
        (!isLoad && !isMemoryEffectFree(op)))
      return {};
    for (Value operand : op->getOperands()) {
      Value other = copy(operand, isNext);
      if (!other)
        return {};
      copies.map(operand, other);
    }
    hasLoaded |= isLoad;
    b.clone(*op, copies);
    return copies.lookup(value);
  }

  Value advance(BlockArgument argument) {
    if (argument == loop.getInductionVar())
      return b.make<arith::AddIOp>(argument, loop.getStep());
    return copy(loop.getTiedLoopYieldedValue(argument)->get(),
                /*isNext=*/false);
  }

  TileBuilder &b;
  scf::ForOp loop;
  IRMapping inThisRound, inNextRound;
  int budget = kMaxRepeatedOps;
};

} // namespace

static bool onlyReads(scf::ForOp loop) {
  WalkResult walk = loop.getBody()->walk([](Operation *op) {
    auto load = dyn_cast<tt::LoadOp>(op);
    bool isHarmless = load ? !load.getIsVolatile()
                           : isa<tile::LoadOp, scf::ForOp, scf::IfOp>(op) ||
                                 isMemoryEffectFree(op);
    return isHarmless ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !walk.wasInterrupted();
}

static void addPrefetch(tile::LoadOp load, scf::ForOp loop) {
  TileBuilder b(load);
  b.setInsertionPointAfter(load);
  Value left =
      b.make<arith::SubIOp>(loop.getUpperBound(), loop.getInductionVar());
  auto branch = b.make<scf::IfOp>(
      b.make<arith::CmpIOp>(arith::CmpIPredicate::ugt, left, loop.getStep()));
  b.setInsertionPointToStart(branch.thenBlock());
  NextRound round(b, loop);
  Value pointers = round.next(load.getPtr());
  if (pointers && round.hasLoaded)
    b.make<tile::PrefetchOp>(pointers);
  else
    branch.erase();
}

void prefetchNextRows(ModuleOp module) {
  SmallVector<tile::LoadOp> loads;
  module.walk([&](scf::ForOp loop) {
    if (!onlyReads(loop))
      return;
    for (tile::LoadOp load : loop.getOps<tile::LoadOp>())
      if (ArrayRef<int64_t> shape = shapeOf(load.getType());
          shape[innerAxis(shape)] * bytesOf(load.getType()) >= kLineBytes &&
          bytesOfTile(load) <= kMaxFetchedBytes)
        loads.push_back(load);
  });
  for (tile::LoadOp load : loads)
    addPrefetch(load, cast<scf::ForOp>(load->getParentOp()));
}

} // namespace anytile::cpu
