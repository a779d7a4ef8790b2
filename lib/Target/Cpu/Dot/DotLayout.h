// What a dot reads, and where it keeps things in the arena.

#pragma once

#include "Target/Cpu/Dot/Digits.h"
#include "Target/Cpu/Dot/DotPlan.h"

namespace anytile::cpu {

/// The packed right operands that one thread keeps for its next programs, over
/// all the dots of a kernel.
constexpr int64_t kMaxKeptBytes = 8 << 20;
constexpr int64_t kCellBytes = sizeof(int64_t);

/// The scalars and buffers from which an operand is recomputed. For each round,
/// a deferred dot writes a *record* of them: a cell for each scalar, and for
/// each buffer its address and its outer strides.
struct OperandSources {
  struct Source {
    Value value;
    /// Its first cell in a record.
    int64_t cell;
    /// For a tile of the loop, room for a copy from each round.
    std::optional<int64_t> copies;
  };
  SmallVector<Source> sources;
  int64_t recordBytes = 0;
  /// Whether the operand is recomputed through a transposition.
  bool isTurned = false;
  /// The size of the groups in each reshape that it is recomputed through.
  SmallVector<int64_t, 2> groups;
  /// The largest matrix among the sources that is read where it lies, or null.
  Value matrix;
  /// The place of the records.
  int64_t records = 0;
};

struct DotLayout {
  DotPlan plan;
  OperandSources left, right;
  /// Set where the right operand is looked up in a table.
  Digits digits;
  /// The loop of a deferred dot.
  scf::ForOp loop;

  /// This room is needed during the dot or its loop. The other places, and
  /// those of the sources, count from its start.
  int64_t scratch = 0, scratchBytes = 0;
  int64_t packedLeft = 0, packedRight = 0, progress = 0;

  /// This room lasts from one program to the next. It has `slots` for chunks.
  int64_t kept = 0, slots = 0;

  /// `sharesBuffer` says whether a loop's value is updated in place.
  DotLayout(tt::DotOp op, const Machine &machine,
            const DenseSet<Value> &buffers, const DenseSet<Value> &borrowed,
            function_ref<bool(Value, Value)> sharesBuffer);

  /// Whether a later program could tell that a packed chunk is still right.
  bool canKeepChunks = false;
  /// A slot has a header, then the records that its chunk came from, and then
  /// the chunk.
  int64_t slotHeaderBytes() const;
  int64_t slotBytes() const;
};

} // namespace anytile::cpu
