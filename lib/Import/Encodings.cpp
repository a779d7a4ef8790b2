// Turns TTGIR into TTIR. A layout changes no value, so types lose theirs, and
// only the ops whose cost depends on one keep it, as an attribute.

#include "Dialect/TritonGPU/TritonGPU.h"
#include "Import/Import.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace anytile {

/// The tile that an access moves, or that a dot makes.
static Value anchorOf(Operation *op) {
  if (isa<tt::LoadOp, tt::DescriptorLoadOp, tt::DotOp>(op))
    return op->getResult(0);
  return isa<tt::StoreOp, tt::DescriptorStoreOp>(op) ? op->getOperand(1)
                                                     : Value();
}

static void keepGeometry(ModuleOp module) {
  NamedAttrList kept;
  for (NamedAttribute attribute : module->getDiscardableAttrs()) {
    StringRef name = attribute.getName(), prefix = name.split('.').first;
    if (name == "ttg.num-warps" || name == "ttg.threads-per-warp")
      kept.set(name == "ttg.num-warps" ? ttg::kWarps : ttg::kLanes,
               attribute.getValue());
    else if (!llvm::is_contained({"ttg", "ttig", "triton_intel_gpu"}, prefix))
      kept.set(name, attribute.getValue());
  }
  module->setDiscardableAttrs(kept.getDictionary(module.getContext()));
}

static LogicalResult removeMove(Operation *op) {
  if (isa<ttg::ConvertLayoutOp, ttg::LocalLoadOp>(op)) {
    Value source = op->getOperand(0);
    if (auto copy = source.getDefiningOp<ttg::LocalAllocOp>())
      source = copy.getSrc();
    if (source.getType() != op->getResult(0).getType())
      return emitError(op->getLoc())
             << op->getName() << " cannot make " << op->getResult(0).getType()
             << " of " << source.getType();
    op->getResult(0).replaceAllUsesWith(source);
  } else if (!isa<ttg::LocalDeallocOp, ttg::PrefetchOp, ttg::OldPrefetchOp>(
                 op)) {
    return success();
  }
  op->erase();
  return success();
}

LogicalResult dropEncodings(ModuleOp module) {
  keepGeometry(module);
  module.walk([](Operation *op) {
    if (Value tile = anchorOf(op); tile && isTile(tile))
      if (Attribute encoding =
              cast<RankedTensorType>(tile.getType()).getEncoding())
        op->setDiscardableAttr(ttg::kEncoding, encoding);
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](RankedTensorType type) { return type.dropEncoding(); });
  replacer.addReplacement([](DenseIntOrFPElementsAttr elements) -> Attribute {
    auto type = dyn_cast<RankedTensorType>(elements.getType());
    return type ? elements.reshape(type.dropEncoding()) : elements;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  if (module.walk([](Operation *op) { return WalkResult(removeMove(op)); })
          .wasInterrupted())
    return failure();
  module.walk([](ttg::LocalAllocOp op) {
    if (op->use_empty())
      op.erase();
  });
  return success();
}

} // namespace anytile
