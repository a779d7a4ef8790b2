#include "Target/Hopper/Workload.h"

#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Target/Triton/Cuda.h"
#include "Transforms/Merge/Merge.h"
#include "Transforms/TilePass.h"

namespace anytile::hopper {

/// Whether a loop has one product of fp8, and loads at most a scale for each
/// row and one for all the columns.
static bool scalesBlocks(scf::ForOp loop) {
  auto products = loop.getOps<sm90::MmaOp>();
  if (!llvm::hasSingleElement(products) ||
      contains<tt::StoreOp, sm90::StoreBoxOp, sm90::ReadOp, tt::ReduceOp>(loop))
    return false;
  sm90::MmaOp product = *products.begin();
  auto visit = [&](tt::LoadOp load) {
    return WalkResult(success(countElements(shapeOf(load.getType())) <=
                                  shapeOf(product.getType())[0] ||
                              load->hasAttr(kSeldomRuns)));
  };
  return !product.getC() && elementOf(product).isF32() &&
         sharedTileOf(product.getB()).elementBytes == 1 &&
         !loop.walk(visit).wasInterrupted();
}

bool Workload::hasSmallTile() const {
  constexpr int64_t kMostElements = 128 * 128;
  return isMatmul() && rows * 2 * widestProduct <= kMostElements;
}

Workload Workload::of(tt::FuncOp kernel) {
  Workload work{.rows = rowsOf(kernel),
                .onlyAccumulates = true,
                .onlyScalesBlocks = true};
  llvm::MapVector<Operation *, int64_t> registers;
  kernel.walk([&](sm90::MmaOp product) {
    // A thread holds half a register of each column of sums. A product that
    // adds to another's result needs none of its own.
    scf::ForOp loop = loopAround(product);
    work.multipliesBytes |= sharedTileOf(product.getB()).elementBytes == 1;
    work.widestProduct =
        std::max(work.widestProduct, shapeOf(product.getType())[1] / 2);
    if (!product.getC() || !product.getC().getDefiningOp<sm90::MmaOp>())
      registers[loop ? loop : product.getOperation()] +=
          shapeOf(product.getType())[1] / 2;
  });
  for (auto [owner, count] : registers) {
    // A member that takes its turn works on a copy of the sums.
    int64_t copied = owner->hasAttr(merge::kFewRounds) ? work.widestProduct : 0;
    work.operandRegisters = std::max(work.operandRegisters, count + copied);
    auto loop = dyn_cast<scf::ForOp>(owner);
    work.onlyAccumulates &= loop && accumulatingProductOf(loop);
    std::optional<Rotation> rotation = loop ? Rotation::of(loop) : std::nullopt;
    bool takesGradients = loop && independentProductsOf(loop).size() > 1;
    work.hasGradientLoop |= takesGradients;
    bool scales = loop && scalesBlocks(loop);
    work.onlyScalesBlocks &= scales;
    work.hasOtherProducts |= !rotation && !takesGradients && !scales &&
                             !(loop && accumulatingProductOf(loop));
    work.hasLongLoop |= loop && cuda::isLongLoop(loop);
    if (rotation) {
      work.canRotate = true;
      work.rotationRegisters = std::max(
          work.rotationRegisters, shapeOf(rotation->second.getA())[1] / 4);
    }
  }
  for (sm90::RingOp ring : kernel.getOps<sm90::RingOp>())
    (ring.getStreams() ? work.streamedBytes : work.fixedBytes) +=
        sharedTileOf(ring).slotBytes();
  work.hadOddDescriptors = kernel->hasAttr(kHadOddDescriptors);
  work.hadFewRows = kernel->hasAttr(merge::kHadFewRows);
  Lengths lengths = lengthsOf(kernel);
  work.maySkipLoops = lengths == Lengths::MaySkip;
  work.isUneven = lengths != Lengths::Equal;
  work.hasLoadedLengths = lengths == Lengths::Loaded;
  work.gathers = contains<sm90::CopyRowsOp>(kernel);
  work.grows = growingAxisOf(kernel).has_value();
  kernel.walk([&](sm90::CopyBoxOp copy) {
    work.hasGuards |= copy.getGuard() != nullptr;
  });
  return work;
}

} // namespace anytile::hopper
