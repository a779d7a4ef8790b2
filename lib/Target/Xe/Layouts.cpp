#include "Target/Xe/Layouts.h"

#include "Analysis/View.h"
#include "Dialect/TritonGPU/TritonGPU.h"
#include "Target/Xe/BlockPlan.h"
#include "Transforms/Junctions.h"

#include "mlir/IR/Iterators.h"

namespace anytile::xe {

constexpr int64_t kMaxItems = 1024, kMaxRegisters = 4096;
/// Recipes are computed by recursion.
constexpr unsigned kMaxRecipeDepth = 48;

FailureOr<Geometry> chooseGeometry(tt::FuncOp kernel, unsigned warps) {
  constexpr int64_t kWantedRegisters = 64, kLeastWarps = 4, kMostWarps = 32;
  int64_t largest = 1, lanes = kSubGroup, count = warps;
  kernel.walk([&](Operation *op) {
    for (Value result : op->getResults())
      largest = std::max<int64_t>(largest, sizeOf(result));
    // TTGIR cut out of its module still says how many items it is for.
    Attribute encoding = op->getDiscardableAttr(ttg::kEncoding);
    if (!encoding)
      return;
    Value tile = op->getNumResults() > 0 ? op->getResult(0) : op->getOperand(0);
    if (auto layout =
            llvm::expectedToOptional(layoutOf(encoding, shapeOf(tile)))) {
      lanes = 1 << layout->bases(kLane).size();
      count = 1 << layout->bases(kWarp).size();
    }
  });
  for (auto [name, number] :
       {std::pair(ttg::kLanes, &lanes), {ttg::kWarps, &count}})
    if (auto stated = kernel->getParentOp()->getAttrOfType<IntegerAttr>(name))
      *number =
          static_cast<int64_t>(stated.getValue().getLimitedValue(INT32_MAX));
  if (count == 0)
    count = std::clamp(largest / kSubGroup / kWantedRegisters, kLeastWarps,
                       kMostWarps);
  if (!llvm::is_contained({16, 32}, lanes) || !llvm::isPowerOf2_64(count) ||
      lanes * count > kMaxItems)
    return emitError(kernel.getLoc())
           << "Xe runs a power of two of sub-groups, of 16 or 32 lanes, with "
              "at most "
           << kMaxItems << " lanes in all; this has " << count << " of "
           << lanes;
  return Geometry{static_cast<unsigned>(lanes), static_cast<unsigned>(count)};
}

/// The bits of an index along one axis, lowest first.
static SmallVector<uint32_t> bitsAlong(ArrayRef<int64_t> shape, unsigned axis) {
  SmallVector<uint32_t> bits;
  AxisBits along(shape, axis);
  for (uint32_t bit = 1; bit < along.extent; bit *= 2)
    bits.push_back(bit << along.shift);
  return bits;
}

/// Lanes run along one axis, and sub-groups divide the outermost.
static Distribution spread(ArrayRef<int64_t> shape, unsigned axis, bool inPairs,
                           Geometry geometry) {
  Distribution result = Distribution::copies(countLanes(shape), geometry);
  if (shape.empty())
    return result;
  SmallVector<uint32_t> bits = bitsAlong(shape, axis);
  if (inPairs && bits.size() > geometry.laneBits())
    bits.erase(bits.begin());
  for (unsigned other = shape.size(); other-- > 0;)
    if (other != axis)
      llvm::append_range(bits, bitsAlong(shape, other));
  if (bits.size() > result.items.size())
    bits.erase(bits.begin() + geometry.laneBits(),
               bits.end() - llvm::Log2_32(geometry.warps));
  llvm::copy(bits, result.items.begin());
  return result;
}

/// A lane for each column. Sub-groups divide the rows first, so that reducing a
/// row stays within one.
static Distribution accumulator(ArrayRef<int64_t> shape, Geometry geometry) {
  unsigned last = shape.size() - 1;
  SmallVector<uint32_t> columns = bitsAlong(shape, last),
                        rows = bitsAlong(shape, last - 1), bits;
  auto takeTop = [&](SmallVector<uint32_t> &from, size_t kept) {
    while (from.size() > kept)
      bits.push_back(from.pop_back_val());
  };
  for (unsigned batch : llvm::seq(last - 1))
    llvm::append_range(bits, bitsAlong(shape, batch));
  takeTop(rows, 4);
  takeTop(columns, geometry.laneBits() + 1);
  takeTop(rows, 3);
  takeTop(columns, geometry.laneBits());
  columns.resize(geometry.laneBits());
  bits.resize(llvm::Log2_32(geometry.warps));
  return {static_cast<uint32_t>(countLanes(shape)),
          llvm::to_vector<10>(llvm::concat<uint32_t>(columns, bits))};
}

bool hasDpasTypes(tt::DotOp op) {
  Type lane = elementOf(op.getA());
  if (lane != elementOf(op.getB()) || bitsOf(op.getType()) != 32 ||
      shapeOf(op.getA()).back() * bitsOf(lane) < 256)
    return false;
  return lane.isF16() || lane.isBF16() || lane.isInteger(8) ||
         (lane.isF32() && op.getInputPrecision() == tt::Precision::Tf32);
}

bool suitsDpas(tt::DotOp op, const Distribution &result, Geometry geometry) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  SmallVector<uint32_t> columns = bitsAlong(shape, shape.size() - 1);
  columns.resize(geometry.laneBits());
  AxisBits rows(shape, shape.size() - 2);
  return geometry.lanes == kSubGroup && hasDpasTypes(op) &&
         llvm::equal(columns,
                     ArrayRef(result.items).take_front(columns.size())) &&
         rows.coordinate(result.itemMask()) % 8 == 0;
}

Distribution operandOf(tt::DotOp op, unsigned operand,
                       const Distribution &result, Geometry geometry) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  uint32_t depth = shapeOf(op.getA()).back();
  AxisBits other(shape, shape.size() - 1 - operand);
  Distribution wanted =
      result.mapped(sizeOf(op->getOperand(operand)), [&](uint32_t index) {
        return other.replace(index, depth);
      });
  if (operand == 1 || !suitsDpas(op, result, geometry))
    return wanted;
  // The lanes of A run along K, with two bytes each. A row of tf32 takes
  // only 8.
  unsigned bits = bitsOf(op.getA().getType());
  for (unsigned lane : llvm::seq(geometry.laneBits()))
    wanted.items[lane] = (bits == 8 ? 2 : 1) << lane;
  if (bits == 32)
    wanted.items[3] = shape[shape.size() - 2] > 1 ? depth : 0;
  return wanted;
}

namespace {

class Chooser {
public:
  Chooser(tt::FuncOp kernel, AddressAnalysis &analysis, Geometry geometry)
      : kernel(kernel), analysis(analysis), geometry(geometry) {}

  FailureOr<Layouts> run() {
    if (kernel.walk([&](Operation *op) { return WalkResult(anchor(op)); })
            .wasInterrupted())
      return failure();
    // Each walk takes a layout around one more back edge.
    for (int round = 0; round < 3; ++round)
      kernel->walk<WalkOrder::PreOrder>(
          [&](Operation *op) { spreadForward(op); });
    kernel->walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](Operation *op) { noteWants(op); });
    WalkResult walk = kernel->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { return WalkResult(settle(op)); });
    if (walk.wasInterrupted())
      return failure();
    return chosen;
  }

private:
  /// Whether an op's operands and results all lie in the same way.
  static bool keepsLayout(Operation *op) {
    return isLanewise(op) || Access::of(op) ||
           isa<tt::ScanOp, tt::MapOp, tt::AssertOp>(op);
  }

  std::optional<Distribution> find(Value tile) const {
    auto found = chosen.tiles.find(tile);
    return isTile(tile) && found != chosen.tiles.end()
               ? std::optional(found->second)
               : std::nullopt;
  }

  std::optional<Distribution> findOrWanted(Value tile) const {
    auto found = wants.find(tile);
    return find(tile) || found == wants.end() ? find(tile) : found->second;
  }

  std::optional<Distribution> firstOf(ValueRange values) const {
    for (Value value : values)
      if (std::optional<Distribution> layout = find(value))
        return layout;
    return std::nullopt;
  }

  void give(ValueRange values, const std::optional<Distribution> &layout) {
    for (Value value : values)
      if (layout)
        chosen.tiles.try_emplace(value, *layout);
  }

  Distribution plain(Value value) const {
    return spread(shapeOf(value), innerAxis(shapeOf(value)), false, geometry);
  }

  LogicalResult anchor(Operation *op) {
    Attribute encoding = op->getDiscardableAttr(ttg::kEncoding);
    std::optional<Distribution> layout;
    if (encoding && isa<tt::LoadOp, tt::StoreOp, tt::DotOp>(op)) {
      llvm::Expected<LinearLayout> linear = layoutOf(
          encoding, shapeOf(op->getOperand(isa<tt::DotOp>(op) ? 2 : 0)));
      if (!linear)
        return emitError(op->getLoc()) << toString(linear.takeError());
      size_t lanes = 1 << linear->bases(kLane).size(),
             warps = 1 << linear->bases(kWarp).size();
      if (lanes != geometry.lanes || warps != geometry.warps)
        return emitError(op->getLoc())
               << "this layout is for " << warps << " sub-groups of " << lanes
               << " lanes, and the kernel has " << geometry.warps << " of "
               << geometry.lanes;
      layout = Distribution::of(*linear);
    }
    if (!layout && isa<tt::DotOp>(op))
      layout = accumulator(shapeOf(op->getResult(0)), geometry);
    if (layout)
      chosen.ops[op] = *layout;
    give(op->getResults(), layout);
    return success();
  }

  void spreadForward(Operation *op) {
    for (const Junction &junction : junctionsOf(op))
      for (OpOperand *source : llvm::reverse(junction.sources))
        give(junction.targets, find(source->get()));
    if (op->getNumResults() == 0 || op->getNumOperands() == 0 ||
        isa<tt::LoadOp, tt::BroadcastOp, tt::JoinOp>(op))
      return;
    if (keepsLayout(op))
      return give(op->getResults(), firstOf(op->getOperands()));
    uint32_t size = sizeOf(op->getResult(0));
    if (auto reduce = dyn_cast<tt::ReduceOp>(op)) {
      if (std::optional<Distribution> source = firstOf(op->getOperands()))
        give(op->getResults(), reduced(reduce, *source));
    } else if (std::optional<Distribution> source = find(op->getOperand(0));
               source && viewOf(op)) {
      IndexMap view = viewOf(op);
      give(op->getResults(), source->mapped(size, [&](uint32_t index) {
        uint32_t bit = 1;
        while (bit < size && view(bit) != index)
          bit *= 2;
        return bit % size;
      }));
    }
  }

  static Distribution reduced(tt::ReduceOp op, const Distribution &source) {
    AxisBits axis(shapeOf(op->getOperand(0)), op.getAxis());
    return source.mapped(source.size / axis.extent, [&](uint32_t index) {
      return axis.replace(index, 1);
    });
  }

  void want(Value value, const std::optional<Distribution> &layout) {
    if (layout && isTile(value))
      wants.try_emplace(value, *layout);
  }

  void noteWants(Operation *op) {
    for (const Junction &junction : junctionsOf(op))
      for (Value target : junction.targets)
        for (OpOperand *source : junction.sources)
          want(source->get(), findOrWanted(target));
    std::optional<Distribution> own;
    if (chosen.ops.contains(op))
      own = chosen.ops[op];
    else if (op->getNumResults() > 0)
      own = findOrWanted(op->getResult(0));
    if (!own)
      return;
    for (OpOperand &use : op->getOpOperands()) {
      if (auto dot = dyn_cast<tt::DotOp>(op))
        want(use.get(),
             use.getOperandNumber() == 2
                 ? *own
                 : operandOf(dot, use.getOperandNumber(), *own, geometry));
      else if (keepsLayout(op))
        want(use.get(), own);
      else if (IndexMap view = viewOf(op))
        want(use.get(), own->mapped(sizeOf(use.get()), view));
    }
  }

  Distribution forAccess(const Access &access) {
    ArrayRef<int64_t> shape = shapeOf(access.pointers);
    if (shape.empty())
      return plain(access.pointers);
    bool inPairs = bitsOf(pointeeOf(elementOf(access.pointers))) == 8;
    return spread(shape,
                  View(analysis, access).runAxis.value_or(innerAxis(shape)),
                  inPairs, geometry);
  }

  /// How an op that is no recipe takes its operands.
  Distribution forOperands(Operation *op) {
    if (chosen.ops.contains(op))
      return chosen.ops[op];
    bool followsResult =
        op->getNumResults() > 0 && (keepsLayout(op) || isa<tt::GatherOp>(op));
    std::optional<Distribution> layout =
        followsResult ? findOrWanted(op->getResult(0)) : std::nullopt;
    if (!layout && !isa<tt::LoadOp>(op))
      layout = firstOf(
          op->getOperands().drop_front(isa<tt::StoreOp, tt::GatherOp>(op)));
    if (layout)
      return *layout;
    std::optional<Access> access = Access::of(op);
    return access ? forAccess(*access)
                  : plain(op->getOperand(isa<tt::GatherOp>(op)));
  }

  LogicalResult settle(Operation *op) {
    spreadForward(op);
    auto hold = [&](Value value) {
      return findOrWanted(value).value_or(plain(value));
    };
    for (const Junction &junction : junctionsOf(op))
      give(junction.targets, hold(junction.targets[0]));
    if (Access::of(op) || isa<tt::ReduceOp, tt::ScanOp, tt::MapOp, tt::AssertOp,
                              tt::GatherOp, tt::HistogramOp>(op)) {
      Distribution layout = forOperands(op);
      chosen.ops[op] = layout;
      if (auto reduce = dyn_cast<tt::ReduceOp>(op))
        layout = reduced(reduce, layout);
      give(op->getResults(),
           isa<tt::HistogramOp>(op) ? hold(op->getResult(0)) : layout);
    }
    unsigned depth = 0;
    for (Value operand : op->getOperands()) {
      if (isa<tt::PrintOp>(op) ||
          (isa<tt::GatherOp>(op) && operand == op->getOperand(0)))
        give(operand, hold(operand));
      depth = std::max(depth, depths.lookup(operand) + 1);
    }
    for (Value result : op->getResults()) {
      if (!isTile(result) || depth > kMaxRecipeDepth)
        give(result, hold(result));
      if (!find(result))
        depths[result] = depth;
      if (hold(result).registers() > kMaxRegisters)
        return emitError(op->getLoc())
               << "this tile needs more than " << kMaxRegisters
               << " registers in each lane; use a smaller one, or more warps";
    }
    return success();
  }

  tt::FuncOp kernel;
  AddressAnalysis &analysis;
  Geometry geometry;
  Layouts chosen;
  DenseMap<Value, Distribution> wants;
  DenseMap<Value, unsigned> depths;
};

} // namespace

FailureOr<Layouts> chooseLayouts(tt::FuncOp kernel, AddressAnalysis &analysis,
                                 Geometry geometry) {
  return Chooser(kernel, analysis, geometry).run();
}

} // namespace anytile::xe
