#include "Transforms/Merge/Peel.h"

namespace anytile::merge {

using namespace arith;

Peeled::Peeled(const Sharing &sharing, const Group &group, Location location)
    : sharing(sharing), group(group) {
  TileBuilder b(location, location.getContext());
  block.addArgument(b.getI32Type(), location);
  b.setInsertionPointToEnd(&block);
  copyFrom(b, 0);
}

void Peeled::copyFrom(TileBuilder &b, size_t level) {
  for (Operation &op : sharing.path[level]->without_terminator()) {
    if (level + 1 < sharing.path.size() && &op == sharing.branchIn(level)) {
      copyFrom(b, level + 1);
      Operation *yield = sharing.path[level + 1]->getTerminator();
      for (auto [result, value] :
           llvm::zip(op.getResults(), yield->getOperands()))
        mapping.map(result, mapping.lookupOrDefault(value));
      continue;
    }
    const Loop *loop = llvm::find_if(
        sharing.loops, [&](const Loop &it) { return it.op == &op; });
    if (loop != sharing.loops.end())
      copyLoop(b, *loop, group.loops[loop - sharing.loops.begin()]);
    else
      cloneFor(b, op, mapping, sharing.axis, block.getArgument(0),
               group.extent);
    for (auto [key, value] : llvm::zip(sharing.keys, group.keys))
      if (key.getDefiningOp() == &op)
        mapping.map(key, value);
  }
}

void Peeled::copyLoop(TileBuilder &b, Loop loop, const CommonRounds &rounds) {
  b.setLoc(loop.op.getLoc());
  auto mapped = [&](Value value) { return mapping.lookupOrDefault(value); };
  SmallVector<Value> carried = llvm::map_to_vector(loop.op.getInits(), mapped);
  auto copy = [&](Value lower, Value upper, bool isCommon) {
    IRMapping inner = mapping;
    cloneFor(b, *loop.op, inner, sharing.axis, block.getArgument(0),
             group.extent);
    auto made = cast<scf::ForOp>(block.back());
    made.setLowerBound(lower);
    made.setUpperBound(upper);
    made.getInitArgsMutable().assign(carried);
    carried = ValueRange(made.getResults());
    (isCommon ? common : apart).push_back(made);
    if (!isCommon) {
      if (loop.isShared)
        ends.push_back(made);
      // Its few rounds would not repay a pipeline's buffers and registers.
      made->setAttr("tt.num_stages", b.getI32IntegerAttr(1));
      return;
    }
    for (Edge edge : loop.edges) {
      Value compare = inner.lookup(edge.compare.getResult());
      TileBuilder before(compare.getDefiningOp());
      compare.replaceAllUsesWith(before.boolean(shapeOf(compare), edge.truth));
    }
  };

  // Each bound is written as a lower bound and a number of steps, so that
  // Triton still knows what divides the counter.
  unsigned bits = bitsOf(loop.op.getStep().getType());
  auto after = [&](Value start, Value steps) -> Value {
    return b.make<AddIOp>(start,
                          b.with<MulIOp>(b.resize(steps, bits), loop.step));
  };
  auto firstCommonFrom = [&](Value start) {
    if (!loop.hasHead)
      return start;
    Value distance = b.make<SubIOp>(rounds.begin, b.resize(start, 64));
    Value hasAny = b.compare(CmpIPredicate::sgt, rounds.count, 0);
    return after(start, b.select(hasAny, b.with<DivSIOp>(distance, loop.step),
                                 b.zero(b.getI64Type())));
  };

  Value lower = mapped(loop.op.getLowerBound()),
        upper = mapped(loop.op.getUpperBound());
  if (loop.hasTail) {
    Value ownBegin = firstCommonFrom(lower);
    if (loop.hasHead)
      copy(lower, ownBegin, /*isCommon=*/false);
    Value begin =
        firstCommonFrom(loop.hasHead ? b.resize(rounds.lower, bits) : lower);
    copy(begin, after(begin, rounds.count), /*isCommon=*/true);
    copy(after(ownBegin, rounds.count), upper, /*isCommon=*/false);
  } else {
    copy(lower, upper, loop.isShared);
  }
  mapping.map(loop.op.getResults(), carried);
}

} // namespace anytile::merge
