// The Hopper generator: from a kernel whose loops multiply loaded tiles to PTX
// for sm_90a.
//
// One warp, the producer, runs the kernel's scalars and copies its tiles into
// rings in shared memory by TMA. The other warpgroups, the consumers, take 64
// or 128 rows of every dot each, and meet only at those rings.
//
// The steps stand here in their order. Each that fails has reported why the
// kernel cannot take this route, which leaves it to stock Triton.

#pragma once

#include "Dialect/Sm90/Sm90.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Schedule.h"

namespace anytile::hopper {

/// On the kernel, in JSON: what the host must check before a launch, and the
/// tensor maps that it then passes.
constexpr StringLiteral kHostProgram = "sm90.host";

/// On the kernel: Triton's back end would have to do without its descriptors.
constexpr StringLiteral kHadOddDescriptors = "sm90.had_odd_descriptors";

/// On a load of a vector: it has no mask, and each pair of its elements is
/// aligned.
constexpr StringLiteral kInPairs = "sm90.in_pairs";

/// On a load of a vector, in a branch that is seldom taken if the arguments
/// with these numbers are multiples of its length.
constexpr StringLiteral kSeldomRuns = "sm90.seldom_runs";

/// On a store of halves: its rows are in chunks. See `chunkAxisOf`.
constexpr StringLiteral kInChunks = "sm90.in_chunks";

/// On a store, until it is staged: its tile is made long before.
constexpr StringLiteral kWaitsInShared = "sm90.waits_in_shared";

/// Has each descriptor argument arrive as its base, from which the kernel makes
/// the descriptor. The arguments that follow it are its shape and its strides.
LogicalResult openDescriptors(tt::FuncOp kernel);

/// Takes a kernel that is prepared for analysis, and checks its ops and its
/// dots.
LogicalResult admit(tt::FuncOp kernel, const Device &device);
/// Checks the types of the values that staging has left.
LogicalResult admitValues(tt::FuncOp kernel);

/// Reports what the later steps rely on, and a module that was edited by hand
/// lacks.
LogicalResult checkStaged(ModuleOp module, bool isScheduled, bool isLowered);

/// Makes a softmax's `exp` an `exp2`, and an access
/// with extra axes of extent 1 an access to a matrix.
void combineArithmetic(ModuleOp module);

/// Lets the constant scales of scores fuse with what follows them.
void moveScales(ModuleOp module);

/// Branches around a mask in the rounds of a loop in which it hides nothing.
void skipMasks(tt::FuncOp kernel);

/// Turns loads into copies through rings, dots into `sm90.mma` and stores into
/// boxes. The tensor maps become the kernel's last arguments.
LogicalResult stage(tt::FuncOp kernel, const Device &device);

/// The first part of staging. It runs a loop twice if its sums do not fit.
void splitLargeLoops(tt::FuncOp kernel);

/// The last part of staging, whose steps follow.
void tidyStaged(tt::FuncOp kernel);
/// Begins a round with all that can run in the background.
void startEarly(scf::ForOp loop);
void loadUniformVectorsOnce(scf::ForOp loop);
/// Starts a load of a vector early, and makes it wide.
void improveVectorLoads(tt::FuncOp kernel);
/// Has a loop carry each thread's own sums of rows.
void deferRowSums(tt::FuncOp kernel);

/// A uniform constant of 32 bits, in a form that ptxas cannot fold.
Value hideConstant(TileBuilder &b, tt::FuncOp kernel, Value tile);

/// Chooses the `Schedule`, which the later steps read, and places the rings.
/// `overrides` fixes some of it, as in `warpgroups=2,rotate=0`. Unless it is
/// forced, it refuses a kernel of a kind that is not known to gain.
LogicalResult schedule(tt::FuncOp kernel, const Device &device,
                       ArrayRef<std::string> overrides, bool isForced);

/// Starts the longest programs first, or has each block run many programs. A
/// persistent or merged kernel gains the true grid as three last arguments.
void orderPrograms(tt::FuncOp kernel);

/// Starts each round's first product beside the last one of the round before.
void rotateLoops(tt::FuncOp kernel);

/// Gives the copies to the producer, and all else to the consumers.
LogicalResult assignRoles(tt::FuncOp kernel);

/// Waits for each product at its first use, and then releases what it has read.
void placeWaits(tt::FuncOp kernel);

/// Replaces the kernel by the function that one thread runs.
LogicalResult lowerToThreads(tt::FuncOp kernel);

struct PtxOptions {
  /// Whether a product and a sum may be fused.
  bool contract = true;
  /// Whether a wait traps after about half a second, so that a fault of ours
  /// cannot hang a GPU under test.
  bool boundsWaits = false;
  /// The path of libdevice's bitcode.
  std::string libdevice;
};

struct Ptx {
  std::string llvmText;
  std::string ptx;
};

/// Adds what `toPtx` needs of a context.
void registerTranslations(DialectRegistry &registry);

/// Takes a module of thread code, and spoils it.
FailureOr<Ptx> toPtx(ModuleOp module, const PtxOptions &options);

} // namespace anytile::hopper
