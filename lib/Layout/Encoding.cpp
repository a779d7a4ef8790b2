#include "Layout/Encoding.h"

#include "llvm/ADT/Sequence.h"

namespace anytile {
namespace {

using namespace mlir;
using Numbers = SmallVector<uint32_t>;
using Point = LinearLayout::Point;

/// These keep every product of parameters within 32 bits.
constexpr int64_t kMaxParameter = 1024, kMaxThreadBits = 16, kMaxBases = 31;

/// Grows a layout from the inside out. After an error it goes on with harmless
/// values, and keeps the first message.
class Reader {
public:
  explicit Reader(ArrayRef<int64_t> shape) : shape(shape), rank(shape.size()) {
    LinearLayout::Outputs outputs;
    for (size_t axis : llvm::seq(rank))
      outputs.push_back({axisName(axis), 1});
    layout = {{{kRegister.str()}, {kLane.str()}, {kWarp.str()}}, outputs};
  }

  llvm::Expected<LinearLayout> read(Attribute attribute) {
    auto encoding = dyn_cast_or_null<DictionaryAttr>(attribute);
    StringRef kind = kindOf(encoding);
    if (!llvm::all_of(shape, llvm::isPowerOf2_64))
      fail("a layout needs extents that are powers of two");
    else if (kind == "blocked")
      readBlocked(encoding, std::nullopt);
    else if (kind == "slice")
      readSlice(encoding);
    else if (kind == "dot_op")
      readOperand(encoding);
    else if (kind == "dpas")
      readDpas(encoding, kAccumulator);
    else if (kind == "linear")
      readLinear(encoding);
    else
      fail("the layout '" + kind + "' is not supported");
    if (layout.bases(kLane).size() + layout.bases(kWarp).size() >
        kMaxThreadBits)
      fail("this layout has too many threads");
    if (!error.empty())
      return llvm::createStringError(error);
    return layout;
  }

private:
  static constexpr unsigned kAccumulator = 2;

  static std::string axisName(size_t axis) {
    return "dim" + std::to_string(axis);
  }

  static StringRef kindOf(DictionaryAttr encoding) {
    auto kind = encoding ? encoding.getAs<StringAttr>("kind") : StringAttr();
    return kind ? kind.getValue() : "";
  }

  void fail(const Twine &message) {
    if (error.empty())
      error = message.str();
  }

  uint32_t check(Attribute attribute, StringRef name,
                 function_ref<bool(int64_t)> isValid, uint32_t otherwise) {
    auto number = dyn_cast_or_null<IntegerAttr>(attribute);
    if (number && number.getValue().isNonNegative() &&
        isValid(number.getValue().getLimitedValue(INT32_MAX)))
      return number.getValue().getZExtValue();
    fail("this layout's " + name + " is missing or out of range");
    return otherwise;
  }

  uint32_t size(Attribute attribute, StringRef name) {
    return check(
        attribute, name,
        [](int64_t it) {
          return it <= kMaxParameter && llvm::isPowerOf2_64(it);
        },
        1);
  }

  uint32_t below(Attribute attribute, StringRef name, int64_t limit) {
    return check(attribute, name, [&](int64_t it) { return it < limit; }, 0);
  }

  Numbers perAxis(Attribute attribute, StringRef name,
                  function_ref<uint32_t(Attribute)> readOne) {
    auto list = dyn_cast_or_null<ArrayAttr>(attribute);
    if (list && list.size() == rank)
      return llvm::map_to_vector(list, readOne);
    fail("this layout's " + name + " needs one number for each of " +
         Twine(rank) + " axes");
    return Numbers(rank, readOne({}));
  }

  Numbers sizes(DictionaryAttr encoding, StringRef name) {
    return perAxis(encoding.get(name), name,
                   [&](Attribute it) { return size(it, name); });
  }

  uint32_t covered(size_t axis) const { return layout.getOutputs()[axis].size; }

  /// Threads past the end of an axis hold copies. Registers there do not exist.
  void grow(StringRef input, size_t axis, uint32_t count) {
    uint32_t fitting = std::clamp<int64_t>(shape[axis] / covered(axis), 1,
                                           std::max(count, 1U));
    layout = layout * LinearLayout::identity(fitting, input, axisName(axis));
    if (input != kRegister)
      copy(input, count / fitting);
  }

  void copy(StringRef input, uint32_t count) {
    layout =
        layout * LinearLayout::zeros(std::max(count, 1U), input, axisName(0));
  }

  void repeat(size_t axis) { grow(kRegister, axis, shape[axis]); }

  /// Each thread holds all of the axis `whole`.
  void readBlocked(DictionaryAttr encoding, std::optional<size_t> whole) {
    Numbers order = perAxis(encoding.get("order"), "order", [&](Attribute it) {
      return below(it, "order", rank);
    });
    if (llvm::any_of(order, [&](uint32_t axis) {
          return llvm::count(order, axis) != 1;
        }))
      fail("this layout's order must name each axis once");
    for (auto [input, name] : {std::pair(kRegister, "sizePerThread"),
                               {kLane, "threadsPerWarp"},
                               {kWarp, "warpsPerCTA"}}) {
      Numbers counts = sizes(encoding, name);
      for (uint32_t axis : order)
        grow(input, axis,
             input == kRegister && axis == whole ? shape[axis] : counts[axis]);
    }
    for (uint32_t axis : order)
      repeat(axis);
  }

  void readSlice(DictionaryAttr encoding) {
    uint32_t dropped = below(encoding.get("dim"), "dim", rank + 1);
    SmallVector<int64_t> parentShape(shape);
    parentShape.insert(parentShape.begin() + dropped, 1);
    llvm::Expected<LinearLayout> parent =
        layoutOf(encoding.get("parent"), parentShape);
    if (!parent)
      return fail(toString(parent.takeError()));
    LinearLayout renumbering;
    for (size_t axis : llvm::seq(rank))
      renumbering = renumbering *
                    LinearLayout::identity(shape[axis],
                                           axisName(axis + (axis >= dropped)),
                                           axisName(axis));
    layout = parent->compose(renumbering).value_or(layout);
  }

  void readOperand(DictionaryAttr encoding) {
    uint32_t operand = below(encoding.get("opIdx"), "opIdx", 2);
    auto parent = encoding.getAs<DictionaryAttr>("parent");
    if (kindOf(parent) == "dpas")
      readDpas(parent, operand);
    else if (kindOf(parent) == "blocked" && rank >= 2)
      readBlocked(parent, rank - 1 - operand);
    else
      fail("an operand of the layout '" + kindOf(parent) +
           "' is not supported");
  }

  /// One instruction's operand, in which a lane holds `packed` neighbours along
  /// `packedAxis`. The lanes fill a row, and go on to the next.
  void growOperand(uint32_t rows, uint32_t columns, size_t packedAxis,
                   uint32_t packed, uint32_t lanes) {
    size_t row = rank - 2, column = rank - 1;
    uint32_t across =
        std::clamp(columns / (packedAxis == column ? packed : 1), 1U, lanes);
    grow(kRegister, packedAxis, packed);
    grow(kLane, column, across);
    grow(kLane, row, lanes / across);
    grow(kRegister, column, columns / covered(column));
    grow(kRegister, row, rows / covered(row));
  }

  void readDpas(DictionaryAttr encoding, unsigned operand) {
    if (rank < 2)
      return fail("a dpas layout needs two axes or more");
    auto scalar = [&](StringRef name) {
      return size(encoding.get(name), name);
    };
    uint32_t m = scalar("repeatCount"), n = scalar("executionSize"),
             packed = scalar("opsPerChan"),
             k = scalar("systolicDepth") * packed,
             lanes = scalar("threadsPerWarp");
    Numbers warps = sizes(encoding, "warpsPerCTA"),
            cluster = sizes(encoding, "repCluster");
    size_t row = rank - 2, column = rank - 1;
    if (operand == 0) {
      // A's lanes are 16 bits wide at the least, where B's are always 32.
      growOperand(m, k, column, std::max(packed / 2, 1U), lanes);
      grow(kRegister, row, cluster[row]);
      copy(kWarp, warps[column]);
      grow(kWarp, row, warps[row]);
    } else if (operand == 1) {
      growOperand(k, n, row, packed, lanes);
      grow(kRegister, column, cluster[column]);
      grow(kWarp, column, warps[column]);
      copy(kWarp, warps[row]);
      repeat(row);
    } else {
      growOperand(m, n, row, 1, lanes);
      for (auto [input, counts] :
           {std::pair(kRegister, cluster), {kWarp, warps}})
        for (size_t axis : {column, row})
          grow(input, axis, counts[axis]);
    }
    for (size_t axis = row; axis-- > 0;)
      grow(kWarp, axis, warps[axis]);
    for (size_t axis = rank; axis-- > 0;)
      repeat(axis);
  }

  void readLinear(DictionaryAttr encoding) {
    LinearLayout::Inputs inputs = layout.getInputs();
    LinearLayout::Outputs outputs = layout.getOutputs();
    for (LinearLayout::Input &input : inputs) {
      auto bases = encoding.getAs<ArrayAttr>(input.name);
      if (!bases || bases.size() > kMaxBases)
        return fail("this layout's " + input.name +
                    " is missing or out of range");
      for (Attribute basis : bases) {
        Point &point = input.bases.emplace_back(
            perAxis(basis, input.name, [&](Attribute it) {
              return below(it, input.name, INT32_MAX);
            }));
        for (auto [coordinate, extent] : llvm::zip(point, shape))
          coordinate %= extent;
      }
    }
    for (auto [output, extent] : llvm::zip(outputs, shape))
      output.size = extent;
    llvm::erase(inputs[0].bases, Point(rank, 0));
    for (size_t axis = rank; axis-- > 0;) {
      uint32_t reached = 0;
      for (const LinearLayout::Input &input : inputs)
        for (const Point &basis : input.bases)
          reached |= basis[axis];
      for (uint32_t bit = llvm::NextPowerOf2(reached); bit < shape[axis];
           bit *= 2)
        inputs[0].bases.emplace_back(rank, 0)[axis] = bit;
    }
    layout = {inputs, outputs};
  }

  ArrayRef<int64_t> shape;
  size_t rank;
  LinearLayout layout;
  std::string error;
};

} // namespace

llvm::Expected<LinearLayout> layoutOf(Attribute encoding,
                                      ArrayRef<int64_t> shape) {
  // Aliases can nest slices far deeper than brackets may go.
  constexpr size_t kMaxAxes = 32;
  if (shape.empty() || shape.size() > kMaxAxes)
    return llvm::createStringError("a layout needs 1 to 32 axes");
  return Reader(shape).read(encoding);
}

} // namespace anytile
