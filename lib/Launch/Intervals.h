// Runs a `HostProgram`: finds, for one launch, an interval that holds each of
// its values in every program.
//
// With a grid of 3, `program_id * 64 + 63` is within [63, 191]. So a
// requirement that it be less than an argument holds if that is 192 or more.

#pragma once

#include "Launch/Arguments.h"

#include "llvm/Support/JSON.h"

namespace anytile::launch {

/// What a tensor map describes. Axes go outermost first.
struct Tensor {
  uint64_t address = 0;
  llvm::SmallVector<int64_t, 5> extents;
  /// In elements.
  llvm::SmallVector<int64_t, 5> strides;

  bool operator==(const Tensor &) const = default;
};

using Tensors = llvm::SmallVector<Tensor, 4>;

class IntervalProgram {
public:
  enum class Op : uint8_t {
    // `first` is a plain number.
    Constant,
    Argument,
    Id,
    Programs,
    Any,
    // `first` is a step, and `second` a number of bits.
    Fit,
    // `first` is a step, and the others are not used.
    Top,
    // `first` and `second` are steps.
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    Less,
    Equal,
    Rounds,
    // All three are steps.
    Select
  };

  struct Step {
    Op op;
    int64_t first, second, third;
  };

  struct Requirement {
    unsigned truth;
    std::string otherwise;
  };

  /// All but `argument` are steps, and are in bytes where they are distances.
  struct Descriptor {
    unsigned argument, offset;
    std::vector<unsigned> extents, strides;
  };

  /// Reads what `HostProgram::toJson` wrote, with its descriptors. An empty
  /// object is a program that accepts every launch.
  static llvm::Expected<IntervalProgram> parse(const llvm::json::Value &json);

  /// Says which rule may not hold for this launch. If all do, returns an empty
  /// string, and adds to `tensors` what each descriptor describes.
  llvm::StringRef run(const Grid &grid, Arguments arguments,
                      Tensors &tensors) const;

  /// The arguments that `run` reads.
  std::vector<unsigned> getWatched() const;
  /// One more than the highest of those.
  size_t countArguments() const { return argumentCount; }
  size_t countDescriptors() const { return descriptors.size(); }

private:
  bool isWellFormed() const;

  std::vector<Step> steps;
  std::vector<Requirement> requirements;
  std::vector<Descriptor> descriptors;
  size_t argumentCount = 0;
};

} // namespace anytile::launch
