// Edits to the binary, for what LLVM IR cannot ask of the back end.

#include "Target/Xe/Mending.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

#include <cstring>

namespace anytile::xe {

namespace {

/// SPIR-V's numbers for its instructions.
enum Opcode : uint16_t {
  TypeBool = 20,
  TypeInt = 21,
  TypeFloat = 22,
  ConstantFalse = 42,
  Constant = 43,
  ConstantNull = 46,
  AtomicExchange = 229,
  AtomicCompareExchange = 230,
  AtomicIAdd = 234,
  AtomicXor = 242,
  AtomicFAdd = 6035
};

struct Instruction {
  uint16_t opcode;
  /// Those of one with a value start with its type, and then its id.
  llvm::SmallVector<uint32_t, 6> operands;
};

struct Module {
  struct {
    uint32_t magic, version, generator, nextId, schema;
  } header;
  std::vector<Instruction> instructions;
};

} // namespace

static Module decode(llvm::StringRef binary) {
  Module module{};
  std::memcpy(&module.header, binary.data(), sizeof(module.header));
  binary = binary.drop_front(sizeof(module.header));
  std::vector<uint32_t> words(binary.size() / sizeof(uint32_t));
  std::memcpy(words.data(), binary.data(), binary.size());
  for (llvm::ArrayRef<uint32_t> rest(words); !rest.empty();) {
    uint32_t length = rest[0] >> 16;
    module.instructions.push_back(
        {static_cast<uint16_t>(rest[0]),
         llvm::to_vector<6>(rest.slice(1, length - 1))});
    rest = rest.drop_front(length);
  }
  return module;
}

static std::string encode(const Module &module) {
  std::vector<uint32_t> words;
  for (const auto &[opcode, operands] : module.instructions) {
    words.push_back((operands.size() + 1) << 16 | opcode);
    llvm::append_range(words, operands);
  }
  std::string binary(reinterpret_cast<const char *>(&module.header),
                     sizeof(module.header));
  return binary.append(reinterpret_cast<const char *>(words.data()),
                       words.size() * sizeof(uint32_t));
}

/// LLVM writes a scalar zero as `OpConstantNull`, on which Intel's reader
/// crashes.
static void spellOutZeros(Module &module) {
  llvm::DenseMap<uint32_t, uint32_t> wordsOfType;
  for (auto &[opcode, operands] : module.instructions) {
    if (opcode == TypeBool)
      wordsOfType[operands[0]] = 0;
    if (opcode == TypeInt || opcode == TypeFloat)
      wordsOfType[operands[0]] = (operands[1] + 31) / 32;
    if (opcode == ConstantNull && wordsOfType.contains(operands[0])) {
      uint32_t words = wordsOfType[operands[0]];
      opcode = words == 0 ? ConstantFalse : Constant;
      operands.append(words, 0);
    }
  }
}

/// The operands of an atomic that are the ids of its memory semantics.
static llvm::MutableArrayRef<uint32_t> semanticsOf(Instruction &instruction) {
  constexpr size_t kFirst = 4;
  auto &[opcode, operands] = instruction;
  if (opcode == AtomicCompareExchange)
    return {&operands[kFirst], 2};
  if (opcode == AtomicExchange || opcode == AtomicFAdd ||
      (opcode >= AtomicIAdd && opcode <= AtomicXor))
    return operands[kFirst];
  return {};
}

/// An atomic orders accesses only to the storage classes that it names, and
/// LLVM names none. Ours are to order global memory, unless they are relaxed.
static void orderGlobalMemory(Module &module) {
  constexpr uint32_t kCrossWorkgroupMemory = 0x200;
  // Other ops may use the same constant, so each gets a new one beside it.
  llvm::DenseMap<uint32_t, uint32_t> replacements;
  for (Instruction &instruction : module.instructions)
    for (uint32_t &id : semanticsOf(instruction)) {
      uint32_t &replacement = replacements[id];
      if (replacement == 0)
        replacement = module.header.nextId++;
      id = replacement;
    }
  std::vector<Instruction> all;
  for (const Instruction &instruction : module.instructions) {
    all.push_back(instruction);
    const auto &[opcode, operands] = instruction;
    if (opcode != Constant || !replacements.contains(operands[1]))
      continue;
    uint32_t order = operands[2];
    all.push_back({Constant,
                   {operands[0], replacements[operands[1]],
                    order == 0 ? 0 : order | kCrossWorkgroupMemory}});
  }
  module.instructions = std::move(all);
}

std::string mendSpirv(llvm::StringRef binary) {
  Module module = decode(binary);
  spellOutZeros(module);
  orderGlobalMemory(module);
  return encode(module);
}

} // namespace anytile::xe
