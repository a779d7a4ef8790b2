// Strict mode's test for reads of memory that was never written.
//
// Kernels often load such memory and then discard it with `tl.where`, so the
// load is only blamed, and is an error once its value is used:
//
//   x = load(p)      n = finish_access()     0, unless it met unwritten memory
//                    blame(x) = n != 0 && is_unwritten(p) ? n : 0
//   store(q, x)      refuse if max(blame(x)) != 0

#include "Checking/Calls.h"
#include "Transforms/Blame.h"
#include "Transforms/Checks.h"

namespace anytile::checks {

using Predicate = arith::CmpIPredicate;

static Value finishAccess(TileBuilder &b) {
  // A function of no arguments would have no shape.
  return callHost(b, checking::kFinish, b.integer(b.getI32Type(), 0));
}

namespace {

struct UnwrittenLoads : Culprits {
  /// The watcher tells the loads apart, so here they all have one number.
  int numberOf(Operation *op) override { return isa<tt::LoadOp>(op) ? 1 : 0; }

  Value blame(TileBuilder &b, Operation *op, Value inherited) override {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfter(op);
    auto load = cast<tt::LoadOp>(op);
    ArrayRef<int64_t> shape = shapeOf(load.getType());
    Type type = tileOf(shape, b.getI32Type());
    Value number = finishAccess(b);
    Value otherwise = inherited ? inherited : b.zero(type);
    auto branch = b.make<scf::IfOp>(type, b.compare(Predicate::ne, number, 0),
                                    /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    Value isUnwritten = callHost(b, checking::kIsUnwritten,
                                 addressesOf(b, load.getPtr(), load.getMask()));
    b.make<scf::YieldOp>(b.select(b.compare(Predicate::ne, isUnwritten, 0),
                                  b.splat(number, shape), otherwise));
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(otherwise);
    return branch.getResult(0);
  }

  void checkUse(TileBuilder &b, Value blame, Value mask,
                ArrayRef<int>) override {
    if (mask)
      blame = b.select(mask, blame, b.zero(blame.getType()));
    while (isTile(blame))
      blame = b.reduce<arith::MaxUIOp>(blame, rankOf(blame) - 1);
    refuse(b,
           b.compare(Predicate::eq, callHost(b, checking::kAccuse, blame), 0),
           "the value is used here");
  }
};

} // namespace

void checkUnwritten(tt::FuncOp kernel) {
  UnwrittenLoads loads;
  trackBlame(kernel, loads);
  kernel.walk([](Operation *op) {
    if (!isAccess(op) || isa<tt::LoadOp>(op))
      return;
    TileBuilder b(op);
    b.setInsertionPointAfter(op);
    finishAccess(b);
  });
}

} // namespace anytile::checks
