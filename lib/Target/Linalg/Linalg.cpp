#include "Target/Linalg/Linalg.h"

#include "Target/Linalg/Exporter.h"
#include "Target/Linalg/Floats.h"
#include "Transforms/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace anytile::linalg_export {

/// `linalg.matmul` widens its operands to the type of its sum, and sums in it.
static void fitDot(tt::DotOp op) {
  auto fits = [&](Value operand) {
    return !isFloat8(elementOf(operand)) &&
           bitsOf(operand.getType()) <= bitsOf(op.getType());
  };
  if (bitsOf(op.getType()) < 32 || !fits(op.getA()) || !fits(op.getB()))
    widenDot(op);
}

/// Also drops what is unused, such as most tensors of pointers and masks.
static void foldScalars(ModuleOp module) {
  MLIRContext *context = module.getContext();
  RewritePatternSet patterns(context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (isa<arith::ArithDialect, scf::SCFDialect>(name.getDialect()))
      name.getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(module, std::move(patterns));
}

/// A kernel may reach below an argument, but a constant offset may not be
/// negative.
static void rebase(memref::ReinterpretCastOp op) {
  int64_t offset = getConstantIntValue(op.getMixedOffsets()[0]).value_or(0);
  if (offset >= 0)
    return;
  Builder b(op);
  Type elementType = op.getType().getElementType();
  Value base = b.make<memref::ExtractAlignedPointerAsIndexOp>(op.getSource());
  Value bytes = b.with<arith::MulIOp>(b.index(offset), bytesOf(elementType));
  Value address = b.resize(b.make<arith::AddIOp>(base, bytes), 64);
  op.getSourceMutable().assign(memoryAtAddress(b, address, elementType));
  op.getOffsetsMutable().assign(b.index(0));
}

LogicalResult exportModule(ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto functions = llvm::to_vector(module.getOps<tt::FuncOp>());
  if (functions.empty())
    return emitError(module.getLoc())
           << "there is no kernel here: expected a public tt.func";
  module.walk(fitDot);
  for (tt::FuncOp function : functions) {
    if (failed(Exporter(function).run()))
      return failure();
    function.erase();
  }
  module->setDiscardableAttrs(DictionaryAttr::get(context));
  if (failed(verify(module)))
    return failure();
  foldScalars(module);
  module.walk(rebase);
  removeRedundancy(module);
  return success();
}

} // namespace anytile::linalg_export
