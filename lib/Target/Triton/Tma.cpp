// Chooses the loads that go through TMA, and rewrites them.
//
// Stores stay as they are: TMA writes whole chunks of 16 bytes, and Triton does
// not wait for its writes to land.

#include "Dialect/Tile/TileBuilder.h"
#include "Launch/TensorMap.h"
#include "Target/Triton/Cuda.h"
#include "Transforms/Passes.h"

namespace anytile::cuda {

/// TMA pays in a long loop that only loads tiles and multiplies them by
/// `wgmma`. In attention it gains a few percent at some sizes, and loses ten at
/// others.
static bool isProductLoop(Operation *loop, BlockCopy::Dot least) {
  auto isLoaded = [](Value tile) {
    if (auto turned = tile.getDefiningOp<tt::TransOp>())
      tile = turned.getSrc();
    return tile.getDefiningOp<tt::LoadOp>() != nullptr;
  };
  bool hasDot = false;
  WalkResult walk = loop->walk([&](Operation *op) {
    auto dot = dyn_cast<tt::DotOp>(op);
    hasDot |= dot != nullptr;
    bool suits = dot ? rankOf(dot) == 2 &&
                           shapeOf(dot.getType())[0] >= least.rows &&
                           shapeOf(dot.getType())[1] >= least.columns &&
                           bitsOf(dot.getA().getType()) == 16 &&
                           isLoaded(dot.getA()) && isLoaded(dot.getB())
                     : op == loop || op->getNumRegions() == 0;
    return suits ? WalkResult::advance() : WalkResult::interrupt();
  });
  return isa<scf::ForOp>(loop) && isLongLoop(loop) && hasDot &&
         !walk.wasInterrupted();
}

static Value emitLoad(tt::LoadOp load, const TensorMap &map,
                      const Polynomials &polynomials) {
  auto kernel = load->getParentOfType<tt::FuncOp>();
  TileBuilder b(load);
  Type elementType = elementOf(load),
       stated = elementType.isInteger()
                    ? b.getIntegerType(bitsOf(elementType), /*isSigned=*/true)
                    : elementType;
  Shape box;
  for (const TensorMap::Axis &axis : map.axes)
    box.push_back(axis.box);
  SmallVector<Value> coordinates = map.emitCoordinates(b, polynomials);
  unsigned number = kernel.getNumArguments();
  (void)kernel.insertArgument(
      number,
      tt::DescriptorType::get(b.getContext(),
                              RankedTensorType::get(box, stated)),
      {}, load.getLoc());
  Value tile = b.reshape(
      b.make<tt::DescriptorLoadOp>(
          tileOf(box, elementType), kernel.getArgument(number), coordinates,
          tt::CacheModifier::None, tt::Eviction::Normal, Attribute()),
      ArrayRef(box).take_back(2));
  if (map.transposes)
    tile = b.transpose(tile, {1, 0});
  bool fillsZero = !load.getOther() || uniformConstant(load.getOther()) ==
                                           b.getZeroAttr(elementType);
  return fillsZero ? tile : b.select(load.getMask(), tile, load.getOther());
}

Raised raiseToTma(tt::FuncOp kernel, Tma extent, const Device &device) {
  Raised raised;
  if (!device.blockCopy || extent == Tma::Never)
    return raised;
  const BlockCopy &unit = *device.blockCopy;
  // A launcher passes all of a kernel's descriptors in one way.
  if (llvm::any_of(kernel.getArgumentTypes(),
                   llvm::IsaPred<tt::DescriptorType>))
    return raised;
  AddressAnalysis analysis(kernel);
  Polynomials polynomials;
  HostProgram host(polynomials);
  DenseSet<Operation *> safe = loadsBeforeAnyWrite(kernel);
  llvm::MapVector<Operation *, SmallVector<tt::LoadOp>> groups;
  kernel.walk([&](tt::LoadOp load) {
    if (rankOf(load) >= 2)
      groups[extent == Tma::WhereLegal ? load : load->getParentOp()].push_back(
          load);
  });
  SmallVector<std::pair<tt::LoadOp, TensorMap>, 0> planned;
  auto plan = [&](tt::LoadOp load) -> std::string {
    if (!safe.contains(load))
      return "it is volatile, or the kernel may have written memory before it";
    if (load.getCache() != tt::CacheModifier::None ||
        load.getEvict() != tt::Eviction::Normal)
      return "it has a cache hint";
    llvm::Expected<TensorMap> map =
        TensorMap::plan(load, unit, analysis, polynomials, host);
    if (!map)
      return toString(map.takeError());
    planned.emplace_back(load, *map);
    return {};
  };
  // The loads of one loop go together, since a mix of TMA and `cp.async` gains
  // nothing.
  for (auto &[owner, loads] : groups) {
    if (extent == Tma::WhereItPays &&
        !(unit.paysFrom && isProductLoop(owner, *unit.paysFrom)))
      continue;
    auto mark = host.mark();
    size_t before = planned.size();
    auto reasons = llvm::map_to_vector(loads, plan);
    bool isAll = planned.size() == before + loads.size();
    if (!isAll) {
      host.rewind(mark);
      planned.truncate(before);
    }
    for (auto [load, reason] : llvm::zip(loads, reasons))
      raised.loads.emplace_back(load.getLoc(),
                                isAll || !reason.empty()
                                    ? reason
                                    : "another load of its loop cannot use it");
  }
  if (planned.empty())
    return raised;
  llvm::json::Array descriptors;
  for (const auto &[load, map] : planned) {
    descriptors.push_back(map.describe(host));
    map.requireDisjointRows(host);
  }
  raised.host = host.toJson();
  raised.host["descriptors"] = std::move(descriptors);
  for (auto &[load, map] : planned)
    load.replaceAllUsesWith(emitLoad(load, map, polynomials));
  removeRedundancy(kernel->getParentOfType<ModuleOp>());
  return raised;
}

} // namespace anytile::cuda
