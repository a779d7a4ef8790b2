// Reads inline PTX: declarations, scopes and instructions, but no labels.

#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>

namespace anytile::ptx {

/// A register or a literal. `_`, which drops a result, is the literal 0.
struct Atom {
  std::optional<unsigned> number;
  /// `!p`.
  bool isNegated = false;
  uint64_t bits = 0;
  /// The width of a float literal, whose bits those are; 0 for an integer.
  unsigned floatBits = 0;
};

/// One atom, or the several of `{a, b}` or `p|q`.
using Operand = llvm::SmallVector<Atom, 1>;

struct Instruction {
  /// Such as `add.rn.f32`.
  llvm::StringRef name;
  /// `@p`.
  std::optional<Atom> guard;
  llvm::SmallVector<Operand> operands;
};

struct Program {
  /// Of each register. The first are `$0`, `$1` and so on.
  llvm::SmallVector<unsigned> widths;
  llvm::SmallVector<Instruction> instructions;
};

/// `isKnown` says whether an opcode, such as `add`, can run.
llvm::Expected<Program>
parse(llvm::StringRef text, llvm::ArrayRef<unsigned> operandWidths,
      llvm::function_ref<bool(llvm::StringRef)> isKnown);

} // namespace anytile::ptx
