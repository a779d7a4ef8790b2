#include "Transforms/Trim/Passes.h"

#include "Transforms/Passes.h"
#include "Transforms/TilePass.h"

namespace anytile {

#define GEN_PASS_DEF_SPECIALISEPASS
#define GEN_PASS_DEF_SEPARATEEQUALTAILSPASS
#define GEN_PASS_DEF_SPLITOFFFEWROWSPASS
#define GEN_PASS_DEF_TRIMPASS
#define GEN_PASS_DEF_FINDBOUNDSPASS
#define GEN_PASS_REGISTRATION
#include "Transforms/Trim/Passes.h.inc"

static bool hasMasks(ModuleOp module) {
  auto visit = [](arith::CmpIOp op) {
    return isTile(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(visit).wasInterrupted();
}

SmallVector<std::string> toPairs(const ByArgument &numbers) {
  SmallVector<std::string> pairs;
  for (auto [argument, number] : numbers)
    pairs.push_back(std::to_string(argument) + ":" + std::to_string(number));
  return pairs;
}

static LogicalResult parsePairs(ArrayRef<std::string> pairs, tt::FuncOp kernel,
                                ByArgument &numbers) {
  for (StringRef pair : pairs) {
    auto [left, right] = pair.split(':');
    unsigned argument = 0;
    int64_t number = 0;
    if (left.getAsInteger(10, argument) || right.getAsInteger(10, number))
      return emitError(kernel.getLoc())
             << "expected a pair such as 2:80, not " << pair;
    if (argument >= kernel.getNumArguments())
      return emitError(kernel.getLoc())
             << "the kernel has no such argument: " << argument;
    numbers[argument] = number;
  }
  return success();
}

namespace {

struct SpecialisePass : TilePass<impl::SpecialisePassBase<SpecialisePass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Imported}; }
  LogicalResult transform(ModuleOp module) override {
    tt::FuncOp kernel = findKernel(module);
    ByArgument known, dividing;
    if (!kernel || failed(parsePairs(values, kernel, known)) ||
        failed(parsePairs(divisors, kernel, dividing)))
      return failure();
    if (known.empty() && dividing.empty())
      return unchanged();
    Builder b(module);
    for (auto [number, divisor] : dividing) {
      if (!llvm::isPowerOf2_64(divisor) || !llvm::isInt<32>(divisor))
        return emitError(kernel.getLoc())
               << "a divisor is a power of two below 2^31, not " << divisor;
      kernel.setArgAttr(number, "tt.divisibility",
                        b.getI32IntegerAttr(static_cast<int32_t>(divisor)));
    }
    assumeValues(kernel, known);
    return success();
  }
};

struct SeparateEqualTailsPass
    : TilePass<impl::SeparateEqualTailsPassBase<SeparateEqualTailsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    if (!hasMasks(module))
      return unchanged();
    separateEqualTails(module);
    removeRedundancy(module);
    return success();
  }
};

struct TrimPass : TilePass<impl::TrimPassBase<TrimPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    FailureOr<Device> found = findDevice(device, module);
    if (failed(found))
      return failure();
    if (granule < 1 || granule > kMaxElements)
      return emitError(module.getLoc())
             << "a granule is from 1 to " << kMaxElements;
    if (!forPieces && !hasMasks(module))
      return unchanged();
    TrimOptions options{std::nullopt, boundedFloats, mostKept, granule, *found};
    if (forPieces)
      options.policy = policy;
    if (forPieces || onDevice)
      options.grid = found->maxGrid;
    finding<Trimmed>() = trim(module, options);
    return success();
  }
};

struct SplitOffFewRowsPass
    : TilePass<impl::SplitOffFewRowsPassBase<SplitOffFewRowsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::Expanded}; }
  LogicalResult transform(ModuleOp module) override {
    if (!hasMasks(module) || !contains<tt::DotOp>(module))
      return unchanged();
    // Sharing equal ops would tie the rows of the versions together.
    if (splitOffFewRows(module))
      removeDeadOps(module);
    else
      removeRedundancy(module);
    return success();
  }
};

struct FindBoundsPass : TilePass<impl::FindBoundsPassBase<FindBoundsPass>> {
  using TilePass::TilePass;
  Needs needs() override { return {Stage::PlainPointers}; }
  LogicalResult transform(ModuleOp module) override {
    ByArgument &longest = finding<FoundBounds>().longest;
    longest = hasMasks(module) ? findBounds(module, {}) : ByArgument();
    for (auto [number, elements] : longest)
      emitRemark(module.getLoc()) << "trimming pays if argument " << number
                                  << " is at most " << elements;
    if (contains<tt::DotOp>(module))
      finding<FoundBounds>().fewRows = findRowBounds(module);
    // Both this and trimming give each use of an index its own copy.
    removeRedundancy(module);
    return success();
  }
};

} // namespace

void registerPaddingPasses() { registerTrimPasses(); }

} // namespace anytile
