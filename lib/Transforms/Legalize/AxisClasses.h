// Chooses a partition for every axis of every tile.
//
// Axes that meet element for element, in an op or across control flow, form a
// class with one partition, so that no data moves between them.

#pragma once

#include "Dialect/Tile/Tile.h"
#include "Transforms/Legalize/Legalize.h"

#include "llvm/ADT/IntEqClasses.h"

namespace anytile::legalize {

/// Axes of a reshape's source and of its result that hold the same elements, in
/// order. Axes of extent 1 belong to no group.
struct ReshapeGroup {
  SmallVector<unsigned, 2> from;
  SmallVector<unsigned, 2> to;
};
SmallVector<ReshapeGroup> groupsOf(tt::ReshapeOp op);

/// The shortest K that the device takes for a dot.
int64_t leastDepth(tt::DotOp op, const Device &device);

class AxisClasses {
public:
  AxisClasses(ModuleOp module, Policy policy, const Device &device);

  TilePartition tilePartitionOf(Value value) const;
  /// The same for all the axes of one class.
  unsigned numberOf(Value tile, unsigned axis) const {
    return links[idOf(tile, axis)];
  }
  /// The extent to give an axis of which only `elements` are needed, if that
  /// would spare a dot some work.
  std::optional<int64_t> worthTrimmingTo(Value tile, unsigned axis,
                                         int64_t elements,
                                         double mostKept) const;
  /// Each class that is not one whole piece.
  SmallVector<Report::Axis> describe() const;

private:
  /// A constant slice of an axis, and the axis that it becomes.
  struct Cut {
    int64_t start;
    unsigned part;
  };

  struct Class {
    Value first;
    int64_t extent = 0;
    /// No piece may be smaller.
    int64_t least = 1;
    /// For an axis of a dot, the smallest piece that is worth having; else 0.
    int64_t granule = 0;
    SmallVector<Cut, 0> cuts;
    Partition partition;
    /// Whether a dot has it that has too few rows to gain by pieces.
    bool hasFewRows = false;
  };

  unsigned idOf(Value tile, unsigned axis) const {
    return firstIds.at(tile) + axis;
  }
  Class &classOf(Value tile, unsigned axis) {
    return classes[links[idOf(tile, axis)]];
  }
  void link(Value x, unsigned xAxis, Value y, unsigned yAxis) {
    links.join(idOf(x, xAxis), idOf(y, yAxis));
  }
  /// Links the first `count` axes of the tiles among `values`, or all of their
  /// axes.
  void linkAll(ArrayRef<Value> values, std::optional<unsigned> count = {});
  void linkAxes(Operation *op);
  void noteDemands(Operation *op);
  Partition choose(const Class &axis, int64_t extent) const;
  Partition chooseAlongCuts(const Class &axis) const;
  void respectLimits(Value tile);

  Policy policy;
  const Device &device;
  SmallVector<Value> tiles;
  DenseMap<Value, unsigned> firstIds;
  llvm::IntEqClasses links;
  SmallVector<Class, 0> classes;
};

} // namespace anytile::legalize
