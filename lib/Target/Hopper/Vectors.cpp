// Loads of a vector, such as a bias. Each thread needs a quarter of its
// elements, so loading them one at a time after a matmul's loop takes about as
// long as storing the whole tile.

#include "Analysis/View.h"
#include "Target/Hopper/Chunks.h"
#include "Target/Hopper/Elements.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/TilePass.h"

#include "mlir/IR/Dominance.h"

namespace anytile::hopper {

static bool isVector(tt::LoadOp load) {
  ArrayRef<int64_t> shape = shapeOf(load.getType());
  return !shape.empty() && countElements(shape) == shape.back() &&
         shape.back() % kMmaColumns == 0 && elementOf(load).isIntOrFloat() &&
         llvm::is_contained({16U, 32U}, bitsOf(load.getType()));
}

/// Moves a load above an earlier op of its block, with the pure ops that it
/// needs. False if it needs any other.
static bool moveAbove(tt::LoadOp load, Operation *earlier) {
  DominanceInfo dominance;
  SetVector<Operation *> moved;
  moved.insert(load);
  for (size_t next = 0; next < moved.size(); ++next)
    for (Value operand : moved[next]->getOperands()) {
      if (dominance.properlyDominates(operand, earlier))
        continue;
      Operation *source = operand.getDefiningOp();
      if (source == earlier || !isMemoryEffectFree(source) ||
          source->getNumRegions() > 0)
        return false;
      moved.insert(source);
    }
  auto inOrder = moved.takeVector();
  llvm::sort(inOrder,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : inOrder)
    op->moveBefore(earlier);
  return true;
}

/// Starts the loads of a matmul's epilogue as soon as its loop ends, while the
/// last product still runs, as far as a few registers allow.
static void loadEarly(scf::ForOp loop) {
  constexpr int64_t kMostBytes = 512;
  int64_t bytes = 0;
  Operation *op = loop->getNextNode();
  while (op && !llvm::is_contained(loop->getUsers(), op) &&
         !contains<tt::StoreOp, sm90::StoreBoxOp>(op))
    op = op->getNextNode();
  Operation *firstUser = op;
  while (op && !contains<tt::StoreOp, sm90::StoreBoxOp>(op)) {
    auto load = dyn_cast<tt::LoadOp>(op);
    op = op->getNextNode();
    if (!load || !isVector(load))
      continue;
    int64_t size = shapeOf(load.getType()).back() * bytesOf(load.getType());
    if (bytes + size <= kMostBytes && moveAbove(load, firstUser))
      bytes += size;
  }
}

/// Where a vector is whole and aligned, it is loaded in pairs, from one address
/// and with no mask.
static void branchOnWholeness(tt::LoadOp load, const View &view) {
  int64_t length = view.shape.back(), bytes = bytesOf(load.getType());
  Expr isWhole = view.guard;
  for (auto [axis, extent] : llvm::enumerate(view.shape))
    isWhole = isWhole & equal(view.mask.lower[axis], 0) &
              equal(view.mask.upper[axis], extent);
  if (!view.address.isStrided() || view.mask.holes ||
      !view.strides.back().is(bytes) || isWhole.is(0))
    return;
  TileBuilder b(load);
  ExprEmitter emit(b);
  Value origin = emit(view.origin);
  Value isAligned = b.compare(arith::CmpIPredicate::eq,
                              b.with<arith::AndIOp>(origin, 2 * bytes - 1), 0);
  auto branch =
      b.make<scf::IfOp>(load.getType(), b.both(emit.truth(isWhole), isAligned),
                        /*withElseRegion=*/true);
  load.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToStart(branch.elseBlock());
  load->moveBefore(b.make<scf::YieldOp>(load.getResult()));

  b.setInsertionPointToStart(branch.thenBlock());
  Value first = b.make<tt::IntToPtrOp>(elementOf(load.getPtr()), origin);
  Value pointers = b.make<tt::AddPtrOp>(
      load.getPtr().getType(), b.splat(first, view.shape),
      b.along(b.range(length), view.shape.size() - 1, view.shape));
  tt::LoadOp whole = b.load(pointers, {}, {});
  whole->setAttr(kInPairs, b.getUnitAttr());
  b.make<scf::YieldOp>(whole.getResult());
}

/// The scales of a block of columns are one number, which is loaded once.
static void branchOnUniformity(tt::LoadOp load) {
  if (!isVector(load) || load.getMask() ||
      !isComputedFromScalars(load.getPtr()))
    return;
  std::optional<Uniformity> uniformity = Uniformity::of(load.getPtr());
  if (!uniformity)
    return;
  using enum arith::CmpIPredicate;
  TileBuilder b(load);
  Value isUniform = b.boolean({}, true);
  SmallVector<int32_t> numbers;
  for (Value multiple : uniformity->multiples) {
    Value rest =
        b.with<arith::AndIOp>(multiple, shapeOf(load.getType()).back() - 1);
    isUniform = b.both(isUniform, b.compare(eq, rest, 0));
    numbers.push_back(static_cast<int32_t>(*argumentOf(multiple)));
  }
  for (Value natural : uniformity->naturals)
    isUniform = b.both(isUniform, b.compare(sge, natural, 0));
  load->setAttr(kSeldomRuns, b.getDenseI32ArrayAttr(numbers));
  Value pointer = emitFirstElement(b, load.getPtr());
  auto branch =
      b.make<scf::IfOp>(load.getType(), isUniform, /*withElseRegion=*/true);
  load.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToStart(branch.elseBlock());
  load->moveBefore(b.make<scf::YieldOp>(load.getResult()));
  b.setInsertionPointToStart(branch.thenBlock());
  b.make<scf::YieldOp>(
      b.splat(b.load(pointer, {}, {}), shapeOf(load.getType())));
}

void loadUniformVectorsOnce(scf::ForOp loop) {
  for (tt::LoadOp load : llvm::to_vector(loop.getOps<tt::LoadOp>()))
    branchOnUniformity(load);
}

void improveVectorLoads(tt::FuncOp kernel) {
  SmallVector<scf::ForOp> loops;
  kernel.walk([&](scf::ForOp loop) {
    if (accumulatingProductOf(loop) &&
        !contains<tt::StoreOp, sm90::StoreBoxOp>(loop))
      loops.push_back(loop);
  });
  for (scf::ForOp loop : loops)
    loadEarly(loop);

  AddressAnalysis analysis(kernel);
  SmallVector<std::pair<tt::LoadOp, View>, 0> loads;
  kernel.walk([&](tt::LoadOp load) {
    if (isVector(load) && !load->hasAttr(kSeldomRuns))
      loads.emplace_back(load, View(analysis, *Access::of(load)));
  });
  for (auto &[load, view] : loads)
    branchOnWholeness(load, view);
}

} // namespace anytile::hopper
