#include "Transforms/Legalize/AxisClasses.h"

#include "Analysis/AddressAnalysis.h"
#include "Transforms/Junctions.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace anytile::legalize {

/// Each piece costs its own reductions, barriers and pipeline buffers.
constexpr int64_t kMaxAxisPieces = 3, kMaxCutPieces = 6, kMaxTilePieces = 16;
/// The rows of one `wgmma`, and the columns worth one.
constexpr int64_t kRowGranule = 64, kColumnGranule = 16;
/// A cut at a multiple of this keeps 16-bit data aligned for wide loads.
constexpr int64_t kCutAlignment = 8;

SmallVector<ReshapeGroup> groupsOf(tt::ReshapeOp op) {
  ArrayRef<int64_t> from = shapeOf(op.getSrc()), to = shapeOf(op.getType());
  SmallVector<ReshapeGroup> groups;
  unsigned nextFrom = 0, nextTo = 0;
  for (int64_t read = 1, written = 1, all = countLanes(from);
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

int64_t leastDepth(tt::DotOp op) {
  return bitsOf(op.getA().getType()) == 8 ? 32 : 16;
}

static std::optional<Window> windowOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Window>>(op)
      .Case<tile::SliceOp, tile::InsertOp>([](auto it) { return Window(it); })
      .Default(std::optional<Window>());
}

void AxisClasses::linkAll(ArrayRef<Value> values,
                          std::optional<unsigned> count) {
  Value first;
  for (Value tile :
       llvm::make_filter_range(values, [](Value it) { return isTile(it); })) {
    first = first ? first : tile;
    for (unsigned axis : llvm::seq(count.value_or(rankOf(tile))))
      link(first, axis, tile, axis);
  }
}

void AxisClasses::linkAxes(Operation *op) {
  for (const Junction &junction : junctionsOf(op))
    for (OpOperand *source : junction.sources)
      linkAll(
          {source->get(), junction.targets.front(), junction.targets.back()});
  auto operands = llvm::to_vector(op->getOperands());
  auto all =
      llvm::to_vector(llvm::concat<Value>(op->getOperands(), op->getResults()));
  if (isLanewise(op) ||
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
    raise(classOf(dot, last - 1).granule, kRowGranule);
    raise(classOf(dot, last).granule, kColumnGranule);
    raise(classOf(dot.getA(), last).granule, leastDepth(dot));
    // A depth of 1 makes an outer product, which needs no padding.
    if (shapeOf(dot.getA()).back() > 1)
      raise(classOf(dot.getA(), last).least, leastDepth(dot));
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
  if (policy == Policy::Pad || axis.granule == 0)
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
  auto suits = [&](const Piece &piece) {
    return piece.size >= std::max(axis.least, axis.granule) &&
           (piece.start % kCutAlignment == 0 || axis.extent <= kMaxCutPieces);
  };
  return partition.size() <= kMaxCutPieces && llvm::all_of(partition, suits)
             ? partition
             : Partition();
}

/// Splits where padding would pass Triton's cap on lanes, and pads where pieces
/// would multiply.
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
    Class &it = classOf(tile, axis);
    if (product(largestPiece) > kMaxLanes) {
      it.partition = splitAxis(it.extent, 2);
    } else if (product([](const Partition &pieces) { return pieces.size(); }) >
               kMaxTilePieces) {
      Partition before =
          std::exchange(it.partition, padAxis(it.extent, it.least));
      if (product(largestPiece) > kMaxLanes)
        it.partition = before;
    }
  }
}

AxisClasses::AxisClasses(ModuleOp module, Policy policy) : policy(policy) {
  unsigned count = 0;
  auto number = [&](ValueRange values) {
    for (Value tile :
         llvm::make_filter_range(values, [](Value it) { return isTile(it); })) {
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
      if (Class &it = classOf(tile, axis); !it.first)
        it = {tile, extent};
  module.walk([&](Operation *op) { noteDemands(op); });

  // A slice is shorter than its source, so its partition is known first.
  auto order = llvm::to_vector(llvm::make_pointer_range(classes));
  llvm::stable_sort(order, [](const Class *x, const Class *y) {
    return x->extent < y->extent;
  });
  for (Class *it : order) {
    if (policy != Policy::Pad && !it->cuts.empty())
      it->partition = chooseAlongCuts(*it);
    if (it->partition.empty())
      it->partition = choose(*it, it->extent);
  }
  for (Value tile : tiles)
    respectLimits(tile);
}

Layout AxisClasses::layoutOf(Value value) const {
  Layout layout;
  for (unsigned axis : llvm::seq(rankOf(value)))
    layout.push_back(classes[links[idOf(value, axis)]].partition);
  return layout;
}

std::optional<int64_t> AxisClasses::worthTrimmingTo(Value tile, unsigned axis,
                                                    int64_t lanes,
                                                    double mostKept) const {
  const Class &it = classes[numberOf(tile, axis)];
  lanes = std::max(lanes, it.granule);
  if (it.granule == 0 || lanes >= it.extent ||
      static_cast<double>(sizeOf(choose(it, lanes))) >=
          mostKept * static_cast<double>(sizeOf(it.partition)))
    return std::nullopt;
  return lanes;
}

SmallVector<Report::Axis> AxisClasses::describe() const {
  SmallVector<Report::Axis> axes;
  for (const Class &it : classes)
    if (!isWhole(it.partition))
      axes.push_back({it.first.getLoc(), it.partition});
  return axes;
}

} // namespace anytile::legalize
