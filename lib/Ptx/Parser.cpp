#include "Ptx/Parser.h"

#include "Ptx/Step.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <bit>

namespace anytile::ptx {
namespace {

using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

constexpr size_t kMaxRegisters = 1 << 16;

class Parser {
public:
  Parser(StringRef text, ArrayRef<unsigned> operandWidths,
         function_ref<bool(StringRef)> isKnown)
      : rest(text), operandCount(operandWidths.size()), isKnown(isKnown) {
    program.widths.assign(operandWidths);
  }

  Expected<Program> run() {
    for (skipSpace(); !rest.empty(); skipSpace()) {
      if (accept("{"))
        scopes.emplace_back();
      else if (scopes.size() > 1 && accept("}"))
        scopes.pop_back();
      else if (accept(";"))
        continue;
      else if (Error error = accept(".reg") ? declare() : parseInstruction())
        return error;
    }
    return std::move(program);
  }

private:
  void skipSpace() {
    while (true) {
      rest = rest.ltrim();
      if (rest.starts_with("//"))
        rest = rest.split('\n').second;
      else if (rest.starts_with("/*"))
        rest = rest.split("*/").second;
      else
        return;
    }
  }

  bool accept(StringRef token) {
    skipSpace();
    return rest.consume_front(token);
  }

  StringRef takeWord() {
    skipSpace();
    StringRef word = rest.take_while([](char letter) {
      return llvm::isAlnum(letter) || StringRef("_.%:").contains(letter);
    });
    rest = rest.drop_front(word.size());
    return word;
  }

  Error malformed() {
    skipSpace();
    return createStringError("this PTX cannot be read, at '" +
                             rest.split('\n').first.take_front(30) + "'");
  }

  Error endStatement() {
    return accept(";") || rest.empty() ? Error::success() : malformed();
  }

  /// The rest of `.reg .b32 a, b<4>;`.
  Error declare() {
    StringRef name = takeWord();
    std::optional<DataType> type = DataType::named(
        name.drop_while([](char letter) { return letter == '.'; }));
    if (!type)
      return createStringError("a PTX register of type '" + name +
                               "' runs only on an NVIDIA GPU");
    auto add = [&](const Twine &named) {
      scopes.back()[named.str()] = program.widths.size();
      program.widths.push_back(type->width());
    };
    do {
      name = takeWord();
      size_t count = 0;
      bool isFamily = accept("<");
      if (name.empty() ||
          (isFamily && (takeWord().getAsInteger(10, count) || !accept(">"))))
        return malformed();
      if (count > kMaxRegisters || program.widths.size() > kMaxRegisters)
        return createStringError("this PTX declares too many registers");
      if (!isFamily)
        add(name);
      for (size_t index = 0; index < count; ++index)
        add(name + Twine(index));
    } while (accept(","));
    return endStatement();
  }

  Expected<Atom> parseLiteral(bool isNegative) {
    StringRef start = rest, word = takeWord();
    Atom atom;
    bool isWrong = false;
    if (word.consume_front_insensitive("0f") ||
        word.consume_front_insensitive("0d")) {
      atom.floatBits = 4 * word.size();
      isWrong = word.getAsInteger(16, atom.bits) ||
                (atom.floatBits != 32 && atom.floatBits != 64);
    } else if (word.rtrim("uU").getAsInteger(0, atom.bits)) {
      if (word.ends_with_insensitive("e") && (accept("-") || accept("+")))
        word = start.take_front(takeWord().end() - start.begin());
      double value = 0;
      isWrong = word.getAsDouble(value);
      atom = {.bits = std::bit_cast<uint64_t>(value), .floatBits = 64};
    }
    if (isWrong) {
      rest = start;
      return malformed();
    }
    if (isNegative && atom.floatBits != 0)
      atom.bits ^= uint64_t{1} << (atom.floatBits - 1);
    else if (isNegative)
      atom.bits = -atom.bits;
    return atom;
  }

  Expected<Atom> parseAtom() {
    bool isNegative = accept("-");
    skipSpace();
    if (isNegative || (!rest.empty() && llvm::isDigit(rest.front())))
      return parseLiteral(isNegative);
    Atom atom{.isNegated = accept("!")};
    if (accept("$")) {
      bool isBraced = accept("{");
      unsigned number = 0;
      if (rest.consumeInteger(10, number) || (isBraced && !accept("}")))
        return malformed();
      if (number >= operandCount)
        return createStringError("this PTX has no operand $" + Twine(number));
      atom.number = number;
      return atom;
    }
    StringRef name = takeWord();
    if (name.empty())
      return malformed();
    for (const llvm::StringMap<unsigned> &scope : scopes)
      if (scope.contains(name))
        atom.number = scope.at(name);
    if (atom.number || name == "_")
      return atom;
    return createStringError("the PTX register '" + name + "' " +
                             (name.starts_with("%")
                                  ? "exists only on an NVIDIA GPU"
                                  : "is not declared"));
  }

  Expected<Operand> parseOperand() {
    bool isVector = accept("{");
    Operand operand;
    do {
      Expected<Atom> atom = parseAtom();
      if (!atom)
        return atom.takeError();
      operand.push_back(*atom);
    } while (accept(isVector ? "," : "|"));
    if (isVector && !accept("}"))
      return malformed();
    return operand;
  }

  Error parseInstruction() {
    Instruction instruction;
    if (accept("@")) {
      Expected<Atom> guard = parseAtom();
      if (!guard)
        return guard.takeError();
      instruction.guard = *guard;
    }
    instruction.name = takeWord();
    if (instruction.name.empty())
      return malformed();
    if (instruction.name.ends_with(":"))
      return createStringError("the PTX label '" + instruction.name +
                               "' runs only on an NVIDIA GPU");
    if (!isKnown(instruction.name.split('.').first))
      return createStringError(describeRefusal(instruction));
    skipSpace();
    for (bool more = !rest.empty() && !rest.starts_with(";"); more;
         more = accept(",")) {
      Expected<Operand> operand = parseOperand();
      if (!operand)
        return operand.takeError();
      instruction.operands.push_back(*operand);
    }
    program.instructions.push_back(std::move(instruction));
    return endStatement();
  }

  StringRef rest;
  size_t operandCount;
  function_ref<bool(StringRef)> isKnown;
  SmallVector<llvm::StringMap<unsigned>> scopes =
      SmallVector<llvm::StringMap<unsigned>>(1);
  Program program;
};

} // namespace

Expected<Program> parse(StringRef text, ArrayRef<unsigned> operandWidths,
                        function_ref<bool(StringRef)> isKnown) {
  return Parser(text, operandWidths, isKnown).run();
}

} // namespace anytile::ptx
