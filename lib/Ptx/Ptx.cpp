// Moves the operands into registers, runs each instruction, and takes the
// results out.

#include "Ptx/Ptx.h"

#include "Ptx/Step.h"

#include "llvm/ADT/StringExtras.h"

namespace anytile::ptx {

/// Each of these only says when to run, and here a launch has ended before the
/// next begins.
static bool doesNothing(StringRef opcode) {
  return opcode == "griddepcontrol" || opcode == "nanosleep";
}

static bool isKnown(StringRef opcode) {
  return doesNothing(opcode) || opcode == "cvt" || integerRule(opcode) ||
         realRule(opcode);
}

static bool run(Step step) {
  if (doesNothing(step.opcode))
    return true;
  bool hasTwoTypes = llvm::is_contained({"cvt", "set", "dp4a"}, step.opcode);
  if (step.types.size() != (hasTwoTypes ? 2 : 1))
    return false;
  bool takesPredicates =
      llvm::is_contained({"mov", "and", "or", "xor", "not"}, step.opcode);
  if (!takesPredicates && (step.type.bits == 1 || step.types[0].bits == 1))
    return false;
  Rule rule = step.type.kind == DataType::Real ? realRule(step.opcode)
                                               : integerRule(step.opcode);
  if (step.opcode == "cvt")
    rule = convert;
  if (!rule)
    return false;
  rule(step);
  return step.isUnderstood();
}

namespace {

/// How the elements of the op's tiles are dealt to the runs of its assembly.
class Packing {
public:
  Packing(TileBuilder &b, tt::InlineAsmOp op)
      : b(b), whole(shapeOf(op->getResult(0))), pack(op.getPackedElement()),
        runs(whole) {
    if (pack > 1 && !whole.empty())
      runs = {llvm::divideCeilSigned(countElements(whole), pack)};
  }

  ArrayRef<int64_t> shape() const { return runs; }

  /// As in Triton, narrow elements share a register of up to 32 bits.
  int64_t inRegister(Type type) const {
    return std::min<int64_t>(pack, std::max(32 / bitsOf(type), 1U));
  }
  bool fits(Type type) const {
    return pack % inRegister(type) == 0 &&
           (inRegister(type) == 1 ||
            (bitsOf(type) >= 8 && llvm::isPowerOf2_64(inRegister(type))));
  }
  int64_t registersOf(Type type) const { return pack / inRegister(type); }

  SmallVector<Value> toRegisters(Value operand) {
    Type type = operand.getType();
    Type integers = withElement(type, b.getIntegerType(bitsOf(type)));
    if (isa<tt::PointerType>(elementOf(type)))
      operand = b.make<tt::PtrToIntOp>(integers, operand);
    else if (type != integers)
      operand = toBits(b, operand);
    SmallVector<Value> elements = deal(operand), registers;
    int64_t count = inRegister(type);
    for (int64_t first = 0; first < pack; first += count)
      registers.push_back(packed(b, ArrayRef(elements).slice(first, count),
                                 count * bitsOf(type)));
    return registers;
  }

  Value fromRegisters(ArrayRef<Value> registers, Type type) {
    SmallVector<Value> elements;
    int64_t count = inRegister(type);
    for (Value bits : registers)
      for (int64_t index = 0; index < count; ++index)
        elements.push_back(
            field(b, fit(b, bits, count * bitsOf(type)), index, bitsOf(type)));
    Value result = gather(elements);
    if (isa<tt::PointerType>(elementOf(type)))
      return b.make<tt::IntToPtrOp>(type, result);
    return result.getType() == type ? result
                                    : b.make<tt::BitcastOp>(type, result);
  }

private:
  Value offset(int64_t first) { return b.integer(b.getI64Type(), first); }

  /// The first element of each run, then the second, and so on. The last run
  /// is filled up with zeros.
  SmallVector<Value> deal(Value tile) {
    Type each = tileOf(runs, elementOf(tile));
    SmallVector<Value> elements(pack, b.zero(each));
    if (pack == 1 || whole.empty()) {
      elements[0] = tile;
      return elements;
    }
    Value flat = b.reshape(tile, countElements(whole));
    if (countElements(whole) % pack != 0)
      flat = b.make<tile::InsertOp>(
          flat, b.zero(tileOf(runs[0] * pack, elementOf(tile))), offset(0),
          Shape{1});
    for (int64_t first = 0; first < pack; ++first)
      elements[first] =
          b.make<tile::SliceOp>(each, flat, offset(first), Shape{pack});
    return elements;
  }

  Value gather(ArrayRef<Value> elements) {
    if (pack == 1 || whole.empty())
      return elements[0];
    Type element = elementOf(elements[0]);
    Value flat = b.zero(tileOf(runs[0] * pack, element));
    for (int64_t first = 0; first < pack; ++first)
      flat = b.make<tile::InsertOp>(elements[first], flat, offset(first),
                                    Shape{pack});
    if (countElements(whole) % pack != 0)
      flat = b.make<tile::SliceOp>(tileOf(countElements(whole), element), flat,
                                   offset(0), Shape{1});
    return b.reshape(flat, whole);
  }

  TileBuilder &b;
  ArrayRef<int64_t> whole;
  int64_t pack;
  Shape runs;
};

} // namespace

/// The width of the register that a constraint asks for, or 0 for any other.
static unsigned widthOf(StringRef constraint) {
  return llvm::StringSwitch<unsigned>(constraint.ltrim("=&"))
      .Case("b", 1)
      .Cases({"c", "h"}, 16)
      .Cases({"r", "f"}, 32)
      .Cases({"l", "d", "n"}, 64)
      .Default(0);
}

/// `$0`, `$1` and so on, as they are before the first instruction.
static FailureOr<SmallVector<Value>>
loadOperands(TileBuilder &b, tt::InlineAsmOp op, Packing &packing) {
  SmallVector<StringRef> constraints;
  for (StringRef constraint : llvm::split(op.getConstraints(), ','))
    if (!constraint.trim().starts_with("~"))
      constraints.push_back(constraint.trim());
  size_t outputs = 0, total = 0;
  for (Value value : llvm::concat<Value>(op.getResults(), op.getArgs())) {
    if (!packing.fits(value.getType()))
      return emitError(op.getLoc())
             << "elements of " << elementOf(value) << " cannot be packed "
             << op.getPackedElement() << " at a time";
    total += packing.registersOf(value.getType());
    if (value.getDefiningOp() == op)
      outputs = total;
  }
  if (constraints.size() != total)
    return emitError(op.getLoc())
           << "this PTX has " << constraints.size()
           << " constraints, and its operands need " << total << " registers";

  SmallVector<Value> registers(outputs,
                               b.zero(tileOf(packing.shape(), b.getI8Type())));
  for (Value operand : op.getArgs())
    llvm::append_range(registers, packing.toRegisters(operand));
  for (auto [number, constraint] : llvm::enumerate(constraints)) {
    // A number says that an input starts in the register of that output.
    size_t tied = 0;
    bool isTied = !constraint.getAsInteger(10, tied) && tied < outputs &&
                  number >= outputs;
    unsigned width = widthOf(isTied ? constraints[tied] : constraint);
    if (width == 0)
      return emitError(op.getLoc()) << "the PTX constraint '" << constraint
                                    << "' runs only on an NVIDIA GPU";
    if (std::optional<int64_t> known = uniformInteger(registers[number]);
        known && constraint == "n")
      registers[number] =
          b.integer(tileOf(packing.shape(), b.getI64Type()), *known);
    registers[number] = fit(b, registers[number], width);
    if (isTied)
      registers[tied] = registers[number];
  }
  return registers;
}

/// An input that is tied to an output is another name for it.
static void renameTiedInputs(tt::InlineAsmOp op, Program &program) {
  DenseMap<unsigned, unsigned> outputOf;
  unsigned number = 0;
  for (StringRef constraint : llvm::split(op.getConstraints(), ',')) {
    if (unsigned tied = 0; !constraint.trim().getAsInteger(10, tied))
      outputOf[number] = tied;
    number += !constraint.trim().starts_with("~");
  }
  for (Instruction &instruction : program.instructions)
    for (Operand &operand : instruction.operands)
      for (Atom &atom : operand)
        if (atom.number)
          atom.number = outputOf.lookup_or(*atom.number, *atom.number);
}

LogicalResult expand(tt::InlineAsmOp op) {
  TileBuilder b(op);
  Packing packing(b, op);
  FailureOr<SmallVector<Value>> registers = loadOperands(b, op, packing);
  if (failed(registers))
    return failure();
  auto widths = llvm::map_to_vector(
      *registers, [](Value value) { return bitsOf(value.getType()); });
  llvm::Expected<Program> program = parse(op.getAsmString(), widths, isKnown);
  if (!program)
    return emitError(op.getLoc()) << toString(program.takeError());
  renameTiedInputs(op, *program);
  for (unsigned width : ArrayRef(program->widths).drop_front(widths.size()))
    registers->push_back(
        b.zero(tileOf(packing.shape(), b.getIntegerType(width))));

  for (const Instruction &instruction : program->instructions)
    if (!run(Step(b, instruction, *registers, packing.shape())))
      return emitError(op.getLoc()) << describeRefusal(instruction);

  ArrayRef<Value> outputs = *registers;
  for (Value result : op.getResults()) {
    int64_t count = packing.registersOf(result.getType());
    result.replaceAllUsesWith(
        packing.fromRegisters(outputs.take_front(count), result.getType()));
    outputs = outputs.drop_front(count);
  }
  op.erase();
  return success();
}

} // namespace anytile::ptx
