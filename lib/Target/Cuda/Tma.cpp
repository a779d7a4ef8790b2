// Chooses the loads that go through TMA, and rewrites them.
//
// Stores stay as they are: TMA writes whole chunks of 16 bytes, and Triton does
// not wait for its writes to land.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Cuda/Cuda.h"
#include "Target/Cuda/TensorMap.h"
#include "Transforms/Passes.h"

namespace anytile::cuda {

/// Triton puts no fence between a write through pointers and a read by TMA, so
/// only the loads that nothing can have written for are safe.
static DenseSet<Operation *> loadsBeforeAnyWrite(tt::FuncOp kernel) {
  DenseSet<Operation *> loads;
  auto mayWrite = [](Operation *op) {
    auto visit = [](Operation *inner) {
      return isa<tt::CallOp>(inner) || (inner->getNumRegions() == 0 &&
                                        hasEffect<MemoryEffects::Write>(inner))
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    return op->walk(visit).wasInterrupted();
  };
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != kernel && !isa<scf::IfOp>(op) && mayWrite(op))
      return WalkResult::interrupt();
    if (isa<tt::LoadOp>(op))
      loads.insert(op);
    return WalkResult::advance();
  });
  return loads;
}

/// TMA pays in a long loop that only loads tiles and multiplies them by
/// `wgmma`. In attention it gains a few percent at some sizes, and loses ten at
/// others.
static bool isProductLoop(Operation *loop) {
  constexpr int64_t kLeastRows = 64, kLeastColumns = 32;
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
                           shapeOf(dot.getType())[0] >= kLeastRows &&
                           shapeOf(dot.getType())[1] >= kLeastColumns &&
                           bitsOf(dot.getA().getType()) == 16 &&
                           isLoaded(dot.getA()) && isLoaded(dot.getB())
                     : op == loop || op->getNumRegions() == 0;
    return suits ? WalkResult::advance() : WalkResult::interrupt();
  });
  return isa<scf::ForOp>(loop) && isLongLoop(loop) && hasDot &&
         !walk.wasInterrupted();
}

static Value emit(TileBuilder &b, const Polynomial &polynomial,
                  const Polynomials &polynomials) {
  Value sum = b.integer(b.getI32Type(), 0);
  for (const auto &[atoms, factor] : polynomial.terms) {
    Value product = b.integer(b.getI32Type(), factor);
    for (unsigned number : atoms) {
      auto [value, loop, isKnown] = polynomials[number];
      if (loop)
        value = b.createOrFold<arith::DivUIOp>(
            b.createOrFold<arith::SubIOp>(loop.getInductionVar(),
                                          loop.getLowerBound()),
            loop.getStep());
      else if (value.getType().isInteger(1))
        value = b.make<arith::ExtUIOp>(b.getI32Type(), value);
      product = b.createOrFold<arith::MulIOp>(b.resize(value, 32), product);
    }
    sum = b.createOrFold<arith::AddIOp>(product, sum);
  }
  return sum;
}

static Value emitLoad(tt::LoadOp load, const TensorMap &map,
                      const Polynomials &polynomials) {
  auto kernel = load->getParentOfType<tt::FuncOp>();
  TileBuilder b(load);
  Type lane = elementOf(load),
       stated = lane.isInteger()
                    ? b.getIntegerType(bitsOf(lane), /*isSigned=*/true)
                    : lane;
  Shape box;
  SmallVector<Value> coordinates;
  for (const TensorMap::Axis &axis : map.axes) {
    box.push_back(axis.box);
    Value at = emit(b, axis.coordinate, polynomials);
    coordinates.push_back(
        axis.wraps
            ? b.make<arith::RemUIOp>(at, emit(b, *axis.extent, polynomials))
            : at);
  }
  unsigned number = kernel.getNumArguments();
  (void)kernel.insertArgument(
      number,
      tt::DescriptorType::get(b.getContext(),
                              RankedTensorType::get(box, stated)),
      {}, load.getLoc());
  Value tile =
      b.reshape(b.make<tt::DescriptorLoadOp>(
                    tileOf(box, lane), kernel.getArgument(number), coordinates,
                    tt::CacheModifier::None, tt::Eviction::Normal, Attribute()),
                ArrayRef(box).take_back(2));
  if (map.transposes)
    tile = b.transpose(tile, {1, 0});
  bool fillsZero = !load.getOther() ||
                   uniformConstant(load.getOther()) == b.getZeroAttr(lane);
  return fillsZero ? tile : b.select(load.getMask(), tile, load.getOther());
}

Raised raiseToTma(tt::FuncOp kernel, Tma extent) {
  Raised raised;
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
        TensorMap::plan(load, analysis, polynomials, host);
    if (!map)
      return toString(map.takeError());
    planned.emplace_back(load, *map);
    return {};
  };
  // The loads of one loop go together, since a mix of TMA and `cp.async` gains
  // nothing.
  for (auto &[owner, loads] : groups) {
    if (extent == Tma::WhereItPays && !isProductLoop(owner))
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
  for (const auto &[load, map] : planned)
    descriptors.push_back(map.describe(host));
  raised.host = host.toJson();
  raised.host["descriptors"] = std::move(descriptors);
  for (auto &[load, map] : planned)
    load.replaceAllUsesWith(emitLoad(load, map, polynomials));
  removeRedundancy(kernel->getParentOfType<ModuleOp>());
  return raised;
}

} // namespace anytile::cuda
