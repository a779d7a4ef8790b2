#include "Transforms/Merge/Sharing.h"

#include "Analysis/AddressAnalysis.h"
#include "Transforms/Merge/Dependence.h"
#include "Transforms/TilePass.h"

namespace anytile::merge {

static SmallVector<Block *> pathToLoops(tt::FuncOp kernel) {
  SmallVector<Block *> path = {&kernel.front()};
  while (true) {
    SmallVector<Block *> arms;
    for (Operation &op : *path.back()) {
      if (!contains<tt::DotOp>(&op))
        continue;
      if (!isa<scf::IfOp>(op))
        return path;
      for (Region &arm : op.getRegions())
        if (llvm::any_of(arm.getOps(), [](Operation &inner) {
              return contains<tt::DotOp>(&inner);
            }))
          arms.push_back(&arm.front());
    }
    if (arms.size() != 1)
      return path;
    path.push_back(arms[0]);
  }
}

/// Whether `op` may give neighbours the same result from different inputs, as a
/// search, a table or a quotient does.
static bool mayGiveKey(Operation *op) {
  return isControlFlow(op) ||
         isa<tt::LoadOp, tt::ReduceOp, arith::DivSIOp, arith::DivUIOp,
             arith::ShRSIOp, arith::ShRUIOp>(op);
}

/// The value that a mask has where it hides nothing, if `mask` is a part of
/// one.
static std::optional<bool> usualTruthOf(Value mask) {
  SetVector<Value> parts;
  parts.insert(mask);
  for (size_t at = 0; at < parts.size(); ++at) {
    Value part = parts[at];
    for (Operation *user : part.getUsers()) {
      if (auto load = dyn_cast<tt::LoadOp>(user);
          load && load.getMask() == part)
        return true;
      if (auto select = dyn_cast<arith::SelectOp>(user)) {
        if (uniformConstant(select.getFalseValue()))
          return true;
        if (uniformConstant(select.getTrueValue()))
          return false;
      }
      if (isa<arith::AndIOp, tt::SplatOp>(user) || axisPlaces(user))
        parts.insert(user->getResult(0));
    }
  }
  return std::nullopt;
}

/// A comparison that chooses a branch is taken to go, most of the time, the way
/// that it goes in the first rounds.
static std::optional<Edge> edgeOf(arith::CmpIOp compare, scf::ForOp loop) {
  if (std::optional<bool> truth = usualTruthOf(compare))
    return Edge::of(compare, loop, *truth);
  if (llvm::any_of(compare->getUsers(), llvm::IsaPred<scf::IfOp>))
    for (bool truth : {true, false})
      if (auto edge = Edge::of(compare, loop, truth); edge && edge->slope > 0)
        return edge;
  return std::nullopt;
}

/// What must be the same for all members, if a round is to be run once.
static SmallVector<Value> mustBeEqualIn(scf::ForOp loop) {
  SmallVector<Value> values;
  loop.getBody()->walk([&](Operation *op) {
    if (auto dot = dyn_cast<tt::DotOp>(op))
      values.push_back(dot.getB());
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      llvm::append_range(values, controlsOf(op));
  });
  return values;
}

namespace {

class Finder {
public:
  Finder(tt::FuncOp kernel, unsigned axis)
      : body(kernel.front()), sharing{axis, pathToLoops(kernel)} {
    kernel.walk([&](tt::ProgramIdOp id) {
      if (static_cast<unsigned>(id.getAxis()) == axis)
        ids.push_back(id);
    });
    varying = findVarying(body, ids);
    classify();
  }

  std::optional<Sharing> run() {
    if (ids.empty())
      return std::nullopt;
    for (Operation &op : *sharing.path.back())
      if (isa<scf::ForOp, scf::WhileOp>(op) && contains<tt::DotOp>(&op) &&
          !addLoop(dyn_cast<scf::ForOp>(op)))
        return std::nullopt;
    if (llvm::none_of(sharing.loops, std::mem_fn(&Loop::isShared)))
      return std::nullopt;
    for (Loop &loop : sharing.loops)
      decideEnds(loop);
    return findProbe() ? std::optional(sharing) : std::nullopt;
  }

private:
  /// Goes through the ops of the path in order, so each sees its inputs first.
  void classify() {
    for (Block *block : sharing.path)
      for (Operation &op : *block) {
        SmallVector<Value> inputs = inputsOf(&op);
        if (contains<tt::DotOp, tt::StoreOp>(&op) ||
            !llvm::all_of(inputs, [&](Value in) { return canProbe(in); }))
          continue;
        probeable.insert(&op);
        if (!isa<tt::ProgramIdOp>(op) &&
            llvm::all_of(inputs, [&](Value in) { return canBeEqual(in); }))
          followsKeys.insert(&op);
      }
  }

  bool canProbe(Value value) const {
    return !value.getDefiningOp() || probeable.contains(value.getDefiningOp());
  }

  bool canBeEqual(Value value) const {
    Operation *op = value.getDefiningOp();
    return !varying.contains(value) || followsKeys.contains(op) ||
           (probeable.contains(op) && mayGiveKey(op) &&
            value.getType().isInteger());
  }

  /// Adds the earliest keys that make `value` the same for all members.
  bool addKeysFor(Value value) {
    if (!canBeEqual(value))
      return false;
    DenseSet<Value> seen;
    for (SmallVector<Value> pending = {value}; !pending.empty();) {
      Value next = pending.pop_back_val();
      if (!varying.contains(next) || !seen.insert(next).second)
        continue;
      if (followsKeys.contains(next.getDefiningOp()))
        llvm::append_range(pending, inputsOf(next.getDefiningOp()));
      else
        sharing.keys.push_back(next);
    }
    if (!seen.empty())
      varying = findVarying(body, ids, sharing.keys);
    return true;
  }

  bool addLoop(scf::ForOp op) {
    std::optional<int64_t> step =
        op ? uniformInteger(op.getStep()) : std::nullopt;
    if (!step || *step < 1 || *step > kLargestFactor || op.getUnsignedCmp() ||
        !op.getStep().getType().isInteger() ||
        bitsOf(op.getStep().getType()) < 32)
      return false;
    Loop &loop = sharing.loops.emplace_back(Loop{op, *step});
    size_t keysBefore = sharing.keys.size();
    loop.isShared = share(loop);
    if (!loop.isShared) {
      loop.edges.clear();
      sharing.keys.truncate(keysBefore);
      varying = findVarying(body, ids, sharing.keys);
    }
    return true;
  }

  /// Comparisons wait until the end, since the keys of the addresses may
  /// already make them the same.
  bool share(Loop &loop) {
    SmallVector<Value> pending = mustBeEqualIn(loop.op);
    SmallVector<arith::CmpIOp> comparisons;
    DenseSet<Value> seen = {loop.op.getInductionVar()};
    while (!pending.empty() || !comparisons.empty()) {
      if (pending.empty()) {
        arith::CmpIOp compare = comparisons.pop_back_val();
        if (!addEdge(compare, loop))
          llvm::append_range(pending, compare->getOperands());
        continue;
      }
      Value value = pending.pop_back_val();
      if (!seen.insert(value).second)
        continue;
      if (loop.op.isDefinedOutsideOfLoop(value)) {
        if (!addKeysFor(value))
          return false;
      } else if (auto compare = value.getDefiningOp<arith::CmpIOp>()) {
        comparisons.push_back(compare);
      } else if (ownerOf(value) == loop.op) {
        // A carried value is the same only after the same rounds.
        llvm::append_range(pending, sourcesOf(value));
        pending.push_back(loop.op.getLowerBound());
      } else if (llvm::is_contained(ids, value)) {
        return false;
      } else {
        llvm::append_range(pending, dependenciesOf(value));
      }
    }
    return true;
  }

  bool addEdge(arith::CmpIOp compare, Loop &loop) {
    std::optional<Edge> edge = edgeOf(compare, loop.op);
    auto varies = [&](Edge::Term term) {
      return varying.contains(term.scalar);
    };
    if (!edge || llvm::none_of(edge->terms, varies))
      return false;
    loop.edges.push_back(*edge);
    return true;
  }

  void decideEnds(Loop &loop) const {
    if (!loop.isShared)
      return;
    loop.hasHead = varying.contains(loop.op.getLowerBound()) ||
                   llvm::any_of(loop.edges, [](const Edge &edge) {
                     return edge.slope < 0;
                   });
    loop.hasTail = loop.hasHead || !loop.edges.empty() ||
                   varying.contains(loop.op.getUpperBound());
  }

  bool findProbe() {
    SmallVector<Value> pending = sharing.keys;
    for (size_t level = 0; level + 1 < sharing.path.size(); ++level)
      pending.push_back(sharing.branchIn(level).getCondition());
    for (const Loop &loop : sharing.loops) {
      llvm::append_range(pending, controlsOf(loop.op));
      for (const Edge &edge : loop.edges)
        for (Edge::Term term : edge.terms)
          pending.push_back(term.scalar);
    }
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (!canProbe(value))
        return false;
      if (Operation *op = value.getDefiningOp();
          op && sharing.probe.insert(op).second)
        llvm::append_range(pending, inputsOf(op));
    }
    return true;
  }

  Block &body;
  Sharing sharing;
  SmallVector<Value> ids;
  /// Given the keys so far.
  DenseSet<Value> varying;
  /// The ops of the path that the probe could have, and those of them whose
  /// inputs keys could make equal.
  DenseSet<Operation *> probeable, followsKeys;
};

} // namespace

bool Sharing::hasEqualKeysIn(int64_t size) const {
  return llvm::all_of(keys, [&](Value key) {
    auto quotient = key.getDefiningOp<arith::DivSIOp>();
    if (!quotient)
      return false;
    std::optional<int64_t> divisor = uniformInteger(quotient.getRhs());
    tt::ProgramIdOp id = programIdIn(quotient.getLhs());
    return id && static_cast<unsigned>(id.getAxis()) == axis && divisor > 0 &&
           *divisor % size == 0;
  });
}

std::optional<Sharing> Sharing::find(tt::FuncOp kernel, unsigned axis) {
  return Finder(kernel, axis).run();
}

} // namespace anytile::merge
