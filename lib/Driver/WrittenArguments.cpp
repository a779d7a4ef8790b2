#include "Driver/WrittenArguments.h"

#include "Driver/Compilation.h"
#include "Import/Import.h"
#include "Transforms/MergePoints.h"
#include "Transforms/Passes.h"

namespace anytile {

using Sources = DenseMap<Value, SmallVector<Value, 2>>;

static bool writesMemory(Operation *op) {
  return isa<tt::StoreOp, tt::AtomicRmwOp, tt::AtomicCasOp>(op);
}

/// The values that each value is made from. What is read from memory has none.
static Sources sourcesIn(tt::FuncOp kernel) {
  Sources sources;
  kernel.getBody().walk([&](Operation *op) {
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (Value target : mergePoint.targets)
        for (OpOperand *source : mergePoint.sources)
          sources[target].push_back(source->get());
    if (auto loop = dyn_cast<scf::ForOp>(op))
      sources[loop.getInductionVar()].push_back(loop.getLowerBound());
    if (isa<scf::SCFDialect>(op->getDialect()) || isa<tt::LoadOp>(op) ||
        writesMemory(op))
      return;
    SmallVector<Value> inputs(op->getOperands()), outputs(op->getResults());
    for (Region &combiner : op->getRegions())
      for (Block &block : combiner) {
        llvm::append_range(inputs, block.getTerminator()->getOperands());
        llvm::append_range(outputs, block.getArguments());
      }
    for (Value output : outputs)
      llvm::append_range(sources[output], inputs);
  });
  return sources;
}

llvm::Expected<std::vector<std::string>> findWrites(Source source) {
  Compilation compilation(source);
  ModuleOp module = compilation.getModule();
  if (!module || failed(inlineCalls(module, /*keepNoinline=*/false)) ||
      failed(expandHandles(module, /*descriptors=*/true)))
    return compilation.takeError();
  tt::FuncOp kernel = findKernel(module);
  if (!kernel)
    return compilation.takeError();

  Sources sources = sourcesIn(kernel);
  DenseMap<Value, Operation *> firstWrite;
  kernel.walk([&](Operation *op) {
    if (!writesMemory(op))
      return;
    for (SmallVector<Value> pending = {op->getOperand(0)}; !pending.empty();) {
      Value value = pending.pop_back_val();
      if (firstWrite.try_emplace(value, op).second)
        llvm::append_range(pending, sources.lookup(value));
    }
  });

  std::vector<std::string> places;
  for (Value argument : kernel.getArguments()) {
    Operation *write = firstWrite.lookup(argument);
    places.push_back(write ? describeLocation(write->getLoc()) : "");
  }
  return places;
}

} // namespace anytile
