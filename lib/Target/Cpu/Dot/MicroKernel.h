// The innermost code of a dot, for one family of instructions.
//
// An instruction takes `group` neighbours along K at once. Those make a *word*:
// one f32, two bf16 or four int8. The left operand is packed as [row][word] and
// the right one as [word][column], so that a vector holds one word of each of
// several columns. For int8 and a K of 8:
//
//   left   row 0    a0 a1 a2 a3 | a4 a5 a6 a7
//   right  word 0   b0 b1 b2 b3 of column 0 | the same of column 1 | ...
//          word 1   b4 b5 b6 b7 of column 0 | ...
//
// A micro-kernel says how a factor is packed, and multiplies one block of rows
// and columns, whose sums stay in registers. The loops are not its concern.

#pragma once

#include "Target/Cpu/CodeBuilder.h"

namespace anytile::cpu {

/// Up to this many rows are *few*. Packing the right operand, or checking it
/// for subnormals, would cost them more than a faster instruction saves.
constexpr int64_t kFewRows = 8;

/// The rows, and the vectors of columns, that are summed together.
struct RegisterBlock {
  int64_t rows;
  int64_t vectors;
  /// Room for the sums, row by row, for a kernel that has `sumsInTiles`.
  llvm::Value *memory = nullptr;
};

/// Where one step along K finds its words. Pitches are in bytes.
struct Step {
  llvm::Type *word;
  llvm::Value *left;
  int64_t leftPitch;
  /// Null if the right operand is not packed.
  llvm::Value *right;
  int64_t rightPitch;
  function_ref<llvm::Value *(int64_t vector)> rightWords;

  llvm::Value *leftWord(CodeBuilder &b, int64_t row) const;
};

/// The registers that hold a block's sums. Before the first step and after the
/// last, they go row by row, with a vector of columns in each.
using Sums = SmallVector<llvm::Value *>;

struct MicroKernelTraits {
  StringRef name;
  int64_t group = 1;
  /// 0 if a word is of the type of the sums.
  int64_t wordBytes = 0;
  int64_t wordsInStep = 1;
  /// Whether packing adds a constant to the right operand. The products of that
  /// constant must then be taken away again.
  bool isBiased = false;
  bool flushesSubnormals = false;
  /// Whether the sums are in registers that LLVM does not manage. They start as
  /// +0, and end in `RegisterBlock::memory`.
  bool sumsInTiles = false;
};

class MicroKernel : public MicroKernelTraits {
public:
  explicit MicroKernel(MicroKernelTraits traits) : MicroKernelTraits(traits) {}
  virtual ~MicroKernel() = default;

  /// The most vectors across a block of many rows, and the most rows in a block
  /// of so many vectors.
  virtual int64_t maxVectors(const Machine &machine) const = 0;
  virtual int64_t maxRows(const Machine &machine, int64_t vectors) const = 0;

  /// Factors as they are to be packed.
  virtual llvm::Value *pack(CodeBuilder &b, llvm::Value *factors,
                            bool isRight) const {
    return factors;
  }

  /// These enclose any run of blocks.
  virtual void enter(CodeBuilder &b) const {}
  virtual void leave(CodeBuilder &b) const {}

  virtual void start(CodeBuilder &b, RegisterBlock block, Sums &sums) const {}
  virtual void multiply(CodeBuilder &b, RegisterBlock block, const Step &step,
                        Sums &sums) const = 0;
  virtual void finish(CodeBuilder &b, RegisterBlock block, Sums &sums) const {}

  /// Null unless it is one.
  virtual const class LaneKernel *asLaneKernel() const { return nullptr; }
};

/// A kernel whose instruction multiplies two vectors of words, lane by lane. It
/// repeats a word of the left operand in every lane.
class LaneKernel : public MicroKernel {
public:
  using MicroKernel::MicroKernel;

  /// `sum` plus the products within each word.
  virtual llvm::Value *addProducts(CodeBuilder &b, llvm::Value *sum,
                                   llvm::Value *left,
                                   llvm::Value *right) const = 0;

  int64_t maxVectors(const Machine &machine) const override;
  int64_t maxRows(const Machine &machine, int64_t vectors) const override;
  void multiply(CodeBuilder &b, RegisterBlock block, const Step &step,
                Sums &sums) const override;
  const LaneKernel *asLaneKernel() const override { return this; }
};

// Each is in a file of MicroKernels/.
const MicroKernel &multiplyAddKernel();
const MicroKernel &bf16PairsKernel();
const MicroKernel &shortPairsKernel();
const MicroKernel &vnniKernel();
const MicroKernel &amxKernel(bool isFloat);
const MicroKernel &armDotKernel();
const MicroKernel &armMatrixKernel(bool isFloat);

/// The kernel that takes this dot's operands as they are. Null if they must
/// first be widened to the type of the sums.
const MicroKernel *chooseMicroKernel(tt::DotOp op, const Machine &machine);

} // namespace anytile::cpu
