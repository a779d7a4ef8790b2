// Reorders a round of attention's backward pass, which is written as
//
//   load(a) S = q k, P = exp(S - a), load(b) dP = do v, dS = P (dP - b) ...
//
// Both loads and both products can start at once. The exponentials then run
// under the second product, and the loads arrive under the first.

#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

#include "mlir/Transforms/RegionUtils.h"

namespace anytile::hopper {

/// The ops of `body` that `op` needs, and itself. Nothing if it needs another
/// product.
static SetVector<Operation *> sliceOf(Operation *op, Block *body) {
  SetVector<Operation *> slice;
  slice.insert(op);
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *user = slice[next];
    if (user != op && isa<sm90::MmaOp>(user))
      return {};
    if (isa<sm90::WaitOp>(user)) // Each copy stands just before its wait.
      slice.insert(user->getPrevNode());
    SetVector<Value> inputs(user->operand_begin(), user->operand_end());
    getUsedValuesDefinedAbove(user->getRegions(), inputs);
    for (Value input : inputs)
      if (Operation *source = input.getDefiningOp();
          source && source->getBlock() == body)
        slice.insert(source);
  }
  return slice;
}

void startEarly(scf::ForOp loop) {
  SmallVector<sm90::MmaOp> products = independentProductsOf(loop);
  if (products.size() < 2)
    return;
  Block *body = loop.getBody();
  SmallVector<Operation *> starters;
  for (tt::LoadOp load : body->getOps<tt::LoadOp>())
    if (isTile(load))
      starters.push_back(load);
  llvm::append_range(starters, products);

  SetVector<Operation *> order;
  for (Operation *starter : starters) {
    SmallVector<Operation *, 0> slice = sliceOf(starter, body).takeVector();
    llvm::sort(slice, [](Operation *x, Operation *y) {
      return x->isBeforeInBlock(y);
    });
    order.insert_range(slice);
  }
  for (Operation *op : llvm::reverse(order))
    op->moveBefore(body, body->begin());
}

} // namespace anytile::hopper
