// Changing bytes seldom gets past the parser, so most changes here are to whole
// words and lines.

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cstring>
#include <random>

using llvm::StringRef;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer defines this.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

namespace {

/// Words that may stand for one another.
const std::vector<std::vector<StringRef>> kFamilies = {
    {"0", "1", "2", "3", "4", "5", "7", "8", "16", "17", "24", "32", "64", "96",
     "128", "1024", "65536", "1048576"},
    {"-1", "0", "1", "-2", "127", "-128", "2147483647", "-2147483648",
     "4294967296", "4611686018427387904", "9223372036854775807",
     "-9223372036854775808"},
    {"i1", "i8", "i16", "i32", "i64", "index"},
    {"f16", "bf16", "f32", "f64", "f8E5M2", "f8E4M3FN", "i32"},
    {"addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "andi", "ori",
     "xori", "shli", "shrsi", "shrui", "minsi", "maxui", "ceildivsi"},
    {"addf", "subf", "mulf", "divf", "remf", "maxnumf", "minimumf"},
    {"extsi", "extui", "trunci", "index_cast", "bitcast", "sitofp", "fptoui"},
    {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "uge"},
    {"reshape", "broadcast", "trans", "expand_dims", "splat"},
    {"true", "false"},
    {"public", "private"}};

/// Names of values, numbers, words, and single other characters. The `x` of a
/// shape stands alone.
std::vector<StringRef> tokensOf(StringRef text) {
  std::vector<StringRef> tokens;
  while (!text.empty()) {
    size_t length = 1;
    auto extend = [&](auto belongs) {
      while (length < text.size() && belongs(text[length]))
        ++length;
    };
    bool isTimes =
        text[0] == 'x' && !tokens.empty() && llvm::isDigit(tokens.back()[0]);
    if (llvm::isDigit(text[0]) || text[0] == '-')
      extend(llvm::isDigit);
    else if (text[0] == '%' || (llvm::isAlpha(text[0]) && !isTimes))
      extend([](char c) { return llvm::isAlnum(c) || c == '_'; });
    tokens.push_back(text.take_front(length));
    text = text.drop_front(length);
  }
  return tokens;
}

std::string changeLine(StringRef text, std::minstd_rand &random) {
  auto lines = llvm::to_vector(llvm::split(text, '\n'));
  size_t at = random() % lines.size(), other = random() % lines.size();
  if (random() % 2)
    lines.erase(lines.begin() + at);
  else if (random() % 2)
    std::swap(lines[at], lines[other]);
  else
    lines.insert(lines.begin() + at, StringRef(lines[other]));
  return llvm::join(lines, "\n");
}

/// Changes one word: here, on its line, or everywhere.
std::string changeWord(StringRef text, std::minstd_rand &random) {
  constexpr int kTries = 64, kReach = 400;
  std::vector<StringRef> tokens = tokensOf(text);
  for (int tries = 0; tries < kTries; ++tries) {
    size_t at = random() % tokens.size();
    StringRef old = tokens[at];
    std::vector<StringRef> choices;
    if (old[0] == '%')
      llvm::copy_if(llvm::ArrayRef(tokens).take_front(at).take_back(kReach),
                    std::back_inserter(choices),
                    [](StringRef token) { return token[0] == '%'; });
    for (const auto &family : kFamilies)
      if (llvm::is_contained(family, old) ||
          (llvm::isDigit(old.back()) && llvm::is_contained(family, "0") &&
           !llvm::isAlpha(old[0]) && old[0] != '%'))
        llvm::append_range(choices, family);
    if (choices.empty())
      continue;
    StringRef word = tokens[at] = choices[random() % choices.size()];
    unsigned reach = old[0] == '%' ? 0 : random() % 3;
    for (size_t next = reach == 2 ? 0 : at;
         reach > 0 && next < tokens.size() &&
         (reach == 2 || tokens[next] != "\n");
         ++next)
      tokens[next] = tokens[next] == old ? word : tokens[next];
    break;
  }
  return llvm::join(tokens, "");
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls this name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  StringRef text(reinterpret_cast<char *>(data), size);
  unsigned kind = random() % 8;
  if (kind == 0 || text.empty())
    return LLVMFuzzerMutate(data, size, most);
  std::string changed =
      kind == 1 ? changeLine(text, random) : changeWord(text, random);
  size = std::min(changed.size(), most);
  std::memcpy(data, changed.data(), size);
  return size;
}
