// Valid IR that stock Triton 3.6 handles badly, put in a form that it handles
// well.

#include "Transforms/Legalize/Legalizer.h"

#include "mlir/Transforms/RegionUtils.h"

namespace anytile::legalize {

/// Triton asserts while choosing a layout for a gather that has more indices
/// than lanes, and its choice costs the square of a long axis in shuffles.
/// Claiming that the layout is already efficient leaves the default one.
static void keepLayout(tt::GatherOp op) {
  constexpr int64_t kLongAxis = 128;
  int64_t lanes = shapeOf(op.getSrc())[op.getAxis()];
  if (rankOf(op) > 1 &&
      (shapeOf(op.getType())[op.getAxis()] > lanes || lanes > kLongAxis))
    op.setEfficientLayout(true);
}

bool isBranchingCombiner(Operation *op) {
  return isa<tt::ReduceOp, tt::ScanOp>(op) &&
         llvm::any_of(op->getRegion(0).front(), [](Operation &inner) {
           return inner.getNumRegions() > 0;
         });
}

/// Triton cannot lower control flow in a combiner, but can lower a call.
static void outlineCombiner(Operation *op, SymbolTable &symbols) {
  Region &region = op->getRegion(0);
  IRRewriter rewriter(op->getContext());
  size_t own = region.getNumArguments();
  SmallVector<Value> captured = makeRegionIsolatedFromAbove(rewriter, region);
  Block &body = region.front();
  Operation *last = body.getTerminator();

  TileBuilder b(op->getLoc(), op->getContext());
  auto function = b.make<tt::FuncOp>(
      "combine",
      b.getFunctionType(body.getArgumentTypes(), last->getOperandTypes()),
      b.getStringAttr("private"), ArrayAttr(), ArrayAttr());
  function->setAttr("noinline", b.getBoolAttr(true));
  symbols.insert(function);
  function.getBody().takeBody(region);

  Block *stub = b.createBlock(&region);
  SmallVector<Value> arguments;
  for (Type type : function.getArgumentTypes().take_front(own))
    arguments.push_back(stub->addArgument(type, op->getLoc()));
  llvm::append_range(arguments, captured);
  auto call =
      b.make<tt::CallOp>(function.getResultTypes(), function.getSymName(),
                         arguments, ArrayAttr(), ArrayAttr());
  b.recreate(last, call.getResults(), {});
  b.setInsertionPoint(last);
  b.make<tt::ReturnOp>(last->getOperands());
  last->erase();
}

/// Triton's f32 division is approximate, and is exact for the mean of a tile
/// only because the count is a power of two: it makes 6 / 3 miss 2. Where each
/// thread has at most one lane to divide, rounding correctly costs next to
/// nothing.
static void divideExactly(arith::DivFOp op) {
  constexpr int64_t kThreads = 128;
  if (!elementOf(op).isF32() || countLanes(shapeOf(op.getType())) > kThreads)
    return;
  op.replaceAllUsesWith(TileBuilder(op)
                            .make<tt::PreciseDivOp>(op.getLhs(), op.getRhs())
                            .getResult());
  op.erase();
}

void avoidTritonFaults(ModuleOp module) {
  module.walk(divideExactly);
  module.walk(keepLayout);
  SymbolTable symbols(module);
  module.walk([&](Operation *op) {
    if (isBranchingCombiner(op))
      outlineCombiner(op, symbols);
  });
}

} // namespace anytile::legalize
