// Emits one dot, as its `DotPlan` says.

#pragma once

#include "Target/Cpu/Emitter.h"

namespace anytile::cpu {

/// Keeps the least exponent of the bf16 factors that it is shown, other than 0.
class SmallestFactor {
public:
  explicit SmallestFactor(CodeBuilder &b);

  void see(llvm::Value *words);
  /// An i64. It is `kNoExponent` if every factor was 0.
  llvm::Value *exponent();

  static constexpr int64_t kNoExponent = 256;

private:
  CodeBuilder &b;
  llvm::AllocaInst *least;
};

class DotEmitter {
public:
  DotEmitter(Emitter &emitter, tt::DotOp op);

  /// Where the op stands.
  void emit();
  /// Before and after the loop of a deferred dot.
  void startLoop();
  void finishLoop();
  /// Where a program starts, and where it may write from `begin` up to `end`.
  void startProgram();
  void forgetChunks(llvm::Value *begin, llvm::Value *end);

private:
  /// The cells of `DotLayout::progress`.
  enum class Progress : uint8_t {
    Rounds,
    Chunk,
    IsInPlace,
    Slot,
    NextBase,
    NextPitch
  };
  /// The cells at the start of `DotLayout::kept`, and those of each slot.
  enum class Kept : uint8_t { Misses, Begin, End };
  enum class Slot : uint8_t { Rounds, Exponent };

  template <typename Cell>
  llvm::Value *cell(llvm::Value *cells, Cell which) {
    return b.CreatePtrAdd(cells,
                          b.index(static_cast<int64_t>(which) * kCellBytes));
  }
  llvm::Value *cell(Progress which) {
    return cell(inScratch(layout.progress), which);
  }
  llvm::Value *cell(Kept which) { return cell(e.inArena(layout.kept), which); }
  llvm::Value *get(llvm::Value *cell) {
    return b.CreateLoad(b.getInt64Ty(), cell);
  }
  llvm::Value *inScratch(int64_t offset) {
    return e.inArena(layout.scratch + offset);
  }

  // DotEmitter.cpp
  /// One element of this batch's matrix, from which lanes run along a row, or
  /// down a column.
  Lanes across(llvm::Value *row, llvm::Value *column) const;
  Lanes down(llvm::Value *row, llvm::Value *column) const;
  /// Fills out a vector with a scalar, or with zeros.
  llvm::Value *padded(llvm::Value *values, int64_t width,
                      llvm::Value *fill = nullptr);
  /// Visits the pieces `first <= i < end` of an extent, with the start and the
  /// size of each. The last may be short.
  void forEachPiece(int64_t extent, int64_t size, llvm::Value *first,
                    llvm::Value *end,
                    function_ref<void(llvm::Value *, int64_t)> visit);
  void forEachPiece(int64_t extent, int64_t size,
                    function_ref<void(llvm::Value *, int64_t)> visit);
  /// The sum that changes no other: -0, or 0.
  llvm::Value *emptySum();
  llvm::Value *addSums(llvm::Value *x, llvm::Value *y);

  // Lookups.cpp
  llvm::Value *tableOfDigits(const Lanes &lanes);
  llvm::Value *indicesOfDigits(Lanes lanes, llvm::Type *type);
  llvm::Value *lookUpDigits(const Lanes &lanes);
  /// These lanes and the next, `kVectorsInLookup` vectors in all.
  SmallVector<llvm::Value *> lookUpBytes(Lanes lanes);

  // Packing.cpp
  Type wordType() const;
  /// A vector of words from `count` elements of an operand, along K.
  llvm::Value *wordsAlongDepth(bool isRight, Lanes first, int64_t count);
  /// One word of each of `count` columns of the right operand, in a full
  /// vector.
  llvm::Value *wordsAcross(llvm::Value *word, llvm::Value *column,
                           int64_t count);
  Buffer packedLeftAt(llvm::Value *base);
  /// These return the least exponent, if the kernel flushes subnormals.
  llvm::Value *packLeft(const Buffer &packed, llvm::Value *top,
                        llvm::Value *count);
  llvm::Value *packRight(llvm::Value *first, llvm::Value *end);
  /// The parts of `packRight`: vectors of columns if it is turned, else rounds.
  llvm::Value *countRightParts();
  void packTurned(llvm::Value *vector, SmallestFactor *smallest);
  void packStraight(llvm::Value *round, SmallestFactor *smallest);
  llvm::Value *inPackedRight(llvm::Value *word, llvm::Value *column);
  void correctBias(const Buffer &packed, llvm::Value *count);
  /// What a bias adds to each sum of a row, negated.
  llvm::Value *correctionOf(const Buffer &packed, llvm::Value *row);

  // Blocks.cpp
  /// One block of rows, packed, and a panel of columns.
  struct Place {
    Buffer left;
    llvm::Value *top, *column;
    int64_t rows, columns;
    /// The numbers of the block and of the panel.
    llvm::Value *block, *panel;
    /// The least exponents, if the kernel flushes subnormals.
    llvm::Value *leftExponent, *rightExponent;
  };
  int64_t countBlocks() const;
  /// Those that hold a row that is needed. See `tile.live_rows`.
  llvm::Value *countLiveBlocks();
  /// Gives the rows from this block on their addend alone.
  void passOnAddend(llvm::Value *firstBlock);
  void multiplyBlocks(llvm::Value *first, llvm::Value *end,
                      llvm::Value *rightExponent);
  void multiplyBlock(const Place &place);
  Sums sumSteps(const Place &place, RegisterBlock block, const Sums &start);
  Lanes resultLanes(const Place &place, llvm::Value *row, int64_t vector) const;
  void addFromMemory(const Place &place, RegisterBlock block);

  // Subnormals.cpp
  /// The sums of one row: those that the kernel made, unless it may have lost
  /// something.
  Sums keepExact(const Place &place, llvm::Value *row, const Sums &sums,
                 const Sums &addends);
  Sums sumInSingles(const Place &place, llvm::Value *row, int64_t vectors);

  // InnerProducts.cpp
  struct RowsAndColumns {
    llvm::Value *top, *column;
    int64_t height, width;
  };
  void multiplyPanels(llvm::Value *first, llvm::Value *end);
  /// Adds the products of one round.
  Sums sumRound(const RowsAndColumns &block, llvm::Value *round, Sums sums);
  void multiplyRows(const RowsAndColumns &block);
  /// Fetches what a turned operand will need soon after these columns of this
  /// round.
  void fetchColumns(llvm::Value *round, llvm::Value *column, int64_t width);

  // Rounds.cpp
  llvm::Value *recordOf(const OperandSources &operand, llvm::Value *round);
  void record(const OperandSources &operand, llvm::Value *round);
  /// Where a source was in one round of the chunk.
  Buffer recordedBuffer(const OperandSources &operand, Value tile,
                        llvm::Value *round);
  /// While `visit` runs, the operand evaluates as it did in that round.
  void replay(const OperandSources &operand, llvm::Value *round,
              function_ref<void()> visit);
  /// A function of the arena and of other arguments, whose code `fill` emits.
  llvm::Function *outline(ArrayRef<llvm::Type *> others,
                          function_ref<void(llvm::Function *)> fill);
  /// Runs `visit` on ranges of `parts`, perhaps on other threads.
  void share(llvm::Value *parts,
             function_ref<void(llvm::Value *, llvm::Value *)> visit);
  void multiplyChunk();
  void callMultiplyChunk();
  /// The operand's matrix in the whole of a chunk, with `rows` rows if K is its
  /// inner axis.
  Fetch chunkFetch(Value matrix, bool isAlongDepth, int64_t rows);

  // KeptChunks.cpp
  llvm::Value *slotAt(llvm::Value *number);
  /// Finds the packed chunk, or packs it, and leaves its slot in the progress.
  void provideChunk();
  void packChunk(llvm::Value *target);
  llvm::Value *holdsThisChunk(llvm::Value *candidate);
  void forgetAllChunks();

  Emitter &e;
  CodeBuilder &b;
  tt::DotOp op;
  const DotLayout &layout;
  const DotPlan &plan;
  const MicroKernel &kernel;
  int64_t rows, columns, depth;
  Lanes batch;
  /// In the function that is being emitted: the rounds of this chunk, and the
  /// slot of its packed right operand.
  llvm::Value *rounds, *slot = nullptr;
  /// What is fetched, bit by bit, during all the blocks.
  SmallVector<Fetch> fetches;
};

} // namespace anytile::cpu
