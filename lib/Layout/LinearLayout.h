// A linear map over GF(2), from named inputs to named outputs.
//
// Each input is a number of a few bits, and the layout stores what each single
// bit maps to: its basis. Any other number maps to the xor of its bits' bases.
// Four lanes that hold a 2x4 tile, a column each, are
//
//   register: (1,0)          register 1 is row 1
//   lane:     (0,1) (0,2)    lane 3 is (0,1) ^ (0,2), which is column 3
//
// A zero basis makes copies: with `warp: (0,0)`, two warps hold the same tile.
//
// If a load delivers elements in the layout D, and a kernel wants them in L,
// then `D.invertAndCompose(L)` sends each delivered value to its register.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace anytile {

class LinearLayout {
public:
  /// A coordinate for each output.
  using Point = llvm::SmallVector<uint32_t, 4>;

  struct Input {
    std::string name;
    llvm::SmallVector<Point, 0> bases;

    uint64_t size() const { return uint64_t{1} << bases.size(); }
    bool operator==(const Input &) const = default;
  };
  struct Output {
    std::string name;
    /// A power of two.
    uint32_t size;

    bool operator==(const Output &) const = default;
  };
  using Inputs = llvm::SmallVector<Input, 0>;
  using Outputs = llvm::SmallVector<Output, 0>;

  LinearLayout() = default;
  /// Every basis must lie within the outputs. The inputs together, and the
  /// outputs together, have at most 64 bits.
  LinearLayout(Inputs inputs, Outputs outputs)
      : inputs(std::move(inputs)), outputs(std::move(outputs)) {}

  static LinearLayout identity(uint32_t size, llvm::StringRef input,
                               llvm::StringRef output);
  /// Sends every value of the input to 0.
  static LinearLayout zeros(uint32_t size, llvm::StringRef input,
                            llvm::StringRef output);

  const Inputs &getInputs() const { return inputs; }
  const Outputs &getOutputs() const { return outputs; }
  /// Empty for an input that the layout does not have.
  llvm::ArrayRef<Point> bases(llvm::StringRef input) const;

  /// An input that is not given is 0.
  Point
  apply(llvm::ArrayRef<std::pair<llvm::StringRef, uint32_t>> values) const;

  /// Lays copies of this layout out as `outer` says. Where names are shared,
  /// this layout has the low bits.
  LinearLayout operator*(const LinearLayout &outer) const;
  /// `x -> outer(this(x))`. Nothing if an output is not an input of `outer`
  /// that is at least as large.
  std::optional<LinearLayout> compose(const LinearLayout &outer) const;
  /// A layout C with `other(C(x)) == this(x)`, if `other` reaches all that this
  /// does. Of several answers, it uses the earliest inputs of `other`.
  std::optional<LinearLayout> invertAndCompose(const LinearLayout &other) const;

  bool isInjective() const;
  bool isSurjective() const;

  /// One line of bases for each input, then the outputs.
  std::string str() const;
  bool operator==(const LinearLayout &) const = default;

private:
  Inputs inputs;
  Outputs outputs;
};

} // namespace anytile
