// Valid IR that stock Triton 3.6 handles badly, put in a form that it handles
// well.

#include "Scalar/Conversions.h"
#include "Transforms/Legalize/Legalizer.h"

#include "mlir/Transforms/RegionUtils.h"

namespace anytile::legalize {

/// Triton asserts while choosing a layout for a gather that has more indices
/// than elements, and its choice costs the square of a long axis in shuffles.
/// Claiming that the layout is already efficient leaves the default one.
static void keepLayout(tt::GatherOp op) {
  constexpr int64_t kLongAxis = 128;
  int64_t elements = shapeOf(op.getSrc())[op.getAxis()];
  if (rankOf(op) > 1 &&
      (shapeOf(op.getType())[op.getAxis()] > elements || elements > kLongAxis))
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
  size_t own = region.getNumArguments();
  Block &body = region.front();
  // MLIR's `makeRegionIsolatedFromAbove` misses the uses in nested regions.
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, region, captured);
  for (Value value : captured)
    replaceAllUsesInRegionWith(
        value, body.addArgument(value.getType(), value.getLoc()), region);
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
/// thread has at most one element to divide, rounding correctly costs next to
/// nothing.
static void divideExactly(arith::DivFOp op, const Device &device) {
  constexpr int64_t kDefaultWarps = 4;
  if (!elementOf(op).isF32() ||
      countElements(shapeOf(op.getType())) > kDefaultWarps * device.warpSize)
    return;
  op.replaceAllUsesWith(TileBuilder(op)
                            .make<tt::PreciseDivOp>(op.getLhs(), op.getRhs())
                            .getResult());
  op.erase();
}

/// Whether a value is made of counts, such as ranges and program ids, by sums,
/// products and divisions. It is negative only after an overflow or a division
/// by a negative number.
static bool isCount(Value value, const DenseSet<Value> &counts) {
  std::optional<int64_t> known = uniformInteger(value);
  if (known)
    return *known >= 0;
  auto argument = dyn_cast<BlockArgument>(value);
  auto loop = argument ? scf::getForInductionVarOwner(argument) : nullptr;
  return counts.contains(value) ||
         (loop && isCount(loop.getLowerBound(), counts));
}

static void noteCounts(Operation *op, DenseSet<Value> &counts) {
  auto holds = [&](Value value) { return isCount(value, counts); };
  if (isAssumption(op)) {
    using enum arith::CmpIPredicate;
    auto claim = op->getOperand(0).getDefiningOp<arith::CmpIOp>();
    if (claim && isa<tt::FuncOp>(op->getParentOp()) &&
        llvm::is_contained({sge, sgt}, claim.getPredicate()) &&
        holds(claim.getRhs()))
      counts.insert(claim.getLhs());
  }
  auto range = dyn_cast<tt::MakeRangeOp>(op);
  if (isa<tt::ProgramIdOp, tt::NumProgramsOp, arith::ExtUIOp>(op) ||
      (range && range.getFirst() >= 0) ||
      (isa<arith::MaxSIOp, arith::AndIOp>(op) &&
       llvm::any_of(op->getOperands(), holds)) ||
      (isa<arith::DivSIOp, arith::RemSIOp, arith::ExtSIOp, tt::SplatOp,
           tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp>(op) &&
       holds(op->getOperand(0))) ||
      (isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp>(op) &&
       llvm::all_of(op->getOperands(), holds)))
    counts.insert(op->getResult(0));
}

/// Triton takes `(16 * s + i) % 16` for aligned runs and the quotient for equal
/// groups, which they are only if `s` is not negative. `max(x, min(x, 1))`
/// hides the dividend from that analysis, and LLVM folds it away later.
static void distrustDivisions(ModuleOp module) {
  DenseSet<Value> counts;
  module.walk([&](Operation *op) {
    noteCounts(op, counts);
    if (!isa<arith::DivSIOp, arith::RemSIOp>(op) || !isTile(op->getResult(0)) ||
        isCount(op->getOperand(0), counts))
      return;
    TileBuilder b(op);
    Value x = op->getOperand(0);
    op->setOperand(0, b.make<arith::MaxSIOp>(x, b.with<arith::MinSIOp>(x, 1)));
  });
}

/// A thread holds some elements of a narrow dot twice, and Triton's histogram
/// counts both copies. A gather brings them into a layout with none.
static void countElementsOnce(tt::HistogramOp op) {
  TileBuilder b(op);
  Value elements = b.range(shapeOf(op.getSrc())[0]);
  for (OpOperand &use : op->getOpOperands()) {
    Value wide = b.resize(use.get(), std::max(bitsOf(use.get().getType()), 8U));
    use.set(b.resize(b.make<tt::GatherOp>(wide.getType(), wide, elements, 0),
                     bitsOf(use.get().getType())));
  }
}

/// Triton 3.6 has no rule for a negation, which later releases' IR holds.
static void flipSign(arith::NegFOp op) {
  unsigned width = bitsOf(op.getType());
  if (width <= 8)
    return; // No release negates fp8.
  TileBuilder b(op);
  Type integers = withElement(op.getType(), b.getIntegerType(width));
  Value bits = b.make<tt::BitcastOp>(integers, op.getOperand());
  Value flipped = scalar::changeSign(b, bits, elementOf(op), /*negates=*/true);
  op.replaceAllUsesWith(
      b.make<tt::BitcastOp>(op.getType(), flipped).getResult());
  op.erase();
}

/// Triton cannot see that a reshape only takes back a new axis, and gives its
/// result another layout. In branches, removing those conversions can fail.
static void dropReshapeOfNewAxis(tt::ReshapeOp op) {
  auto expansion = op.getSrc().getDefiningOp<tt::ExpandDimsOp>();
  if (expansion && expansion.getSrc().getType() == op.getType()) {
    op.replaceAllUsesWith(expansion.getSrc());
    op.erase();
  }
}

/// Triton asserts on a scan of one element, if its layout has room for more.
static void dropScanOfOne(tt::ScanOp op) {
  if (shapeOf(op->getOperand(0))[op.getAxis()] == 1) {
    op->replaceAllUsesWith(op->getOperands());
    op.erase();
  }
}

void avoidTritonFaults(ModuleOp module, const Device &device) {
  distrustDivisions(module);
  if (module.walk([](tt::DotOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    module.walk(countElementsOnce);
  module.walk([&](arith::DivFOp op) { divideExactly(op, device); });
  module.walk(keepLayout);
  module.walk(flipSign);
  module.walk(dropScanOfOne);
  module.walk(dropReshapeOfNewAxis);
  if (device.usesAmdBackEnd)
    avoidAmdFaults(module);
  SymbolTable symbols(module);
  module.walk([&](Operation *op) {
    if (isBranchingCombiner(op))
      outlineCombiner(op, symbols);
  });
}

} // namespace anytile::legalize
