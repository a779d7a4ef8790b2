#include "Transforms/Legalize/AxisClasses.h"

#include "Analysis/AddressAnalysis.h"
#include "Transforms/MergePoints.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace anytile::legalize {

/// Each piece costs its own reductions, barriers and pipeline buffers.
constexpr int64_t kMaxAxisPieces = 3, kMaxCutPieces = 6, kMaxTilePieces = 16;

SmallVector<ReshapeGroup> groupsOf(tt::ReshapeOp op) {
  ArrayRef<int64_t> from = shapeOf(op.getSrc()), to = shapeOf(op.getType());
  SmallVector<ReshapeGroup> groups;
  unsigned nextFrom = 0, nextTo = 0;
  for (int64_t read = 1, written = 1, all = countElements(from);
       read < all || written < all;) {
    if (read == written && (groups.empty() || !groups.back().from.empty()))
      groups.emplace_back();
    bool reads = read <= written;
    unsigned axis = reads ? nextFrom++ : nextTo++;
    int64_t extent = (reads ? from : to)[axis];
    (reads ? read : written) *= extent;
    if (extent > 1)
      (reads ? groups.back().from : groups.back().to).push_back(axis);
  }
  return groups;
}

int64_t leastDepth(tt::DotOp op, const Device &device) {
  return device.dotGranules.depthFor(bitsOf(op.getA().getType()));
}

static std::optional<Window> windowOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Window>>(op)
      .Case<tile::SliceOp, tile::InsertOp>(
          [](auto window) { return Window(window); })
      .Default(std::optional<Window>());
}

void AxisClasses::linkAll(ArrayRef<Value> values,
                          std::optional<unsigned> count) {
  Value first;
  for (Value tile : llvm::make_filter_range(
           values, [](Value value) { return isTile(value); })) {
    first = first ? first : tile;
    for (unsigned axis : llvm::seq(count.value_or(rankOf(tile))))
      link(first, axis, tile, axis);
  }
}

void AxisClasses::linkAxes(Operation *op) {
  for (const MergePoint &mergePoint : mergePointsOf(op))
    for (OpOperand *source : mergePoint.sources)
      linkAll({source->get(), mergePoint.targets.front(),
               mergePoint.targets.back()});
  auto operands = llvm::to_vector(op->getOperands());
  auto all =
      llvm::to_vector(llvm::concat<Value>(op->getOperands(), op->getResults()));
  if (isElementwise(op) ||
      isa<tt::LoadOp, tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp, tt::MapOp,
          tt::ScanOp, tile::SortOp>(op))
    return linkAll(all);
  if (std::optional<Window> window = windowOf(op)) {
    for (unsigned axis : llvm::seq(rankOf(window->whole)))
      if (window->spans(axis))
        link(window->whole, axis, window->part, axis);
    if (isa<tile::InsertOp>(op))
      linkAll({window->whole, all.back()});
    return;
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case<tt::ExpandDimsOp, tt::TransOp, tt::BroadcastOp>([&](auto) {
        for (auto [axis, place] :
             llvm::enumerate(axisPlaces(op).value_or(SmallVector<int>())))
          if (shapeOf(all[0])[axis] > 1)
            link(all[0], axis, all[1], place);
      })
      .Case([&](tt::ReshapeOp reshape) {
        for (const ReshapeGroup &group : groupsOf(reshape))
          if (group.from.size() == 1 && group.to.size() == 1)
            link(all[0], group.from[0], all[1], group.to[0]);
      })
      .Case([&](tt::JoinOp join) { linkAll(all, rankOf(join.getLhs())); })
      .Case([&](tt::SplitOp split) { linkAll(all, rankOf(split.getFirst())); })
      .Case([&](tt::HistogramOp) { linkAll(operands); })
      .Case([&](tt::GatherOp gather) {
        linkAll({gather.getIndices(), gather});
        for (unsigned axis : llvm::seq(rankOf(gather)))
          if (axis != gather.getAxis())
            link(gather.getSrc(), axis, gather, axis);
      })
      .Case([&](tt::ReduceOp reduce) {
        linkAll(operands);
        for (Value result : reduce.getResults())
          for (unsigned axis : llvm::seq(rankOf(result)))
            link(operands[0], axis + (axis >= reduce.getAxis()), result, axis);
      })
      .Case([&](tt::DotOp dot) {
        unsigned last = rankOf(dot) - 1;
        linkAll(all, last - 1);
        linkAll({dot.getC(), dot});
        link(dot.getA(), last - 1, dot, last - 1);
        link(dot.getB(), last, dot, last);
        link(dot.getA(), last, dot.getB(), last - 1);
      });
}

void AxisClasses::noteDemands(Operation *op) {
  if (auto dot = dyn_cast<tt::DotOp>(op)) {
    auto raise = [](int64_t &value, int64_t floor) {
      value = std::max(value, floor);
    };
    unsigned last = rankOf(dot) - 1;
    raise(classOf(dot, last - 1).granule, device.dotGranules.rows);
    raise(classOf(dot, last).granule, device.dotGranules.columns);
    raise(classOf(dot.getA(), last).granule, leastDepth(dot, device));
    if (shapeOf(dot.getType())[last - 1] < device.dotGranules.leastRowsToSplit)
      classOf(dot, last).hasFewRows = classOf(dot.getA(), last).hasFewRows =
          true;
    // A depth of 1 makes an outer product, which needs no padding.
    if (shapeOf(dot.getA()).back() > 1)
      raise(classOf(dot.getA(), last).least, leastDepth(dot, device));
  }
  if (std::optional<Window> window = windowOf(op))
    for (auto [axis, step] : llvm::enumerate(window->steps))
      if (std::optional<int64_t> start = window->constantOffset(axis);
          start && step == 1 && !window->spans(axis))
        classOf(window->whole, axis)
            .cuts.push_back({*start, links[idOf(window->part, axis)]});
}

Partition AxisClasses::choose(const Class &axis, int64_t extent) const {
  if (policy == Policy::Split)
    return splitAxis(extent, kMaxAxisPieces, axis.least);
  Partition padded = padAxis(extent, axis.least);
  if (policy == Policy::Pad || axis.granule == 0 || axis.hasFewRows)
    return padded;
  Partition split = splitAxis(extent, 2, axis.granule);
  return sizeOf(split) < sizeOf(padded) ? split : padded;
}

/// Starts a piece at each end of each slice, so that the slices are free. Empty
/// if that cannot be done, or would cost more than it saves.
Partition AxisClasses::chooseAlongCuts(const Class &axis) const {
  // Of the slices from one start, the longest counts.
  std::map<int64_t, const Class *> parts;
  for (auto [start, part] : axis.cuts)
    if (const Class *&known = parts[start];
        !known || known->extent < classes[part].extent)
      known = &classes[part];
  Partition partition;
  int64_t done = 0;
  auto append = [&](const Partition &pieces) {
    for (Piece piece : pieces)
      partition.push_back({done + piece.start, piece.size, piece.used});
    done = extentOf(partition);
  };
  for (auto [start, part] : parts) {
    if (start < done)
      return {};
    if (start > done)
      append(choose(axis, start - done));
    append(part->partition);
  }
  if (done < axis.extent)
    append(choose(axis, axis.extent - done));
  // A cut at a multiple of this keeps 16-bit data aligned for wide loads.
  int64_t alignment = device.vectorBytes / 2;
  auto suits = [&](const Piece &piece) {
    return piece.size >= std::max(axis.least, axis.granule) &&
           (piece.start % alignment == 0 || axis.extent <= kMaxCutPieces);
  };
  return partition.size() <= kMaxCutPieces && llvm::all_of(partition, suits)
             ? partition
             : Partition();
}

/// Splits where padding would pass Triton's cap on elements, and pads where
/// pieces would multiply.
void AxisClasses::respectLimits(Value tile) {
  auto product = [&](auto measure) {
    double total = 1;
    for (unsigned axis : llvm::seq(rankOf(tile)))
      total *= static_cast<double>(measure(classOf(tile, axis).partition));
    return total;
  };
  auto largestPiece = [](const Partition &pieces) {
    return llvm::max_element(pieces,
                             [](Piece x, Piece y) { return x.size < y.size; })
        ->size;
  };
  for (unsigned axis : llvm::seq(rankOf(tile))) {
    Class &axisClass = classOf(tile, axis);
    if (product(largestPiece) > kMaxElements) {
      axisClass.partition = splitAxis(axisClass.extent, 2);
    } else if (product([](const Partition &pieces) { return pieces.size(); }) >
               kMaxTilePieces) {
      Partition before = std::exchange(
          axisClass.partition, padAxis(axisClass.extent, axisClass.least));
      if (product(largestPiece) > kMaxElements)
        axisClass.partition = before;
    }
  }
}

AxisClasses::AxisClasses(ModuleOp module, Policy policy, const Device &device)
    : policy(policy), device(device) {
  unsigned count = 0;
  auto number = [&](ValueRange values) {
    for (Value tile : llvm::make_filter_range(
             values, [](Value value) { return isTile(value); })) {
      tiles.push_back(tile);
      firstIds[tile] = std::exchange(count, count + rankOf(tile));
    }
  };
  module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    number(op->getResults());
    for (Region &region : op->getRegions())
      number(region.getArguments());
  });
  links.grow(count);
  module.walk([&](Operation *op) { linkAxes(op); });
  links.compress();
  classes.resize(links.getNumClasses());
  for (Value tile : tiles)
    for (auto [axis, extent] : llvm::enumerate(shapeOf(tile)))
      if (Class &axisClass = classOf(tile, axis); !axisClass.first)
        axisClass = {tile, extent};
  module.walk([&](Operation *op) { noteDemands(op); });

  // A slice is shorter than its source, so its partition is known first.
  auto order = llvm::to_vector(llvm::make_pointer_range(classes));
  llvm::stable_sort(order, [](const Class *x, const Class *y) {
    return x->extent < y->extent;
  });
  for (Class *axisClass : order) {
    if (policy != Policy::Pad && !axisClass->cuts.empty())
      axisClass->partition = chooseAlongCuts(*axisClass);
    if (axisClass->partition.empty())
      axisClass->partition = choose(*axisClass, axisClass->extent);
  }
  for (Value tile : tiles)
    respectLimits(tile);
  assert(llvm::all_of(classes,
                      [](const Class &axis) {
                        return extentOf(axis.partition) == axis.extent;
                      }) &&
         "the pieces of an axis cover it");
}

TilePartition AxisClasses::tilePartitionOf(Value value) const {
  TilePartition tilePartition;
  for (unsigned axis : llvm::seq(rankOf(value)))
    tilePartition.push_back(classes[links[idOf(value, axis)]].partition);
  return tilePartition;
}

std::optional<int64_t> AxisClasses::worthTrimmingTo(Value tile, unsigned axis,
                                                    int64_t elements,
                                                    double mostKept) const {
  const Class &axisClass = classes[numberOf(tile, axis)];
  elements = std::max(elements, axisClass.granule);
  if (axisClass.granule == 0 || elements >= axisClass.extent ||
      static_cast<double>(sizeOf(choose(axisClass, elements))) >=
          mostKept * static_cast<double>(sizeOf(axisClass.partition)))
    return std::nullopt;
  return elements;
}

SmallVector<Report::Axis> AxisClasses::describe() const {
  SmallVector<Report::Axis> axes;
  for (const Class &axisClass : classes)
    if (!isWhole(axisClass.partition))
      axes.push_back({axisClass.first.getLoc(), axisClass.partition});
  return axes;
}

} // namespace anytile::legalize
