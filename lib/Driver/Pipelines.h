// The passes of each target, in order. `runPipeline` runs them, and
// `anytile-opt` has each as `--anytile-TARGET-pipeline`.

#pragma once

#include "Driver/Driver.h"

#include "mlir/Pass/PassManager.h"

namespace anytile {

/// Ends with LLVM IR, as the finding `cpu::Code`.
void buildCpuPipeline(OpPassManager &passes, const cpu::Settings &settings);
/// The part of that which takes off padding.
void addCpuTrimming(OpPassManager &passes, const ByArgument &values);

/// Ends with Triton IR that stock Triton accepts.
void buildTritonPipeline(OpPassManager &passes, const cuda::Settings &settings);

/// Ends with the code of one work-item, which the emulator runs and
/// `xe::TranslatePass` takes.
void buildXePipeline(OpPassManager &passes, const XeSettings &settings);

/// Ends with upstream MLIR.
void buildLinalgPipeline(OpPassManager &passes);

/// Ends with IR that the interpreter runs. With a policy, that is legalised
/// and its padding is poisoned.
void buildReferencePipeline(OpPassManager &passes,
                            std::optional<legalize::Policy> policy);

/// Makes every pass and pipeline known to `anytile-opt`, with the dialects that
/// their input may have.
void registerPassesAndPipelines(DialectRegistry &registry);

namespace cuda {

/// Runs the Triton pipeline on `module`, and gathers its findings.
FailureOr<Rewritten> rewrite(ModuleOp module, const Settings &settings);

} // namespace cuda
} // namespace anytile
