#include "Transforms/Stage.h"

#include "Import/Intermediate.h"
#include "Transforms/ScalarRegions.h"

namespace anytile {

static bool hasType(Operation *op, function_ref<bool(Type)> test) {
  return llvm::any_of(op->getOperandTypes(), test) ||
         llvm::any_of(op->getResultTypes(), test) ||
         llvm::any_of(op->getRegions(), [&](Region &region) {
           return llvm::any_of(region.getArgumentTypes(), test);
         });
}

static bool isHandle(Type type) { return blockOf(type) != nullptr; }

static bool isBlockPointer(Type type) {
  return isHandle(type) && isa<tt::PointerType>(type);
}

/// The end of a message that starts with the name of a pass, or null.
static const char *obstacleIn(Operation *op, Needs needs) {
  if (isa<tile::LoadOp, tile::StoreOp, tile::PrefetchOp>(op) &&
      !needs.takesTileAccesses)
    return "must run before --anytile-lower-accesses";
  if (needs.stage < Stage::Inlined)
    return nullptr;
  if (op->getNumSuccessors() > 0 ||
      llvm::any_of(op->getRegions(), [](Region &region) {
        return !region.empty() && !region.hasOneBlock();
      }))
    return "needs structured control flow: run --anytile-inline first";
  if (isa<tt::CallOp>(op) &&
      (needs.stage >= Stage::Expanded ||
       hasType(op, [](Type type) { return isTile(type) || isHandle(type); })))
    return "cannot take this call: run --anytile-inline first";
  if (needs.stage >= Stage::PlainPointers && hasType(op, isBlockPointer))
    return "cannot take a block pointer: run --anytile-expand-handles first";
  if (needs.stage < Stage::Expanded)
    return nullptr;
  if (hasType(op, isHandle))
    return "cannot take a descriptor: run --anytile-expand-handles first";
  if (isa<tt::DotScaledOp>(op))
    return "cannot take a scaled dot: run --anytile-expand-scaled-dots first";
  return nullptr;
}

LogicalResult checkNeeds(ModuleOp module, Needs needs, StringRef pass) {
  if (needs.stage == Stage::Lowered)
    return success();
  if (failed(admitIntermediate(module)))
    return failure();
  auto check = [&](Operation *op) -> WalkResult {
    if (const char *obstacle = obstacleIn(op, needs))
      return emitError(op->getLoc()) << "--" << pass << " " << obstacle;
    return success();
  };
  if (module->walk<WalkOrder::PreOrder>(check).wasInterrupted())
    return failure();
  return needs.stage >= Stage::Inlined ? checkScalarRegions(module) : success();
}

} // namespace anytile
