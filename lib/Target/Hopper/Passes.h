// The passes of the Hopper generator. See Passes.td.

#pragma once

#include "Target/Hopper/Gain.h"
#include "Target/Hopper/Hopper.h"

#include "mlir/Pass/Pass.h"

namespace anytile::hopper {

#define GEN_PASS_DECL
#include "Target/Hopper/Passes.h.inc"

/// What the launcher and `explain` need to know of a kernel.
struct Summary {
  std::string name;
  Schedule schedule;
  /// See `kHostProgram`.
  std::string host;
  /// See `conditionsOfGain`. It is empty if the route was asked for.
  llvm::json::Object gain;
  /// The places of the loads that TMA makes.
  std::vector<std::string> copied;
};

/// The Triton IR at true shapes, and the IR before and after it is lowered to
/// threads.
struct Listings {
  std::string prepared;
  std::string tiles;
  std::string threads;
};

void registerDialects(DialectRegistry &registry);
void registerPasses();

} // namespace anytile::hopper
