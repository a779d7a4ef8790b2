#include "Layout/LinearLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <array>

namespace anytile {

using namespace llvm;
using Point = LinearLayout::Point;

template <typename Dimensions>
static size_t positionOf(const Dimensions &dimensions, StringRef name) {
  return find_if(dimensions, [&](const auto &it) { return it.name == name; }) -
         dimensions.begin();
}

/// All coordinates in one word, the first in the low bits.
static uint64_t pack(const Point &point, const LinearLayout::Outputs &outputs) {
  uint64_t word = 0;
  for (auto [coordinate, output] : reverse(zip(point, outputs)))
    word = word * output.size + coordinate;
  return word;
}

static Point unpack(uint64_t word, const LinearLayout::Outputs &outputs) {
  return map_to_vector<4>(outputs, [&](const LinearLayout::Output &output) {
    return static_cast<uint32_t>(std::exchange(word, word / output.size) %
                                 output.size);
  });
}

namespace {

/// The image of a layout, after Gaussian elimination.
class Span {
public:
  explicit Span(const LinearLayout &layout) {
    for (const LinearLayout::Input &input : layout.getInputs())
      for (const Point &basis : input.bases) {
        Row row =
            reduce({pack(basis, layout.getOutputs()), uint64_t{1} << bases++});
        if (row.image != 0) {
          rows[Log2_64(row.image)] = row;
          ++rank;
        }
      }
  }

  /// The bits of an input that maps to `image`.
  std::optional<uint64_t> solve(uint64_t image) const {
    Row row = reduce({image, 0});
    return row.image == 0 ? std::optional(row.input) : std::nullopt;
  }

  unsigned bases = 0;
  unsigned rank = 0;

private:
  struct Row {
    uint64_t image = 0;
    uint64_t input = 0;
  };

  Row reduce(Row row) const {
    while (row.image != 0 && rows[Log2_64(row.image)].image != 0) {
      const Row &pivot = rows[Log2_64(row.image)];
      row = {row.image ^ pivot.image, row.input ^ pivot.input};
    }
    return row;
  }

  /// By the top bit of the image.
  std::array<Row, 64> rows;
};

} // namespace

LinearLayout LinearLayout::identity(uint32_t size, StringRef input,
                                    StringRef output) {
  Input bits{input.str()};
  for (uint32_t bit = 1; bit < size; bit *= 2)
    bits.bases.push_back({bit});
  return {{bits}, {{output.str(), size}}};
}

LinearLayout LinearLayout::zeros(uint32_t size, StringRef input,
                                 StringRef output) {
  return {{{input.str(), SmallVector<Point, 0>(Log2_32(size), {0})}},
          {{output.str(), 1}}};
}

ArrayRef<Point> LinearLayout::bases(StringRef input) const {
  size_t at = positionOf(inputs, input);
  return at < inputs.size() ? ArrayRef(inputs[at].bases) : ArrayRef<Point>();
}

Point LinearLayout::apply(
    ArrayRef<std::pair<StringRef, uint32_t>> values) const {
  Point point(outputs.size(), 0);
  for (auto [name, value] : values)
    for (auto [bit, basis] : enumerate(bases(name)))
      if (uint64_t{value} >> bit & 1)
        for (auto [coordinate, step] : zip(point, basis))
          coordinate ^= step;
  return point;
}

LinearLayout LinearLayout::operator*(const LinearLayout &outer) const {
  LinearLayout product = *this;
  for (const Output &output : outer.outputs)
    if (positionOf(outputs, output.name) == outputs.size())
      product.outputs.push_back({output.name, 1});
  for (Input &input : product.inputs)
    for (Point &basis : input.bases)
      basis.resize(product.outputs.size());
  for (const Input &input : outer.inputs) {
    size_t at = positionOf(product.inputs, input.name);
    if (at == product.inputs.size())
      product.inputs.push_back({input.name});
    for (const Point &basis : input.bases) {
      Point &moved =
          product.inputs[at].bases.emplace_back(product.outputs.size(), 0);
      for (auto [coordinate, output] : zip(basis, outer.outputs)) {
        size_t axis = positionOf(product.outputs, output.name);
        moved[axis] = coordinate * product.outputs[axis].size;
      }
    }
  }
  for (const Output &output : outer.outputs)
    product.outputs[positionOf(product.outputs, output.name)].size *=
        output.size;
  return product;
}

std::optional<LinearLayout>
LinearLayout::compose(const LinearLayout &outer) const {
  for (const Output &output : outputs)
    if (Log2_32(output.size) > outer.bases(output.name).size())
      return std::nullopt;
  LinearLayout result(inputs, outer.outputs);
  for (Input &input : result.inputs)
    for (Point &basis : input.bases) {
      SmallVector<std::pair<StringRef, uint32_t>> values;
      for (auto [output, coordinate] : zip(outputs, basis))
        values.emplace_back(output.name, coordinate);
      basis = outer.apply(values);
    }
  return result;
}

std::optional<LinearLayout>
LinearLayout::invertAndCompose(const LinearLayout &other) const {
  LinearLayout renaming;
  for (const Output &output : other.outputs)
    renaming = renaming * identity(output.size, output.name, output.name);
  LinearLayout result(inputs, {});
  for (const Input &input : other.inputs)
    result.outputs.push_back({input.name, static_cast<uint32_t>(input.size())});
  Span span(other);
  for (Input &input : result.inputs)
    for (Point &basis : input.bases) {
      SmallVector<std::pair<StringRef, uint32_t>> values;
      for (auto [output, coordinate] : zip(outputs, basis)) {
        if (uint64_t{coordinate} >> renaming.bases(output.name).size() != 0)
          return std::nullopt;
        values.emplace_back(output.name, coordinate);
      }
      std::optional<uint64_t> source =
          span.solve(pack(renaming.apply(values), other.outputs));
      if (!source)
        return std::nullopt;
      basis = unpack(*source, result.outputs);
    }
  return result;
}

bool LinearLayout::isInjective() const {
  Span span(*this);
  return span.rank == span.bases;
}

bool LinearLayout::isSurjective() const {
  unsigned bits = 0;
  for (const Output &output : outputs)
    bits += Log2_32(output.size);
  return Span(*this).rank == bits;
}

std::string LinearLayout::str() const {
  std::string text;
  raw_string_ostream out(text);
  for (const Input &input : inputs) {
    out << input.name << ":";
    for (const Point &basis : input.bases) {
      interleave(basis, out << " (", ",");
      out << ")";
    }
    out << "\n";
  }
  interleaveComma(outputs, out << "onto ", [&](const Output &it) {
    out << it.name << " of " << it.size;
  });
  return text;
}

} // namespace anytile
