// One instruction as it is turned into ops on tiles.

#pragma once

#include "Dialect/Tile/TileBuilder.h"
#include "Ptx/Parser.h"

namespace anytile::ptx {

/// A type such as `s32`, or `f16x2`, which has two lanes.
struct DataType {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Real };
  Kind kind = Bits;
  /// Of one lane.
  unsigned bits = 0;
  unsigned lanes = 1;
  /// The name without its `x2`.
  StringRef format;

  static std::optional<DataType> named(StringRef name);
  unsigned width() const { return bits * lanes; }
  bool isSigned() const { return kind == Signed; }
};

/// Zero-extends, sign-extends or truncates.
Value fit(TileBuilder &b, Value value, unsigned bits, bool isSigned = false);
/// The `index`th group of so many bits, from the lowest.
Value field(TileBuilder &b, Value value, unsigned index, unsigned bits);
/// The reverse: the first part is the lowest.
Value packed(TileBuilder &b, ValueRange parts, unsigned bits);

std::string describeRefusal(const Instruction &instruction);

/// A rule takes each modifier and each operand that it understands. The
/// instruction is refused if any is left, or if one that it asks for is absent.
class Step {
public:
  Step(TileBuilder &b, const Instruction &instruction,
       MutableArrayRef<Value> registers, ArrayRef<int64_t> shape);

  bool take(StringRef modifier);
  /// The first of these that the instruction has; otherwise nothing.
  StringRef takeOneOf(ArrayRef<StringRef> choices);
  bool has(unsigned operand) const {
    return operand < instruction.operands.size();
  }
  size_t partsOf(unsigned operand) const {
    return has(operand) ? instruction.operands[operand].size() : 0;
  }

  /// An operand as integers of the type's width.
  Value read(unsigned operand, DataType as);
  Value read(unsigned operand) { return read(operand, type); }
  Value readWord(unsigned operand) { return read(operand, {.bits = 32}); }
  Value readPredicate(unsigned operand) { return read(operand, {.bits = 1}); }
  std::optional<uint64_t> readLiteral(unsigned operand);
  /// Sets the destination, or spreads `value` over its parts.
  void write(Value value, bool isSigned = false);

  /// Calls a function of libdevice on each element.
  Value call(const Twine &name, Type result, ValueRange arguments);

  void refuse() { isRefused = true; }
  bool isUnderstood() const;

  TileBuilder &b;
  StringRef opcode;
  /// The types among the modifiers, and the last of them.
  SmallVector<DataType> types;
  DataType type;

private:
  Value read(const Atom &atom, DataType as);

  const Instruction &instruction;
  MutableArrayRef<Value> registers;
  ArrayRef<int64_t> shape;
  SmallVector<StringRef> modifiers;
  size_t operandsUsed = 0;
  bool isRefused = false;
};

using Rule = void (*)(Step &);

// Each gives null for an opcode that it does not have.
/// For moves, selections, logic and arithmetic on integers.
Rule integerRule(StringRef opcode);
Rule realRule(StringRef opcode);
void convert(Step &step);

/// Writes a comparison's result, as `setp` and `set` do.
void writeComparison(Step &step, ValueRange lanes);

/// One lane of some bits as a float, and the reverse. Null if the IR lacks the
/// format.
FloatType floatTypeOf(Builder &b, DataType type);
Value toReal(TileBuilder &b, Value bits, unsigned lane, DataType type);
Value toBits(TileBuilder &b, Value real);
Value flushSubnormals(TileBuilder &b, Value real);
/// From 0 to 1, with 0 for a NaN.
Value saturate(TileBuilder &b, Value real);
/// As libdevice names a rounding mode that PTX calls `rz`, `rm` or `rp`.
StringRef suffixOfRounding(StringRef mode);

} // namespace anytile::ptx
