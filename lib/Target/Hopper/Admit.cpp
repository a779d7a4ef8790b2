// The ops and the shapes that the generator takes.

#include "Analysis/AddressAnalysis.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

namespace anytile::hopper {

/// `wgmma` sums fp8 products with fewer bits than f32 has. A kernel may say how
/// many it can sum so, before they are added to the others in full.
static bool needsPartialSums(tt::DotOp dot) {
  int64_t most = dot.getMaxNumImpreciseAcc(), depth = shapeOf(dot.getA())[1];
  return most < depth ||
         (most == depth && !matchPattern(dot.getC(), m_AnyZeroFloat()));
}

static LogicalResult admitDot(tt::DotOp dot, int64_t rows,
                              const Device &device) {
  auto refuse = [&] { return emitError(dot.getLoc()); };
  Type elementType = elementOf(dot.getA());
  const MatrixInstruction *instruction =
      device.matrixInstructionFor(elementType);
  if (!instruction || elementOf(dot.getB()) != elementType ||
      elementOf(dot) != sm90::sumTypeFor(elementType))
    return refuse()
           << "a dot must multiply f16, bf16 or fp8 and sum in f32, or "
              "multiply i8 and sum in i32";
  if (rankOf(dot) != 2)
    return refuse() << "a dot must not have a batch axis";
  if (isa<FloatType>(elementType) && bitsOf(elementType) == 8 &&
      needsPartialSums(dot))
    return refuse() << "an fp8 dot must not limit max_num_imprecise_acc";
  ArrayRef<int64_t> shape = shapeOf(dot.getType());
  if (shape[0] != rows)
    return refuse() << "all dots must have the same number of rows";
  if (rows % instruction->rows != 0 || rows > device.blockCopy->maxBox)
    return refuse() << "a dot's rows must be a multiple of "
                    << instruction->rows << ", up to "
                    << device.blockCopy->maxBox;
  if (shape[1] % instruction->columns != 0 ||
      shape[1] > instruction->maxColumns)
    return refuse() << "a dot's columns must be a multiple of "
                    << instruction->columns << ", up to "
                    << instruction->maxColumns;
  return success();
}

static bool isSupported(Operation *op) {
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return !load.getIsVolatile();
  if (isa<tt::ReshapeOp>(op))
    return axisPlaces(op).has_value();
  if (isa<arith::ConstantOp>(op))
    return uniformConstant(op->getResult(0)) != nullptr;
  if (isElementwise(op))
    return !isa<tt::InlineAsmOp>(op);
  return isAssumption(op) ||
         isa<tt::FuncOp, tt::ReturnOp, scf::ForOp, scf::IfOp, scf::YieldOp,
             scf::WhileOp, scf::ConditionOp, tt::ProgramIdOp, tt::NumProgramsOp,
             tt::MakeRangeOp, tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp,
             tt::TransOp, tt::DotOp, tt::ReduceOp, tt::ReduceReturnOp,
             tt::StoreOp, ub::PoisonOp>(op);
}

static LogicalResult admitValue(Value value) {
  Type elementType = elementOf(value);
  // A copy only moves the bits of its elements.
  if (isa<FloatType>(elementType) && bitsOf(elementType) < 16 &&
      !isa<sm90::CopyBoxOp>(value.getParentBlock()->getParentOp()))
    return emitError(value.getLoc())
           << "8-bit floats are not supported, except from a load to a dot";
  if (rankOf(value) > 2)
    return emitError(value.getLoc()) << "a tile must have at most two axes";
  for (int64_t extent : shapeOf(value))
    if (extent % 8 != 0 && !llvm::isPowerOf2_64(extent))
      return emitError(value.getLoc())
             << "an extent of " << extent << " is not a multiple of 8";
  return success();
}

/// A `while` may only compute scalars, as a search does. One that reads what
/// the kernel writes may be waiting for a program that has not started.
static LogicalResult admitWhile(scf::WhileOp loop) {
  auto kernel = loop->getParentOfType<tt::FuncOp>();
  auto visit = [&](Operation *op) -> WalkResult {
    if (isa<tt::StoreOp>(op) ||
        llvm::any_of(op->getResults(), [](Value it) { return isTile(it); }))
      return emitError(op->getLoc()) << "a while may only compute scalars";
    if (isa<tt::LoadOp>(op) && mayWriteLike(kernel, op->getResult(0)))
      return emitError(op->getLoc())
             << "a while must not load what the kernel may write";
    return WalkResult::advance();
  };
  return failure(loop.walk(visit).wasInterrupted());
}

static LogicalResult admitOp(Operation *op, int64_t rows,
                             const Device &device) {
  if (!isSupported(op))
    return emitError(op->getLoc())
           << "this " << op->getName().stripDialect() << " is not supported";
  if (auto dot = dyn_cast<tt::DotOp>(op);
      dot && failed(admitDot(dot, rows, device)))
    return failure();
  auto loop = dyn_cast<scf::WhileOp>(op);
  return loop ? admitWhile(loop) : success();
}

LogicalResult admitValues(tt::FuncOp kernel) {
  auto admitAll = [](ValueRange values) {
    return llvm::all_of(
        values, [](Value value) { return succeeded(admitValue(value)); });
  };
  auto admitResults = [&](Operation *op) {
    return WalkResult(success(admitAll(op->getResults())));
  };
  return success(admitAll(kernel.getArguments()) &&
                 !kernel.walk(admitResults).wasInterrupted());
}

LogicalResult admit(tt::FuncOp kernel, const Device &device) {
  if (!device.hasWarpgroups)
    return emitError(kernel.getLoc())
           << "the device " << device.name << " has no wgmma";
  int64_t rows = rowsOf(kernel);
  if (rows == 0)
    return emitError(kernel.getLoc()) << "the kernel has no dot";
  return failure(kernel
                     .walk([&](Operation *op) {
                       return WalkResult(admitOp(op, rows, device));
                     })
                     .wasInterrupted());
}

static bool isStagedOp(Operation *op, bool isLowered) {
  if (!op->getDialect())
    return false;
  if (isLowered)
    return llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
           (isa<sm90::InstructionOp, sm90::WgmmaOp>(op) || isElementwise(op) ||
            isa<LLVM::LLVMDialect, scf::SCFDialect, arith::ArithDialect,
                ub::UBDialect>(op->getDialect()));
  return isa<sm90::Sm90Dialect>(op->getDialect()) ||
         (isSupported(op) && !isa<tt::DotOp>(op));
}

static bool isStagedKernel(Operation *kernel, bool isScheduled,
                           bool isLowered) {
  std::optional<Schedule> schedule = Schedule::of(kernel);
  if (!kernel->getAttrOfType<StringAttr>(kHostProgram) ||
      (isScheduled && !schedule))
    return false;
  if (isLowered)
    return isa<LLVM::LLVMFuncOp>(kernel) && !kernel->getRegion(0).empty();
  auto function = dyn_cast<tt::FuncOp>(kernel);
  if (!function || !function.getBody().hasOneBlock())
    return false;
  int64_t rows = rowsOf(function);
  int64_t warpgroups = isScheduled ? schedule->warpgroups : 1;
  return rows > 0 && warpgroups > 0 && warpgroups <= rows &&
         rows % (kMmaRows * warpgroups) == 0;
}

LogicalResult checkStaged(ModuleOp module, bool isScheduled, bool isLowered) {
  if (!llvm::hasSingleElement(*module.getBody()) ||
      !isStagedKernel(&module.getBody()->front(), isScheduled, isLowered))
    return emitError(module.getLoc())
           << "expected one kernel, with the attributes and the rows that the "
              "earlier passes gave it";
  auto check = [&](Operation *op) -> WalkResult {
    if (!isStagedOp(op, isLowered))
      return emitError(op->getLoc()) << "the earlier passes leave no such op";
    return WalkResult::advance();
  };
  return failure(module.getBody()->walk(check).wasInterrupted());
}

} // namespace anytile::hopper
