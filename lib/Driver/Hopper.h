// The pipeline of the Hopper generator.

#pragma once

#include "Driver/Driver.h"
#include "Target/Hopper/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace anytile {

struct HopperSettings {
  /// The device, and what may be assumed of the arguments.
  cuda::Settings common;
  /// Whether to take a kernel that is not known to gain.
  bool isForced = false;
  /// See `hopper::schedule`.
  SmallVector<std::string> schedule;
  hopper::PtxOptions ptx;
};

llvm::Expected<HopperSettings> parseHopperSettings(StringRef text);

/// Ends with the code of one thread, which the emulator runs and
/// `hopper::TranslatePass` takes.
void buildHopperPipeline(OpPassManager &passes, const HopperSettings &settings);

struct HopperKernel {
  hopper::Listings listings;
  hopper::Ptx code;
  /// In JSON: what the launcher must know of it.
  std::string facts;
};

/// The error says why the kernel must go through stock Triton.
llvm::Expected<HopperKernel> generateForHopper(Source source,
                                               const HopperSettings &settings);

} // namespace anytile
