// What every pass shares, and how a pipeline is run.
//
// A pass is declared in the `Passes.td` of its folder, and defined in the
// `Passes.cpp` beside it as a thin shell around a function:
//
//   struct CarryScalarsPass
//       : TilePass<impl::CarryScalarsPassBase<CarryScalarsPass>> {
//     using TilePass::TilePass;
//     Needs needs() override { return {Stage::PlainPointers}; }
//     LogicalResult transform(ModuleOp module) override {
//       carryScalars(module);
//       return success();
//     }
//   };

#pragma once

#include "Device/Device.h"
#include "Dialect/Tile/Tile.h"
#include "Transforms/Findings.h"
#include "Transforms/Stage.h"

#include "mlir/Pass/PassManager.h"

namespace anytile {

/// What the passes of one run of a pipeline share.
struct PipelineRun {
  Findings findings;
  /// Whether the input is admitted and the passes are in an order that meets
  /// their needs. In `anytile-opt` it is not so, and each pass checks.
  bool isTrusted = false;
};

/// The part of `TilePass` that is not a template.
class Step {
public:
  virtual ~Step() = default;

  /// Has every pass of ours in `passes` take part in `run`.
  static void join(OpPassManager &passes,
                   const std::shared_ptr<PipelineRun> &run);

protected:
  virtual Needs needs() { return {}; }
  /// Reports whatever else the pass cannot take, and its pipeline never gives
  /// it.
  virtual LogicalResult checkInput(ModuleOp module) { return success(); }
  /// Reports its own errors.
  virtual LogicalResult transform(ModuleOp module) = 0;

  template <typename T>
  T &finding() {
    return run->findings.get<T>();
  }

  std::shared_ptr<PipelineRun> run = std::make_shared<PipelineRun>();
};

using BuildPipeline = function_ref<void(OpPassManager &)>;

/// `Generated` is the base class that TableGen makes for the pass.
template <typename Generated>
// NOLINTNEXTLINE(misc-multiple-inheritance): MLIR fixes one of the bases.
class TilePass : public Generated, public Step {
public:
  using Generated::Generated;

  void getDependentDialects(DialectRegistry &registry) const override {
    Generated::getDependentDialects(registry);
    registry.insert<tile::TileDialect>();
  }

protected:
  /// Runs other passes on the module, as part of this one.
  LogicalResult runNested(BuildPipeline build) {
    OpPassManager passes(ModuleOp::getOperationName());
    build(passes);
    join(passes, run);
    return this->runPipeline(passes, this->getOperation());
  }

  /// Says that the pass had nothing to do, which spares the verifier.
  LogicalResult unchanged() {
    this->markAllAnalysesPreserved();
    return success();
  }

private:
  void runOnOperation() final {
    ModuleOp module = this->getOperation();
    bool mayRun =
        run->isTrusted ||
        (succeeded(checkNeeds(module, needs(), this->getArgument())) &&
         succeeded(checkInput(module)));
    if (!mayRun || failed(transform(module)))
      this->signalPassFailure();
  }
};

/// The device that a pass's option names. Reports an error if there is none.
FailureOr<Device> findDevice(StringRef name, ModuleOp module);

/// Whether `root` is, or has inside it, an op of one of these kinds.
template <typename... Ops>
bool contains(Operation *root) {
  auto visit = [](Operation *op) {
    return isa<Ops...>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

/// Runs a pipeline on an admitted module, and verifies the module after each
/// pass. If `ANYTILE_DUMP` names a folder, the input of each pass is written
/// there, under the name of the kernel and `name`.
FailureOr<Findings> runPipeline(StringRef name, ModuleOp module,
                                BuildPipeline build);

} // namespace anytile
