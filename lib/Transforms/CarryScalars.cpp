// Lets the address analysis see through loops and branches.
//
//   p = base + offsets                   q = base
//   for ...:                    =>       for ...:
//     load(p)                              load(q + offsets)
//     p += step                            q += step
//
// Each tile is taken apart into a stem, the ops that give its elements their
// pattern, and one scalar. Where every edge into a merge point of control flow
// has the same stem, only the scalar needs to cross it. The rewrite is exact:
// an integer's scalar wraps as its elements do, and a pointer's is 64 bits
// wide.

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Passes.h"

#include <map>

namespace anytile {
namespace {

/// A chain of ops applied to a root, which is a tile or, if null, a splat of
/// the scalar. Equal stems are the same object.
struct Stem {
  const Stem *parent;
  Operation *step;
  Value root;
  Type type;
  unsigned length;
};

class Carrier {
public:
  explicit Carrier(ModuleOp module)
      : module(module), b(module.getLoc(), module.getContext()) {}

  void run() {
    // Each round assumes the best of every merge point not yet seen to fail.
    constexpr int kMaxRounds = 16;
    for (int round = 0; round < kMaxRounds; ++round) {
      size_t before = failures.size();
      stems.clear();
      mergePoints.clear();
      module.walk(
          [&](Operation *op, const WalkStage &stage) { findStems(op, stage); });
      if (failures.size() == before)
        return rewrite();
    }
  }

private:
  static bool isCandidate(Value value) {
    return isTile(value) && !isa<FloatType>(elementOf(value)) &&
           !elementOf(value).isInteger(1);
  }
  static bool isUniform(Value tile) {
    return tile.getDefiningOp<tt::SplatOp>() || uniformConstant(tile);
  }

  const Stem *intern(const Stem *parent, Operation *step, Value root,
                     Type type) {
    Value operand =
        step && step->getNumOperands() > 1 ? step->getOperand(1) : root;
    Attribute settings = step ? step->getPropertiesAsAttribute() : Attribute();
    std::array<const void *, 5> key = {
        parent, step ? step->getName().getAsOpaquePointer() : nullptr,
        operand.getAsOpaquePointer(), type.getAsOpaquePointer(),
        settings.getAsOpaquePointer()};
    Stem stem{parent, step, parent ? parent->root : root, type,
              parent ? parent->length + 1 : 0};
    return &table.try_emplace(key, stem).first->second;
  }

  const Stem *stemOf(Value value) {
    const Stem *stem = stems.lookup(value);
    return stem ? stem : intern(nullptr, nullptr, value, value.getType());
  }

  /// The operand of a sum that is moved by the other, uniform one.
  static OpOperand *movedOperand(Operation *op) {
    if (isa<tt::AddPtrOp, arith::AddIOp, arith::SubIOp>(op) &&
        isUniform(op->getOperand(1)))
      return &op->getOpOperand(0);
    return isa<arith::AddIOp>(op) && isUniform(op->getOperand(0))
               ? &op->getOpOperand(1)
               : nullptr;
  }

  const Stem *derive(Operation *op) {
    constexpr unsigned kMaxLength = 32;
    Value result = op->getResult(0);
    if (isUniform(result))
      return intern(nullptr, nullptr, {}, result.getType());
    if (OpOperand *moved = movedOperand(op))
      return stemOf(moved->get());
    if (auto select = dyn_cast<arith::SelectOp>(op);
        select && !isTile(select.getCondition()))
      return stemOf(select.getTrueValue()) == stemOf(select.getFalseValue())
                 ? stemOf(select.getTrueValue())
                 : nullptr;
    if (!isa<tt::AddPtrOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp>(op))
      return nullptr;
    const Stem *parent = stemOf(op->getOperand(0));
    return parent->length < kMaxLength
               ? intern(parent, op, {}, result.getType())
               : nullptr;
  }

  static bool isAvailable(const Stem *stem, Operation *at) {
    auto isOutside = [&](Value value) {
      return !at->isAncestor(value.getParentRegion()->getParentOp());
    };
    for (; stem->parent; stem = stem->parent)
      if (!llvm::all_of(stem->step->getOperands().drop_front(), isOutside))
        return false;
    return !stem->root || isOutside(stem->root);
  }

  void findStems(Operation *op, const WalkStage &stage) {
    if (!isa<scf::SCFDialect>(op->getDialect())) {
      if (op->getNumResults() == 1 && isCandidate(op->getResult(0)))
        stems[op->getResult(0)] = derive(op);
      return;
    }
    for (const MergePoint &mergePoint : mergePointsOf(op)) {
      Value target = mergePoint.targets[0];
      if (!isCandidate(target) || failures.contains(target))
        continue;
      Operation *first = mergePoint.sources[0]->getOwner();
      if (first != op &&
          static_cast<int>(first->getParentRegion()->getRegionNumber()) >=
              stage.getNextRegion())
        continue;
      const Stem *stem = stemOf(mergePoint.sources[0]->get());
      for (Value value : mergePoint.targets)
        stems[value] = stem;
      if (!stage.isAfterAllRegions())
        continue;
      auto agrees = [&](OpOperand *source) {
        return stemOf(source->get()) == stem;
      };
      if (llvm::all_of(mergePoint.sources, agrees) && isAvailable(stem, op))
        mergePoints.push_back(mergePoint);
      else
        failures.insert(target);
    }
  }

  Type scalarType(const Stem *stem) {
    return stem->root && isa<tt::PointerType>(elementOf(stem->type))
               ? b.getI64Type()
               : elementOf(stem->type);
  }

  Value scalarOf(Value tile) {
    Value scalar = scalars.lookup(tile);
    return scalar ? scalar : b.zero(scalarType(stemOf(tile)));
  }

  Value deriveScalar(Operation *op) {
    if (isUniform(op->getResult(0)))
      return b.uniformElement(op->getResult(0));
    if (auto select = dyn_cast<arith::SelectOp>(op))
      return b.select(select.getCondition(), scalarOf(select.getTrueValue()),
                      scalarOf(select.getFalseValue()));
    OpOperand *moved = movedOperand(op);
    if (!moved)
      return scalarOf(op->getOperand(0));
    Value scalar = scalarOf(moved->get()),
          step =
              b.uniformElement(op->getOperand(1 - moved->getOperandNumber()));
    if (isa<arith::SubIOp>(op))
      return b.make<arith::SubIOp>(scalar, step);
    if (isa<tt::PointerType>(scalar.getType()))
      return b.make<tt::AddPtrOp>(scalar.getType(), scalar, step);
    return b.make<arith::AddIOp>(scalar,
                                 b.resize(step, bitsOf(scalar.getType())));
  }

  Value grow(const Stem *stem, Value scalar) {
    if (stem->parent) {
      auto operands = llvm::to_vector(stem->step->getOperands());
      operands[0] = grow(stem->parent, scalar);
      return b.recreate(stem->step, operands, stem->type)->getResult(0);
    }
    Value elements = b.splat(scalar, shapeOf(stem->type));
    if (!stem->root)
      return elements;
    if (isa<tt::PointerType>(elementOf(stem->type)))
      return b.make<tt::AddPtrOp>(stem->type, stem->root, elements);
    return b.make<arith::AddIOp>(stem->root, elements);
  }

  void rewrite() {
    if (mergePoints.empty())
      return;
    SmallVector<Operation *> derived;
    module.walk([&](Operation *op) {
      if (op->getNumRegions() == 0 && op->getNumResults() == 1 &&
          stems.lookup(op->getResult(0)))
        derived.push_back(op);
    });
    // A cast stands for each carried scalar until every use of the tile is
    // known.
    SmallVector<std::pair<UnrealizedConversionCastOp, Value>> standIns;
    for (const MergePoint &mergePoint : mergePoints)
      for (Value target : mergePoint.targets) {
        b.setInsertionPointAfterValue(target);
        b.setLoc(target.getLoc());
        auto cast = b.make<UnrealizedConversionCastOp>(
            scalarType(stemOf(target)), target);
        scalars[target] = cast.getResult(0);
        standIns.emplace_back(cast, grow(stemOf(target), cast.getResult(0)));
      }
    for (Operation *op : derived) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      Value scalar = deriveScalar(op);
      scalars[op->getResult(0)] = scalar;
    }
    for (const MergePoint &mergePoint : mergePoints)
      for (OpOperand *source : mergePoint.sources) {
        b.setInsertionPoint(source->getOwner());
        source->set(scalarOf(source->get()));
      }
    for (auto [cast, tile] : standIns) {
      Value target = cast.getInputs()[0];
      target.replaceAllUsesExcept(tile, cast);
      target.setType(cast.getType(0));
      cast.getResult(0).replaceAllUsesWith(target);
      cast.erase();
    }
  }

  ModuleOp module;
  TileBuilder b;
  std::map<std::array<const void *, 5>, Stem> table;
  DenseMap<Value, const Stem *> stems;
  DenseMap<Value, Value> scalars;
  /// The first target of each merge point whose edges disagree.
  DenseSet<Value> failures;
  SmallVector<MergePoint> mergePoints;
};

} // namespace

void carryScalars(ModuleOp module) { Carrier(module).run(); }

} // namespace anytile
