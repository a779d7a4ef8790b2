#include "Analysis/AddressAnalysis.h"
#include "Import/Indices.h"
#include "Transforms/Legalize/Legalizer.h"
#include "Transforms/Legalize/Unsupported.h"
#include "Transforms/Passes.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::legalize {

std::optional<Policy> parsePolicy(StringRef name) {
  return llvm::StringSwitch<std::optional<Policy>>(name)
      .Case("auto", Policy::Auto)
      .Case("pad", Policy::Pad)
      .Case("split", Policy::Split)
      .Default(std::nullopt);
}

Pieces Legalizer::get(Value value) {
  if (auto found = table.find(value); found != table.end())
    return found->second;
  return {tilePartitionFor(shapeOf(value)), {value}};
}

SmallVector<Pieces> Legalizer::getAll(ValueRange values,
                                      const TilePartition &tilePartition) {
  return llvm::map_to_vector(values, [&](Value value) {
    return isTile(value) ? get(value, tilePartition) : get(value);
  });
}

void Legalizer::define(Value value, const Pieces &pieces) {
  Pieces result = p.conform(pieces, classes.tilePartitionOf(value));
  if (isWhole(result.tilePartition))
    return value.replaceAllUsesWith(result.values[0]);
  if (options.poisonPadding && !result.padding && !result.isUniform)
    for (auto [cell, piece] :
         llvm::zip(cellsOf(result.tilePartition), result.values))
      if (Value real = p.realElements(cell))
        piece = b.select(real, piece, b.make<ub::PoisonOp>(piece.getType()));
  table[value] = result;
}

void Legalizer::defineAll(ValueRange values, const TilePartition &tilePartition,
                          function_ref<SmallVector<Value>(const Cell &)> make) {
  SmallVector<Pieces> results(values.size(), {tilePartition});
  for (const Cell &cell : cellsOf(tilePartition))
    for (auto [result, piece] : llvm::zip(results, make(cell)))
      result.values.push_back(piece);
  for (auto [value, result] : llvm::zip(values, results))
    define(value, result);
}

/// A tile that crosses the boundary of a function is padded or, if that would
/// pass the cap on elements, split.
static TilePartition boundaryPartition(Type type) {
  TilePartition padded = tilePartitionFor(shapeOf(type));
  return countElements(cellsOf(padded)[0].shape) <= kMaxElements
             ? padded
             : tilePartitionFor(shapeOf(type), 2);
}

SmallVector<Type> Legalizer::partTypes(Type type, Value value) {
  return llvm::map_to_vector(
      cellsOf(value ? classes.tilePartitionOf(value) : boundaryPartition(type)),
      [&](const Cell &cell) { return tileOf(cell.shape, elementOf(type)); });
}

SmallVector<Value> Legalizer::partsOf(Value value, bool atBoundary) {
  return SmallVector<Value>(
      (atBoundary ? get(value, boundaryPartition(value.getType())) : get(value))
          .values);
}

void Legalizer::bind(Value value, ValueRange parts, bool atBoundary) {
  TilePartition tilePartition = atBoundary ? boundaryPartition(value.getType())
                                           : classes.tilePartitionOf(value);
  if (Operation *op = parts[0].getDefiningOp(); op && !isWhole(tilePartition))
    takeHints(op);
  define(value, {tilePartition, parts});
}

void Legalizer::applyRule(Operation *op) {
  if (std::optional<SmallVector<int>> places = axisPlaces(op))
    return legalizeAxisMove(op, *places);
  if (isElementwise(op))
    return legalizeElementwise(op);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) { legalizeConstant(constant); })
      .Case<ub::PoisonOp, tt::SplatOp>([&](auto) { legalizeElementwise(op); })
      .Case([&](tt::MakeRangeOp range) {
        define(range,
               p.build(classes.tilePartitionOf(range), [&](const Cell &cell) {
                 return b.range(cell.shape[0],
                                range.getFirst() + cell.pieces[0].start);
               }));
      })
      .Case([&](tt::MapOp map) { legalizeMap(map); })
      .Case([&](tt::LoadOp load) { legalizeLoad(load); })
      .Case<tt::StoreOp, tt::AtomicRmwOp>(
          [&](auto write) { legalizeMaskedWrite(write); })
      .Case([&](tt::AtomicCasOp swap) { legalizeSwap(swap); })
      .Case([&](tt::PrintOp print) { legalizePrint(print); })
      .Case([&](tt::AssertOp check) { legalizeAssert(check); })
      .Case([&](tt::ReshapeOp reshape) { legalizeReshape(reshape); })
      .Case([&](tt::JoinOp join) { legalizeJoin(join); })
      .Case([&](tt::SplitOp split) { legalizeSplit(split); })
      .Case([&](tt::GatherOp gather) { legalizeGather(gather); })
      .Case([&](tile::SliceOp slice) { legalizeSlice(slice); })
      .Case([&](tile::InsertOp insert) { legalizeInsert(insert); })
      .Case([&](tt::ReduceOp reduce) { legalizeReduce(reduce); })
      .Case([&](tt::ScanOp scan) { legalizeScan(scan); })
      .Case([&](tt::DotOp dot) { legalizeDot(dot); })
      .Case([&](tt::HistogramOp histogram) { legalizeHistogram(histogram); })
      .Case([&](tile::SortOp sort) { legalizeSort(sort); })
      .Default([&](Operation *) { legalizeWhole(op); });
}

static bool isShallowDot(Operation *op, const Device &device) {
  auto dot = dyn_cast<tt::DotOp>(op);
  return dot && shapeOf(dot.getA()).back() < leastDepth(dot, device);
}

FailureOr<bool> Legalizer::rewrite(Operation *op) {
  bool changes =
      isa<tile::TileDialect>(op->getDialect()) || isVaryingConstant(op) ||
      isShallowDot(op, options.device) ||
      llvm::any_of(op->getOperands(),
                   [&](Value operand) { return table.contains(operand); }) ||
      llvm::any_of(op->getResults(), [&](Value result) {
        return !isWhole(classes.tilePartitionOf(result));
      });
  if (!changes)
    return false;
  if (auto assembly = dyn_cast<tt::InlineAsmOp>(op);
      assembly && !assembly.getPure() &&
      countElements(
          cellsOf(tilePartitionFor(shapeOf(op->getResult(0)), kExactly))
              .back()
              .shape) %
              assembly.getPackedElement() !=
          0)
    return emitError(op->getLoc())
           << "assembly with side effects cannot be padded, and this tile does "
              "not split into whole packs";
  unsigned movesBefore = p.moves;
  if (!isElementwise(op) && !isa<tt::LoadOp>(op))
    takeHints(op);
  applyRule(op);
  if (isa<tile::SliceOp, tile::InsertOp>(op))
    report.slices.push_back({op->getLoc(), p.moves > movesBefore});
  return true;
}

static bool isOdd(Type type) {
  return !llvm::all_of(shapeOf(blockOf(type) ? blockOf(type) : type),
                       llvm::isPowerOf2_64);
}

/// Whether a descriptor's block is one that Triton refuses, on any device.
static bool isIllegalDescriptor(Type type) {
  constexpr int64_t kLeastRowBytes = 16;
  return isa<tt::DescriptorType>(type) &&
         (isOdd(type) ||
          shapeOf(blockOf(type)).back() * bytesOf(blockOf(type)) <
              kLeastRowBytes);
}

static bool mentions(Operation *root, function_ref<bool(Type)> test) {
  auto visit = [&](Operation *op) {
    bool found = llvm::any_of(op->getOperandTypes(), test) ||
                 llvm::any_of(op->getResultTypes(), test) ||
                 llvm::any_of(op->getRegions(), [&](Region &region) {
                   return llvm::any_of(region.getArgumentTypes(), test);
                 });
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

bool hasIllegalOps(ModuleOp module, const Device &device) {
  auto visit = [&](Operation *op) {
    bool illegal = isa_and_nonnull<tile::TileDialect>(op->getDialect()) ||
                   isVaryingConstant(op) || isBranchingCombiner(op) ||
                   isShallowDot(op, device) || op->hasAttr(kClampsIndex) ||
                   hasUnsupportedTypes(op, device) || isStridedDescriptor(op);
    return illegal ? WalkResult::interrupt() : WalkResult::advance();
  };
  return mentions(module, isOdd) || mentions(module, isIllegalDescriptor) ||
         module.walk(visit).wasInterrupted();
}

/// Gives each use of a splat its own copy, so that it links no axes.
static void unshareSplats(ModuleOp module) {
  module.walk([](Operation *op) {
    if (op->getNumResults() != 1 || !isTile(op->getResult(0)) ||
        !(isa<tt::SplatOp, ub::PoisonOp>(op) ||
          uniformConstant(op->getResult(0))))
      return;
    for (OpOperand &use : llvm::make_early_inc_range(
             llvm::drop_begin(op->getUses(), !op->use_empty())))
      use.set(OpBuilder(op).clone(*op)->getResult(0));
  });
}

FailureOr<Report> legalizeShapes(ModuleOp module, const Options &options) {
  if (!hasIllegalOps(module, options.device))
    return Report();
  // A launcher passes all of a kernel's descriptors in one way, so they go
  // together.
  if (failed(inlineCalls(module, /*keepNoinline=*/true)))
    return failure();
  bool losesDescriptors = mentions(module, isIllegalDescriptor);
  module.walk([&](Operation *op) {
    losesDescriptors |= isStridedDescriptor(op);
    op->removeAttr(kClampsIndex);
  });
  if (failed(expandHandles(module, losesDescriptors)))
    return failure();
  // Triton can give its producer warps only loads through descriptors.
  if (losesDescriptors)
    module.walk(
        [](scf::ForOp loop) { loop->removeAttr("tt.warp_specialize"); });
  module.walk([](tt::DotScaledOp op) {
    if (mentions(op, isOdd))
      expandScaledDot(op);
  });
  replaceUnsupportedTypes(module, options.device);
  straightenCombiners(module);
  rebuildIndices(module);
  module->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });

  unshareSplats(module);
  Legalizer legalizer(module, options);
  if (failed(legalizer.run()))
    return failure();
  removeRedundancy(module);
  if (options.forTriton)
    avoidTritonFaults(module, options.device);
  WalkResult sizes = module.walk([](Operation *op) -> WalkResult {
    if (llvm::all_of(op->getResultTypes(), [](Type type) {
          return countElements(shapeOf(type)) <= kMaxElements;
        }))
      return success();
    return emitError(op->getLoc())
           << "this tile needs more than " << kMaxElements
           << " elements once it is padded; use a smaller one";
  });
  if (sizes.wasInterrupted())
    return failure();
  return legalizer.getReport();
}

} // namespace anytile::legalize
