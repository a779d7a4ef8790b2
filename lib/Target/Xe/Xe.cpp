#include "Target/Xe/Xe.h"

#include "Target/Xe/Lowering.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace anytile::xe {

void prepareDot(tt::DotOp op, const Features &features) {
  TileBuilder b(op);
  Type result = elementOf(op.getType());
  if (isa<FloatType>(result)) {
    for (OpOperand &use : op->getOpOperands().take_front(2))
      if (bitsOf(use.get().getType()) == 8)
        use.set(b.convert(use.get(), b.getF16Type()));
    if (bitsOf(result) < 32) {
      op.getCMutable().set(b.convert(op.getC(), b.getF32Type()));
      op.getResult().setType(op.getC().getType());
      b.setInsertionPointAfter(op);
      Value narrow = b.convert(op, result);
      op.getResult().replaceAllUsesExcept(narrow, narrow.getDefiningOp());
    }
  }
  // A wide dot in full precision is one that DPAS does not take.
  if (!features.dpas || !features.tf32)
    op.setInputPrecision(tt::Precision::Ieee);
  if (!features.dpas || !hasDpasTypes(op))
    widenDot(op);
}

bool isPrepared(tt::DotOp op) {
  Type sum = elementOf(op.getC());
  return bitsOf(sum) >= 32 &&
         (hasDpasTypes(op) ||
          (elementOf(op.getA()) == sum && elementOf(op.getB()) == sum));
}

static bool feedsOperandB(Operation *op) {
  return llvm::any_of(op->getUses(), [](OpOperand &use) {
    auto dot = dyn_cast<tt::DotOp>(use.getOwner());
    return dot && &use == &dot.getBMutable();
  });
}

/// Loads are volatile while equal ops are shared. MLIR would search for a write
/// between each two equal loads, which is quadratic in unrolled code.
static void tidy(ModuleOp code) {
  DenseSet<Operation *> plain;
  code.walk([&](LLVM::LoadOp load) {
    if (!load.getVolatile_())
      plain.insert(load);
    load.setVolatile_(true);
  });
  removeRedundancy(code);
  code.walk(
      [&](LLVM::LoadOp load) { load.setVolatile_(!plain.contains(load)); });
  removeDeadOps(code);
  code.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
}

static LogicalResult refuseDoubles(tt::FuncOp kernel) {
  auto isDouble = [](Type type) { return elementOf(type).isF64(); };
  // A constant has no line of its own once it is shared, so its user is named.
  Operation *first = nullptr;
  kernel.getBody().walk([&](Operation *op) {
    if (!first && op->getNumOperands() > 0 &&
        (llvm::any_of(op->getOperandTypes(), isDouble) ||
         llvm::any_of(op->getResultTypes(), isDouble)))
      first = op;
  });
  if (!first && llvm::any_of(kernel.getArgumentTypes(), isDouble))
    first = kernel;
  if (first)
    return emitError(first->getLoc()) << "this device has no f64; use f32";
  return success();
}

FailureOr<Output> lower(tt::FuncOp kernel, const Options &options) {
  const Features &features = options.features;
  if (!features.doubles && failed(refuseDoubles(kernel)))
    return failure();
  AddressAnalysis analysis(kernel);
  FailureOr<Geometry> geometry =
      chooseGeometry(kernel, options.warps, features.maxItems);
  if (failed(geometry))
    return failure();
  FailureOr<Layouts> layouts = chooseLayouts(kernel, analysis, *geometry);
  if (failed(layouts))
    return failure();

  Output output{ModuleOp::create(kernel.getLoc())};
  DenseMap<Operation *, Blocks> blocks;
  kernel.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    if (!access)
      return;
    const Distribution &tile = layouts->ops.at(op);
    Outcome &outcome = output.accesses.emplace_back(
        Outcome{op->getLoc(), false, tile.registers()});
    if (!access->isContiguous)
      return;
    if (!features.blockIo) {
      outcome.reason = "the device has no 2D block messages";
      return;
    }
    unsigned bits = bitsOf(pointeeOf(elementOf(access->pointers)));
    llvm::Expected<BlockAccess> planned = planAccess(
        View(analysis, *access), tile, *geometry,
        {bits, isa<tt::StoreOp>(op), feedsOperandB(op), options.wideTranspose});
    if (!planned) {
      outcome.reason = toString(planned.takeError());
      return;
    }
    outcome = {op->getLoc(), true, planned->plan.messages()};
    TileBuilder b(op);
    ExprEmitter emit(b);
    blocks.try_emplace(op, Blocks{planned->placement, planned->plan,
                                  planned->surface.map(emit), bits / 8});
  });

  ItemBuilder b(*output.module);
  {
    Lowering lowering(b, *output.module, *geometry, *layouts, blocks, options);
    if (failed(lowering.run(kernel)))
      return failure();
    output.assertions = std::move(lowering.assertions);
  }
  tidy(*output.module);
  return output;
}

} // namespace anytile::xe
