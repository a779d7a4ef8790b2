// What is learnt of the text without MLIR's parser. That parser, and most
// passes, recurse on nesting, so the limits are checked here.

#include "Import/Import.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace anytile {

size_t endOfToken(StringRef text, size_t at) {
  StringRef rest = text.substr(at);
  if (rest.starts_with("//"))
    return std::min(text.find_first_of("\r\n", at), text.size());
  if (rest.starts_with("->"))
    return at + 2;
  size_t end = 1;
  if (rest[0] == '"') {
    for (; end < rest.size() && rest[end] != '"' && rest[end] != '\n'; ++end)
      end += rest[end] == '\\';
    return at + std::min(end + 1, rest.size());
  }
  bool isSuffixed = StringRef("#!%^@").contains(rest[0]);
  if (isSuffixed || llvm::isAlpha(rest[0]))
    while (end < rest.size() &&
           (llvm::isAlnum(rest[end]) || StringRef("_$.").contains(rest[end]) ||
            (isSuffixed && rest[end] == '-' &&
             !rest.substr(end).starts_with("->"))))
      ++end;
  return at + end;
}

namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr int kMaxNesting = 200, kMaxResults = 10'000;
/// With the aliases that it uses written out.
constexpr size_t kMaxAliasTokens = size_t{1} << 20;

class Scanner {
public:
  Scanner(MLIRContext &context, StringRef text, StringRef name)
      : context(context), text(text), name(name) {}

  InFlightDiagnostic errorAt(size_t at) {
    StringRef read = text.take_front(at);
    return emitError(FileLineColLoc::get(&context, name, read.count('\n') + 1,
                                         at - read.rfind('\n')));
  }

  LogicalResult checkNesting() {
    for (size_t at = 0; at < text.size();) {
      size_t next = endOfToken(text, at);
      StringRef token = text.slice(at, next);
      if (failed(checkToken(token, at)))
        return failure();
      if (token.size() == 1 && StringRef(")]}>").contains(token))
        depth = std::max(depth - 1, 0);
      depth += token.size() == 1 && StringRef("([{<").contains(token);
      Alias used = aliases.lookup(token);
      if (depth == 0 && token.size() > 1 &&
          StringRef("#!").contains(token[0]) &&
          text.substr(next).ltrim().starts_with("=")) {
        defining = &aliases[token];
      } else if (depth == 0 &&
                 (token == "module" || token == "tt.func" ||
                  token == "\"builtin.module\"" || token == "\"tt.func\"")) {
        defining = nullptr;
      } else if (defining) {
        defining->depth = std::max(defining->depth, depth + used.depth);
        defining->tokens += used.tokens;
        defining->tokens += used.tokens == 0 && !token.starts_with("//");
        if (defining->tokens > kMaxAliasTokens)
          return errorAt(at) << "this alias is too large once the aliases in "
                                "it are written out";
      }
      if (depth + used.depth > kMaxNesting)
        return errorAt(at) << "brackets are nested more than " << kMaxNesting
                           << " deep";
      at = next;
    }
    return success();
  }

private:
  struct Alias {
    int depth = 0;
    size_t tokens = 0;
  };

  /// MLIR's parser is not safe on these, and no kernel has them.
  LogicalResult checkToken(StringRef token, size_t at) {
    if (token.trim().empty() || token.starts_with("//"))
      return success();
    if (token == "affine_map" || token == "affine_set")
      return errorAt(at) << token << " is not supported";
    if (before[0] == "array" && before[1] == "<" &&
        !llvm::is_contained({"i1", "i8", "i16", "i32", "i64", "f32", "f64"},
                            token))
      return errorAt(at) << "an array cannot hold " << token;
    if (APInt number; before[1].starts_with("%") && token.starts_with("#") &&
                      !token.drop_front().getAsInteger(10, number) &&
                      number.ugt(kMaxResults))
      return errorAt(at) << "an op cannot have so many results";
    before = {before[1], token};
    return success();
  }

  MLIRContext &context;
  StringRef text, name;
  std::array<StringRef, 2> before;
  int depth = 0;
  llvm::StringMap<Alias> aliases;
  Alias *defining = nullptr;
};

} // namespace

/// The names of the public functions that some text defines.
static llvm::StringSet<> kernelsIn(StringRef text) {
  llvm::StringSet<> names;
  for (StringRef rest : llvm::drop_begin(llvm::split(text, "tt.func public @")))
    names.insert(rest.split('(').first);
  return names;
}

/// `MLIR_ENABLE_DUMP` prints a kernel again before each pass, under a banner.
static FailureOr<StringRef> firstDump(Scanner &scanner, StringRef text) {
  constexpr StringLiteral kBanner = "\n// -----// ";
  size_t function = text.find("tt.func");
  size_t second =
      function == StringRef::npos ? function : text.find(kBanner, function);
  StringRef first = text.take_front(second);
  llvm::StringSet<> kept = kernelsIn(first);
  for (const auto &later : kernelsIn(text.substr(second)))
    if (!kept.contains(later.getKey()))
      return scanner.errorAt(
                 text.find("tt.func public @" + later.getKey().str(), second))
             << "this file has dumps of several kernels: keep those of one";
  return first;
}

FailureOr<StringRef> admitText(MLIRContext &context, StringRef text,
                               StringRef name) {
  text.consume_front("\xEF\xBB\xBF");
  Scanner whole(context, text, name);
  if (text.starts_with("ML\xEFR"))
    return whole.errorAt(0)
           << "this is MLIR's bytecode, and only text is supported";
  FailureOr<StringRef> first = firstDump(whole, text);
  if (failed(first))
    return failure();
  if (first->size() > kMaxBytes)
    return whole.errorAt(0)
           << "the IR is larger than " << (kMaxBytes >> 20) << " MiB";
  if (size_t zero = first->find('\0'); zero != StringRef::npos)
    return whole.errorAt(zero) << "this is not text: it has a zero byte";
  if (failed(Scanner(context, *first, name).checkNesting()))
    return failure();
  return first;
}

namespace {

/// The inside of a type such as `tensor<16x80xf16>`.
struct TileText {
  SmallVector<uint64_t> shape;
  /// 0 for a pointer.
  uint64_t bits = 0;
  bool isInteger = false;

  explicit TileText(StringRef text) {
    for (uint64_t extent = 0;
         !text.consumeInteger(10, extent) && text.consume_front("x");)
      shape.push_back(extent);
    isInteger = text.starts_with("i");
    if (text.drop_while(llvm::isLower).consumeInteger(10, bits))
      bits = 0;
  }

  bool hasRowsBelow(uint64_t leastBits, uint64_t widestElement) const {
    return !shape.empty() && bits != 0 &&
           shape.back() * std::min(bits, widestElement) < leastBits;
  }
};

} // namespace

TextScan scanText(StringRef text) {
  constexpr uint64_t kLeastDotBits = 256, kLeastDescriptorBits = 128;
  constexpr std::array<StringRef, 4> kEmulatedOps = {
      "tt.atomic_load", "tt.atomic_store", "tt.atomic_poll", "tt.approx_divf"};
  TextScan found;
  // The first type after one of these ops is that of its first operand.
  bool isAfterDot = false, isAfterHistogram = false;
  for (size_t at = 0, next = 0; at < text.size(); at = next) {
    next = endOfToken(text, at);
    if (next == at + 1)
      continue;
    StringRef token = text.slice(at, next), rest = text.substr(next);
    if (rest.starts_with("(")) // The generic form quotes an op's name.
      token = token.trim('"');
    bool isDescriptor = token == "!tt.tensordesc";
    if ((token == "tensor" || isDescriptor) && rest.consume_front("<")) {
      rest.consume_front("tensor<");
      TileText tile(rest);
      found.needsLegalizing |=
          !llvm::all_of(tile.shape, llvm::isPowerOf2_64) ||
          (isAfterDot && tile.hasRowsBelow(kLeastDotBits, 16)) ||
          (isAfterDot && tile.isInteger && tile.bits != 8) ||
          (isAfterHistogram && tile.bits != 32) ||
          (isDescriptor && tile.hasRowsBelow(kLeastDescriptorBits, 64));
      isAfterDot = isAfterHistogram = false;
    } else if (token == "tt.histogram") {
      isAfterHistogram = true;
    } else if (token == "tt.gather" || token == "tt.dot_scaled") {
      found.mayCrashTriton = true;
    } else if (token == "tt.dot") {
      found.hasDot = isAfterDot = true;
    } else if (token == "libname") {
      found.needsLegalizing |= rest.starts_with(R"( = "anytile")");
    } else {
      found.losesByImport |= llvm::is_contained(kEmulatedOps, token);
    }
  }
  return found;
}

} // namespace anytile
