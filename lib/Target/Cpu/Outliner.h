// Keeps the compile time of unrolled kernels in step with their length.
//
// LLVM's time grows with the square of a function's size, and each tile op is
// several loops. So in a long kernel, the code of each op moves to a function
// of its own. Functions that differ only in constants then become one, which
// takes those constants as arguments:
//
//   for i: a[i + 1] = 0            clear(a, 1)
//   for i: a[i + 2] = 0     =>     clear(a, 2)
//   for i: a[i + 3] = 0            clear(a, 3)
//
// A kernel of ordinary length is left as it is.

#pragma once

#include "Target/Cpu/CodeBuilder.h"

namespace anytile::cpu {

class Outliner {
public:
  explicit Outliner(CodeBuilder &b) : b(b) {}

  /// Runs `emit`, and notes its code as a section that may move. Sections may
  /// nest.
  void section(function_ref<void()> emit);

  /// Takes the finished function, which holds every section.
  void run(llvm::Function &function);

private:
  /// The place in `block` after `last`, or at its start if that is null.
  struct Mark {
    llvm::BasicBlock *block;
    llvm::Instruction *last;
  };
  /// Its first mark, and the one after it.
  struct Section {
    size_t begin, end;
  };

  size_t mark();

  CodeBuilder &b;
  /// In the order of the code.
  SmallVector<Mark> marks;
  /// The sections with none inside them, then those with only such inside, and
  /// so on.
  SmallVector<SmallVector<Section>> levels;
  /// The least level that the section being emitted can have.
  size_t level = 0;
};

} // namespace anytile::cpu
