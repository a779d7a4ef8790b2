// What the host works out before a launch, from the arguments and the grid.
//
// Each step gives an interval that holds a value in every program and in every
// round of a loop. `IntervalProgram` runs the steps, and gives
// up at the first that may overflow. So a program that runs to its end also
// shows that the polynomials of its scalars are their true values.

#pragma once

#include "Analysis/Polynomial.h"

#include "llvm/Support/JSON.h"

namespace anytile::cuda {

class HostProgram {
public:
  /// The number of a step.
  using Step = int64_t;

  explicit HostProgram(Polynomials &polynomials) : polynomials(polynomials) {}

  Step of(Value scalar);
  Step of(Expr expr);
  Step of(const Polynomial &polynomial);
  Step constant(int64_t number) { return add("constant", number); }
  /// Of the whole grid.
  Step countPrograms();
  /// The operands of "constant", "argument", "id", "programs" and "any", and
  /// the second of "fit", are plain numbers. All others are steps.
  Step add(StringRef op, int64_t first, int64_t second = 0, int64_t third = 0);
  /// The launch must use pointers unless `truth` is 1 throughout.
  void require(Step truth, StringRef otherwise);
  void requireAtLeast(Step step, int64_t least, StringRef otherwise) {
    require(add("less", constant(least - 1), step), otherwise);
  }

  /// Steps and requirements that are added after `mark()` can be taken back.
  std::pair<size_t, size_t> mark() const {
    return {steps.size(), requirements.size()};
  }
  void rewind(std::pair<size_t, size_t> mark);
  /// Whether a step since `mark` stands for an integer about which the host
  /// knows nothing, such as one that is loaded. No launch would be accepted.
  bool isBlindSince(std::pair<size_t, size_t> mark) const;
  llvm::json::Object toJson() const;

private:
  Step derive(Value scalar);
  Step rounds(scf::ForOp loop);

  using Entry = std::tuple<StringRef, int64_t, int64_t, int64_t>;
  Polynomials &polynomials;
  SmallVector<Entry> steps;
  std::map<Entry, Step> numbers;
  std::map<const void *, Step> known;
  SmallVector<std::pair<Step, StringRef>> requirements;
  unsigned depth = 0;
};

} // namespace anytile::cuda
