// Questions that several steps of the generator ask about a kernel.

#pragma once

#include "Dialect/Sm90/Sm90.h"
#include "Target/Hopper/SharedTile.h"

namespace anytile::hopper {

/// A warpgroup has 4 warps, and one `wgmma` has 64 rows, a multiple of 8
/// columns and a depth of 16 halves, or of 32 bytes.
constexpr int64_t kWarpSize = 32, kGroupWarps = 4, kGroupThreads = 128;
constexpr int64_t kMmaRows = 64, kMmaColumns = 8, kMmaDepth = 16,
                  kMmaDepthBytes = 32;

/// The widest access of one thread, and the unit of a swizzle.
constexpr int64_t kChunkBytes = 16;

/// Unless a product's operands leave this many registers, ptxas runs every
/// product on its own.
constexpr int64_t kSpareRegisters = 26;
/// What each of two consumers can have.
constexpr int64_t kMostConsumerRegisters = 240;

/// Whether a tile is one that each thread can take two neighbours of.
bool hasWholeRows(Type tile, int64_t rows);

/// The rows of every dot or product in an admitted kernel.
int64_t rowsOf(tt::FuncOp kernel);

/// The innermost loop round `op` within one program, or null.
scf::ForOp loopAround(Operation *op);

/// Whether the kernel stores into an array that `loaded` may have come from.
/// Arrays of floats and of integers are taken to be different arrays.
bool mayWriteLike(tt::FuncOp kernel, Value loaded);

/// Whether an op fills the next slot of a ring.
inline bool isCopy(Operation *op) {
  return isa<sm90::CopyBoxOp, sm90::CopyRowsOp>(op);
}

SharedTile sharedTileOf(Value ringOrSlot);

/// The product of a loop that has only one, which reads two slots and adds to
/// sums that nothing else in the loop touches, as in a matmul. Otherwise null.
sm90::MmaOp accumulatingProductOf(scf::ForOp loop);

/// In a loop of three products or more that stores nothing, those that multiply
/// two slots and add to nothing. Each can start as soon as its round does.
SmallVector<sm90::MmaOp> independentProductsOf(scf::ForOp loop);

/// A loop of two products, of which the second only adds to sums that the first
/// does not need, as in attention. That second one can wait for the next round.
struct Rotation {
  sm90::MmaOp first;
  sm90::MmaOp second;
  /// The ops that move to the next round: the second product, its copy, and
  /// what only it uses.
  DenseSet<Operation *> deferred;
  /// Of those, the ops that find the rows of a gather.
  DenseSet<Operation *> addressing;
  /// Of those, the ops that change the sums on their way to that product, and
  /// the op that narrows its left operand.
  SmallVector<Operation *> rescaling;
  Operation *narrowing = nullptr;

  static std::optional<Rotation> of(scf::ForOp loop);
};

/// The axis of the grid along which programs have ever longer loops, if any.
std::optional<unsigned> growingAxisOf(tt::FuncOp kernel);

/// Whether a branch on the id along `axis` gives its two ends different loops.
bool isDividedAlong(tt::FuncOp kernel, unsigned axis);

/// How the rounds of a kernel's loops differ between its programs. `MaySkip`
/// means that memory decides only whether a loop runs.
enum class Lengths : uint8_t { Equal, ByProgram, MaySkip, Loaded };
Lengths lengthsOf(tt::FuncOp kernel);

} // namespace anytile::hopper
