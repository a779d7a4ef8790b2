// Decides how each tile reaches the tensor cores, and how it leaves them.
//
// An operand that is loaded goes through a ring, and never enters registers.
// Any other load of whole rows, such as a bias for each score, goes through one
// too where TMA can make it. All that this assumes of the arguments, the host
// checks before a launch. What the host cannot know, the kernel checks itself.

#include "Launch/Overlap.h"
#include "Target/Hopper/Chunks.h"
#include "Target/Hopper/Elements.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/MovableBox.h"
#include "Target/Hopper/Queries.h"
#include "Target/Hopper/RingPool.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/Merge/Merge.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::hopper {
namespace {

using cuda::TensorMap;
namespace json = llvm::json;

/// An operand of a dot, seen through any transposes.
struct Operand {
  Value tile;
  bool isTransposed = false;

  explicit Operand(Value value) : tile(value) {
    while (auto transpose = tile.getDefiningOp<tt::TransOp>()) {
      isTransposed ^= transpose.getOrder()[0] == 1;
      tile = transpose.getSrc();
    }
  }
};

struct StagedLoad {
  TensorMap map;
  /// See `MovableBox`.
  bool isMovable = false;
  /// Whether threads copy it in chunks. Its map then says only if it
  /// transposes.
  bool isGathered = false;
  /// Whether some product sums along the rows of its box.
  bool needsWideTail = false;
  Value slot;
};

bool hasExtentsInEights(tt::LoadOp load) {
  return llvm::all_of(shapeOf(load.getType()),
                      [](int64_t extent) { return extent % 8 == 0; });
}

/// A zero of fp8 arrives as a conversion of a wider one.
bool fillsWithZero(tt::LoadOp load) {
  Value other = load.getOther();
  while (other &&
         isa_and_nonnull<tt::SplatOp, tt::FpToFpOp>(other.getDefiningOp()))
    other = other.getDefiningOp()->getOperand(0);
  return !other ||
         uniformConstant(other) == Builder(load).getZeroAttr(elementOf(other));
}

/// A copy of a tile and of the tiles that it is made from. A loaded vector of
/// indices can then lie in registers as its one use needs it.
Value unshare(Value tile, IRMapping &copies, unsigned depth = 0) {
  Operation *op = tile.getDefiningOp();
  if (!isTile(tile) || !op || op->getNumRegions() > 0 || isa<tt::DotOp>(op) ||
      depth > kMaxScalarDepth)
    return tile;
  if (!copies.contains(tile)) {
    for (Value operand : op->getOperands())
      unshare(operand, copies, depth + 1);
    OpBuilder b(op->getContext());
    b.setInsertionPointAfter(op);
    b.clone(*op, copies);
  }
  return copies.lookup(tile);
}

class Stager {
public:
  Stager(tt::FuncOp kernel, const Device &device)
      : kernel(kernel), device(device), unit(*device.blockCopy),
        analysis(kernel), host(polynomials),
        safeLoads(cuda::loadsBeforeAnyWrite(kernel)), rows(rowsOf(kernel)),
        rings(kernel) {}

  LogicalResult run() {
    SmallVector<tt::DotOp> dots;
    kernel.walk([&](tt::DotOp dot) { dots.push_back(dot); });
    for (tt::DotOp dot : dots)
      if (failed(planOperand(dot, dot.getAMutable())) ||
          failed(planOperand(dot, dot.getBMutable())))
        return failure();
    kernel.walk([&](tt::LoadOp load) { planOtherLoad(load); });
    kernel.walk([&](tt::StoreOp store) { planStore(store); });
    requireSmallGrid();

    // The host's program reads the kernel as it was, so it is finished first.
    SmallVector<std::pair<tt::LoadOp, json::Object>> described;
    kernel.walk([&](tt::LoadOp load) {
      if (!staged.contains(load))
        return;
      rings.expect(load);
      described.emplace_back(load, staged[load].isGathered
                                       ? json::Object()
                                       : staged[load].map.describe(host));
    });
    json::Object program = host.toJson();
    for (auto &[load, description] : described)
      staged[load].isGathered ? emitGather(load) : emitCopy(load, description);
    program["descriptors"] = std::move(descriptors);
    kernel->setAttr(
        kHostProgram,
        StringAttr::get(
            kernel.getContext(),
            llvm::formatv("{0}", json::Value(std::move(program))).str()));
    kernel.walk([&](tt::StoreOp store) { keepInShared(store); });
    for (auto &[store, view, needsGuard] : boxStores)
      emitStore(store, view, needsGuard);
    for (tt::DotOp dot : dots)
      emitProduct(dot);
    for (auto &[load, description] : described)
      if (failed(replaceOtherUses(load)))
        return failure();
    return success();
  }

private:
  /// Returns why TMA cannot make the load, or nothing.
  std::string plan(tt::LoadOp load) {
    if (staged.contains(load))
      return {};
    if (!fillsWithZero(load))
      return "its masked elements are not zero";
    if (!hasExtentsInEights(load))
      return "an extent is not a multiple of 8";
    auto mark = host.mark();
    llvm::Expected<TensorMap> map =
        TensorMap::plan(load, unit, analysis, polynomials, host);
    bool isMovable = !map && canMove(load);
    if (isMovable) {
      consumeError(map.takeError());
      map = TensorMap::planMovable(load, unit, analysis, polynomials, host);
    }
    if (!map)
      return toString(map.takeError());
    if (!safeLoads.contains(load) &&
        (isMovable ||
         !cuda::requireNoOverlap(kernel, *map, analysis, polynomials, host))) {
      host.rewind(mark);
      return "the kernel may have written memory before it";
    }
    staged[load] = {*map, isMovable};
    return {};
  }

  bool planGather(tt::LoadOp load) {
    if (!safeLoads.contains(load) || !fillsWithZero(load) ||
        !hasExtentsInEights(load))
      return false;
    std::optional<unsigned> axis = chunkAxisOf(load, host);
    if (axis)
      staged[load] = {.map = {.transposes = axis == 0}, .isGathered = true};
    return axis.has_value();
  }

  static bool canMove(tt::LoadOp load) {
    return isComputedFromScalars(load.getPtr()) &&
           (!load.getMask() || isComputedFromScalars(load.getMask()));
  }

  LogicalResult planOperand(tt::DotOp dot, OpOperand &use) {
    bool isLeft = &use == &dot.getAMutable();
    Operand operand(use.get());
    auto load = operand.tile.getDefiningOp<tt::LoadOp>();
    if (!load && !isLeft)
      return emitError(dot.getLoc())
             << "a dot's second operand must come straight from a load";
    if (shapeOf(dot.getA())[1] % 8 != 0)
      return emitError(dot.getLoc()) << "a dot's depth must be a multiple of 8";
    bool isBytes = bitsOf(operand.tile.getType()) == 8;
    if (isBytes && (!load || shapeOf(dot.getA())[1] % kChunkBytes != 0))
      return emitError(dot.getLoc())
             << "operands of 8 bits must come straight from loads, with a "
                "depth that is a multiple of 16";
    if (!load)
      return success();
    if (std::string obstacle = plan(load); !obstacle.empty()) {
      // The consumers can load such a tile. But that takes long enough to
      // matter in a program of few rows.
      bool isLoadedOnce = isLeft && !isBytes && !loopAround(load);
      bool isGathered =
          (!isLoadedOnce || kernel->hasAttr(merge::kHadFewRows)) &&
          planGather(load);
      if (isLoadedOnce && !isGathered)
        return success();
      if (!isGathered)
        return emitError(load.getLoc())
               << "TMA cannot make this load: " << obstacle;
    }
    StagedLoad &entry = staged[load];
    bool sumsAlongRows =
        (operand.isTransposed != entry.map.transposes) == isLeft;
    if (isBytes && sumsAlongRows)
      return emitError(load.getLoc())
             << "an operand of 8 bits must be contiguous along the dot's depth";
    entry.needsWideTail |= sumsAlongRows;
    return success();
  }

  void planOtherLoad(tt::LoadOp load) {
    if (hasWholeRows(load.getType(), rows) &&
        View(analysis, *Access::of(load)).runAxis == 1)
      plan(load);
  }

  void planScatter(tt::StoreOp store) {
    auto mark = host.mark();
    Type tile = store.getValue().getType();
    if (bitsOf(tile) == 16 && shapeOf(tile)[1] % 32 == 0 &&
        chunkAxisOf(store, host) == 1)
      store->setAttr(kInChunks, UnitAttr::get(store.getContext()));
    else
      host.rewind(mark);
  }

  void planStore(tt::StoreOp store) {
    if (!hasWholeRows(store.getValue().getType(), rows))
      return;
    View view(analysis, *Access::of(store));
    if (!view.address.isStrided() || view.mask.holes || view.runAxis != 1 ||
        view.guard.is(0) ||
        !view.strides[1].is(bytesOf(store.getValue().getType())))
      return planScatter(store);
    auto mark = host.mark();
    host.require(host.of(view.guard), "its index arithmetic may overflow");
    bool needsGuard = host.isBlindSince(mark);
    if (needsGuard)
      host.rewind(mark);
    boxStores.emplace_back(store, view, needsGuard);
  }

  /// Programs may be numbered in one i32, with room to step past the last.
  void requireSmallGrid() {
    for (auto [axis, most] : llvm::enumerate(device.maxGrid))
      host.require(host.add("less", host.add("programs", axis),
                            host.constant(most + 1LL)),
                   "the grid is too large");
    host.require(
        host.add("less", host.countPrograms(), host.constant(int64_t{1} << 30)),
        "the grid is too large");
  }

  void emitGather(tt::LoadOp load) {
    StagedLoad &entry = staged[load];
    TileBuilder b(load);
    Value pointers = load.getPtr(),
          kept = countKept(b, load, entry.map.transposes ? 0 : 1);
    if (entry.map.transposes) {
      pointers = b.transpose(pointers, {1, 0});
      kept = b.transpose(kept, {1, 0});
    }
    sm90::RingOp ring =
        rings.ringFor(load, {tileOf(shapeOf(pointers), elementOf(load)),
                             entry.needsWideTail, /*gathered=*/true});
    IRMapping copies;
    b.make<sm90::CopyRowsOp>(ring, unshare(pointers, copies),
                             unshare(kept, copies));
    entry.slot = b.make<sm90::WaitOp>(b.getType<sm90::SlotType>(), ring);
  }

  void emitCopy(tt::LoadOp load, const json::Object &description) {
    StagedLoad &entry = staged[load];
    ArrayRef<TensorMap::Axis> axes = entry.map.axes;
    Type tile = tileOf({axes.end()[-2].box, axes.back().box}, elementOf(load));
    sm90::RingOp ring = rings.ringFor(load, {tile, entry.needsWideTail});
    TileBuilder b(load);
    SmallVector<Value> maps;
    for (SharedTile::Box box : sharedTileOf(ring).boxes()) {
      json::Array extents;
      for (const TensorMap::Axis &axis : axes.drop_back())
        extents.push_back(axis.box);
      extents.push_back(box.columns);
      json::Object descriptor = description;
      descriptor["box"] = std::move(extents);
      descriptor["swizzle"] = box.pitch;
      descriptor["element_bytes"] = bytesOf(tile);
      descriptors.push_back(std::move(descriptor));
      unsigned number = kernel.getNumArguments();
      (void)kernel.insertArgument(number, b.getType<sm90::TensorMapType>(), {},
                                  load.getLoc());
      maps.push_back(kernel.getArgument(number));
    }
    Placement place =
        entry.isMovable
            ? placeMovableBox(b, entry.map, View(analysis, *Access::of(load)),
                              polynomials)
            : Placement{entry.map.emitCoordinates(b, polynomials)};
    auto copy = b.make<sm90::CopyBoxOp>(ring, maps, place.coordinates,
                                        place.guard, ValueRange());
    if (place.guard)
      copy.getCapturesMutable().assign(
          buildElementLoad(load, entry.map.transposes, copy.getElement()));
    entry.slot = b.make<sm90::WaitOp>(b.getType<sm90::SlotType>(), ring);
  }

  static void emitStore(tt::StoreOp store, const View &view, bool needsGuard) {
    TileBuilder b(store);
    ExprEmitter emit(b);
    if (needsGuard) {
      auto branch =
          b.make<scf::IfOp>(emit.truth(view.guard), /*withElseRegion=*/true);
      b.setInsertionPointToStart(branch.elseBlock());
      b.clone(*store);
      b.setInsertionPointToStart(branch.thenBlock());
    }
    SmallVector<Value> operands = {store.getValue(), emit(view.origin),
                                   emit(view.strides[0])};
    for (unsigned axis : {0, 1})
      for (Expr bound : {view.mask.lower[axis], view.mask.upper[axis]})
        operands.push_back(b.resize(emit(bound), 32));
    b.make<sm90::StoreBoxOp>(TypeRange(), operands);
    store.erase();
  }

  /// Returns the slot.
  Value write(Value tile, Location location) {
    TileBuilder b(location, kernel.getContext());
    b.setInsertionPointAfterValue(tile);
    return b.make<sm90::WriteOp>(
        b.getType<sm90::SlotType>(), tile,
        rings.declare(location, {tile.getType()}, /*streams=*/false));
  }

  void keepInShared(tt::StoreOp store) {
    Value tile = store.getValue();
    if (!store->removeAttr(kWaitsInShared) ||
        !hasWholeRows(tile.getType(), rows))
      return;
    Value slot = write(tile, store.getLoc());
    store.getValueMutable().set(
        TileBuilder(store).make<sm90::ReadOp>(tile.getType(), slot));
  }

  /// A computed operand that every round of a loop reads goes to shared memory.
  /// That frees its registers, which ptxas can otherwise give to another
  /// operand while they are still in use.
  Value leftOperandOf(tt::DotOp dot) {
    Value tile = dot.getA();
    Operation *outermost = nullptr;
    for (scf::ForOp loop = loopAround(dot);
         loop && loop.isDefinedOutsideOfLoop(tile); loop = loopAround(loop))
      outermost = loop;
    if (!outermost)
      return tile;
    Value &slot = written[tile];
    if (!slot)
      slot = write(tile, dot.getLoc());
    return slot;
  }

  void emitProduct(tt::DotOp dot) {
    std::array<Value, 2> operands;
    std::array<bool, 2> isTransposed = {false, false};
    for (unsigned side : {0, 1}) {
      Operand operand(dot->getOperand(side));
      auto found = staged.find(operand.tile.getDefiningOp());
      if (found == staged.end()) {
        operands[side] = leftOperandOf(dot);
        continue;
      }
      operands[side] = found->second.slot;
      isTransposed[side] = operand.isTransposed != found->second.map.transposes;
    }
    TileBuilder b(dot);
    Value sums =
        matchPattern(dot.getC(), m_AnyZeroFloat()) ? Value() : dot.getC();
    Value product = b.make<sm90::MmaOp>(dot.getType(), operands[0], operands[1],
                                        sums, isTransposed[0], isTransposed[1]);
    dot.replaceAllUsesWith(product);
    dot.erase();
  }

  static void eraseUnusedTransposes(Value tile) {
    for (Operation *user : llvm::make_early_inc_range(tile.getUsers()))
      if (auto transpose = dyn_cast<tt::TransOp>(user)) {
        eraseUnusedTransposes(transpose);
        if (transpose->use_empty())
          transpose.erase();
      }
  }

  LogicalResult replaceOtherUses(tt::LoadOp load) {
    eraseUnusedTransposes(load);
    const StagedLoad &entry = staged[load];
    if (!load->use_empty()) {
      if (entry.map.transposes || !hasWholeRows(load.getType(), rows))
        return emitError(load.getLoc())
               << "a dot's second operand must have no other use";
      Value tile =
          TileBuilder(load).make<sm90::ReadOp>(load.getType(), entry.slot);
      load.replaceAllUsesWith(tile);
    }
    load.erase();
    return success();
  }

  tt::FuncOp kernel;
  const Device &device;
  const BlockCopy &unit;
  AddressAnalysis analysis;
  Polynomials polynomials;
  cuda::HostProgram host;
  DenseSet<Operation *> safeLoads;
  int64_t rows;

  DenseMap<Operation *, StagedLoad> staged;
  SmallVector<std::tuple<tt::StoreOp, View, bool>, 0> boxStores;
  json::Array descriptors;
  RingPool rings;
  DenseMap<Value, Value> written;
};

} // namespace

LogicalResult stage(tt::FuncOp kernel, const Device &device) {
  if (failed(admit(kernel, device)))
    return failure();
  splitLargeLoops(kernel);
  if (failed(Stager(kernel, device).run()))
    return failure();
  tidyStaged(kernel);
  return admitValues(kernel);
}

} // namespace anytile::hopper
