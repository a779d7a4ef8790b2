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

/// Null after an error.
static tt::FuncOp expandedKernel(Compilation &compilation) {
  ModuleOp module = compilation.getModule();
  if (!module || failed(inlineCalls(module, /*keepNoinline=*/false)) ||
      failed(expandHandles(module, /*descriptors=*/true)))
    return {};
  return findKernel(module);
}

llvm::Expected<std::vector<std::string>> findWrites(Source source) {
  Compilation compilation(source);
  tt::FuncOp kernel = expandedKernel(compilation);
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

static bool isPointer(Value value) {
  return isa<tt::PointerType>(elementOf(value));
}

/// The values that are made from one of the kernel's pointer arguments.
static DenseSet<Value> madeFromPointers(tt::FuncOp kernel,
                                        const Sources &sources) {
  Sources users;
  for (const auto &[value, inputs] : sources)
    for (Value input : inputs)
      users[input].push_back(value);
  DenseSet<Value> made;
  SmallVector<Value> pending(
      llvm::make_filter_range(kernel.getArguments(), isPointer));
  while (!pending.empty())
    if (Value value = pending.pop_back_val(); made.insert(value).second)
      llvm::append_range(pending, users.lookup(value));
  return made;
}

llvm::Expected<std::string> findStrayAccess(Source source) {
  Compilation compilation(source);
  tt::FuncOp kernel = expandedKernel(compilation);
  if (!kernel)
    return compilation.takeError();

  Sources sources = sourcesIn(kernel);
  DenseSet<Value> rooted = madeFromPointers(kernel, sources), seen;
  std::string place;
  kernel.walk([&](Operation *op) {
    if (!place.empty() || (!isa<tt::LoadOp>(op) && !writesMemory(op)))
      return;
    for (SmallVector<Value> pending = {op->getOperand(0)}; !pending.empty();) {
      Value pointer = pending.pop_back_val();
      if (!seen.insert(pointer).second)
        continue;
      // A constant is the null pointer, under a mask.
      auto cast = pointer.getDefiningOp<tt::IntToPtrOp>();
      if (cast ? !rooted.contains(pointer) &&
                     !uniformInteger(cast->getOperand(0))
               : pointer.getDefiningOp<tt::LoadOp>() != nullptr)
        place = describeLocation(op->getLoc());
      llvm::copy_if(sources.lookup(pointer), std::back_inserter(pending),
                    isPointer);
    }
  });
  return place;
}

} // namespace anytile
