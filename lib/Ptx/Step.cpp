#include "Ptx/Step.h"

#include "llvm/ADT/StringSwitch.h"

#include <bit>

namespace anytile::ptx {

std::optional<DataType> DataType::named(StringRef name) {
  unsigned lanes = name.consume_back("x2") ? 2 : 1;
  unsigned bits = llvm::StringSwitch<unsigned>(name)
                      .Case("e2m1", 4)
                      .Cases({"e4m3", "e5m2"}, 8)
                      .Cases({"f16", "bf16"}, 16)
                      .Cases({"f32", "tf32"}, 32)
                      .Case("f64", 64)
                      .Default(0);
  if (bits != 0 && bits * lanes <= 64 && bits * lanes >= 8)
    return DataType{Real, bits, lanes, name};
  if (lanes == 1 && name == "pred")
    return DataType{Bits, 1, 1, name};
  size_t kind = name.empty() ? StringRef::npos : StringRef("bus").find(name[0]);
  if (lanes != 1 || kind == StringRef::npos ||
      name.drop_front().getAsInteger(10, bits) ||
      !llvm::is_contained({8U, 16U, 32U, 64U}, bits))
    return std::nullopt;
  return DataType{static_cast<Kind>(kind), bits, 1, name};
}

Value fit(TileBuilder &b, Value value, unsigned bits, bool isSigned) {
  if (isSigned || bitsOf(value.getType()) >= bits)
    return b.resize(value, bits);
  return b.make<arith::ExtUIOp>(
      withElement(value.getType(), b.getIntegerType(bits)), value);
}

Value field(TileBuilder &b, Value value, unsigned index, unsigned bits) {
  if (index > 0)
    value = b.with<arith::ShRUIOp>(value, int64_t{index} * bits);
  return fit(b, value, bits);
}

Value packed(TileBuilder &b, ValueRange parts, unsigned bits) {
  Value all = fit(b, parts[0], bits);
  for (size_t index = 1; index < parts.size(); ++index) {
    auto shift = static_cast<int64_t>(index * bitsOf(parts[0].getType()));
    all = b.make<arith::OrIOp>(
        all, b.with<arith::ShLIOp>(fit(b, parts[index], bits), shift));
  }
  return all;
}

std::string describeRefusal(const Instruction &instruction) {
  return ("the PTX instruction '" + instruction.name +
          "' runs only on an NVIDIA GPU")
      .str();
}

Step::Step(TileBuilder &b, const Instruction &instruction,
           MutableArrayRef<Value> registers, ArrayRef<int64_t> shape)
    : b(b), instruction(instruction), registers(registers), shape(shape) {
  SmallVector<StringRef> words;
  instruction.name.split(words, '.');
  opcode = words[0];
  for (StringRef word : llvm::drop_begin(words)) {
    if (std::optional<DataType> named = DataType::named(word))
      types.push_back(type = *named);
    else
      modifiers.push_back(word);
  }
}

bool Step::take(StringRef modifier) {
  size_t before = modifiers.size();
  llvm::erase(modifiers, modifier);
  return modifiers.size() != before;
}

StringRef Step::takeOneOf(ArrayRef<StringRef> choices) {
  for (StringRef choice : choices)
    if (take(choice))
      return choice;
  return {};
}

Value Step::read(const Atom &atom, DataType as) {
  Type integers = tileOf(shape, b.getIntegerType(as.width()));
  if (atom.number) {
    Value value = fit(b, registers[*atom.number], as.width());
    return atom.isNegated ? b.with<arith::XOrIOp>(value, -1) : value;
  }
  auto bits = static_cast<int64_t>(atom.bits);
  FloatType real = as.lanes == 1 ? floatTypeOf(b, as) : FloatType();
  if (!real || atom.floatBits == as.bits)
    return b.integer(integers, bits);
  auto value = static_cast<double>(bits);
  if (atom.floatBits == 32)
    value = std::bit_cast<float>(static_cast<uint32_t>(bits));
  else if (atom.floatBits == 64)
    value = std::bit_cast<double>(bits);
  return toBits(b, b.real(tileOf(shape, real), value));
}

/// The width of each of the parts of a vector, or 0 if they do not fit.
static unsigned partWidth(unsigned width, size_t parts) {
  unsigned each = parts == 0 ? 0 : width / parts;
  bool fits = each * parts == width &&
              (parts == 1 || (each >= 8 && llvm::isPowerOf2_32(each)));
  return fits ? each : 0;
}

Value Step::read(unsigned operand, DataType as) {
  operandsUsed = std::max<size_t>(operandsUsed, operand + 1);
  unsigned bits = partWidth(as.width(), partsOf(operand));
  if (bits == 0) {
    refuse();
    return read(Atom(), as);
  }
  const Operand &atoms = instruction.operands[operand];
  if (atoms.size() == 1)
    return read(atoms[0], as);
  auto parts = llvm::map_to_vector(
      atoms, [&](const Atom &atom) { return read(atom, {.bits = bits}); });
  return packed(b, parts, as.width());
}

std::optional<uint64_t> Step::readLiteral(unsigned operand) {
  operandsUsed = std::max<size_t>(operandsUsed, operand + 1);
  if (partsOf(operand) != 1)
    return std::nullopt;
  const Atom &atom = instruction.operands[operand][0];
  if (!atom.number)
    return atom.bits;
  // An operand with the constraint `n`.
  return uniformInteger(registers[*atom.number]);
}

void Step::write(Value value, bool isSigned) {
  operandsUsed = std::max<size_t>(operandsUsed, 1);
  // `p|q` takes two predicates, as the two halves of 16 bits.
  unsigned bits = partWidth(bitsOf(value.getType()), partsOf(0));
  if (bits == 0)
    return refuse();
  Value guard =
      instruction.guard ? read(*instruction.guard, {.bits = 1}) : Value();
  for (auto [index, atom] : llvm::enumerate(instruction.operands[0])) {
    if (!atom.number)
      continue;
    Value &target = registers[*atom.number];
    Value part = fit(b, field(b, value, index, bits), bitsOf(target.getType()),
                     isSigned);
    target = guard ? b.select(guard, part, target) : part;
  }
}

Value Step::call(const Twine &name, Type result, ValueRange arguments) {
  return b.make<tt::ExternOp>(tileOf(shape, result), arguments, "", "",
                              ("__nv_" + name).str(), /*pure=*/true);
}

bool Step::isUnderstood() const {
  return !isRefused && modifiers.empty() &&
         operandsUsed == instruction.operands.size();
}

} // namespace anytile::ptx
