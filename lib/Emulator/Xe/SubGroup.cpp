// What the lanes of a sub-group do together, as `SPV_INTEL_2d_block_io`,
// `cl_intel_subgroup_2d_block_io` and
// `cl_intel_subgroup_matrix_multiply_accumulate` describe it.

#include "Emulator/Xe/WorkGroup.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <cstring>

namespace anytile::emulator {

constexpr unsigned kLanes = 16;

SmallVector<unsigned> WorkGroup::subGroups(Operation *op, Items items) {
  SmallVector<unsigned> firsts;
  for (; !items.empty(); items = items.drop_front(program.lanes)) {
    if (items.size() < program.lanes || items[0] % program.lanes != 0 ||
        items[program.lanes - 1] != items[0] + program.lanes - 1) {
      fail(op,
           "only some lanes of a sub-group reach an op that needs them all");
      return {};
    }
    firsts.push_back(items[0]);
  }
  return firsts;
}

void WorkGroup::runShuffle(LLVM::CallOp op, Items items) {
  count("shuffles", subGroups(op, items).size());
  uint64_t *values = of(op.getOperand(0)), *lanes = of(op.getOperand(1)),
           *result = of(op.getResult());
  for (unsigned item : items) {
    if (lanes[item] >= program.lanes)
      return fail(op, "a shuffle names a lane that does not exist");
    result[item] = values[item - item % program.lanes + lanes[item]];
  }
}

struct WorkGroup::Block {
  /// "read", "read_transform", "read_transpose" or "write".
  StringRef verb;
  unsigned bits, width, height, count;

  /// Whether the OpenCL extension has a function of this name.
  bool exists(bool wideTranspose) const {
    static const llvm::Regex names(
        "^(read_8b_(1|2|4|8|16|32)r32x[12]c|read_8b_(8|16|32)r16x4c|read_16b_("
        "1|2|4|8|16|32)r16x[12]c|"
        "read_32b_(1|2|4|8|16|32)r(8x[12]|16x1)c|read_transform_8b_32r16x[124]"
        "c|read_transform_16b_(16|32)r16x[12]c|"
        "read_transpose_32b_(16|32)r8x1c|write_8b_[1248]r(16|32)x1c|write_(16|"
        "32)b_[1248]r16x1c)$");
    return names.match(llvm::formatv("{0}_{1}b_{2}r{3}x{4}c", verb, bits,
                                     height, width, count)
                           .str()) &&
           (verb != "read_transpose" || height == kLanes || wideTranspose);
  }

  /// The lane that has an element of one block, and its place in that lane's
  /// data.
  std::pair<unsigned, unsigned> home(unsigned row, unsigned column) const {
    if (verb == "read_transpose")
      return {row % kLanes, column * (height / kLanes) + row / kLanes};
    // Packing rows into words leaves each lane its column in the same order.
    if (width < kLanes)
      return {(row * width + column) % kLanes, row * width / kLanes};
    unsigned each = width / kLanes;
    return {column / each, row * each + column % each};
  }
};

/// The rule that a surface breaks, or null.
static const char *checkSurface(uint64_t base, int64_t width, int64_t height,
                                int64_t pitch, int64_t xBytes) {
  constexpr int64_t kLimit = 1 << 24;
  if (base % 64 != 0)
    return "its base is not aligned to 64 bytes";
  if (width < 64 || width > kLimit || width % 4 != 0)
    return "its width is not a multiple of 4 from 64 to 2^24 bytes";
  if (height < 1 || height > kLimit)
    return "its height is not from 1 to 2^24";
  if (pitch < width || pitch % 16 != 0)
    return "its pitch is less than its width, or not a multiple of 16 bytes";
  return xBytes % 4 != 0 ? "its x is not on a 4-byte boundary" : nullptr;
}

void WorkGroup::runBlock(Operation *op, const Block &block, Value data,
                         Items items) {
  bool isStore = block.verb == "write";
  unsigned bytes = block.bits / 8,
           perBlock = block.width * block.height / kLanes,
           wordBits = bitsOf(data.getType());
  if (program.lanes != kLanes || !block.exists(program.wideTranspose) ||
      wordBits < block.bits ||
      elementsOf(data.getType()) * wordBits !=
          perBlock * block.count * block.bits)
    return fail(op, "the hardware has no block message of this shape");
  for (unsigned first : subGroups(op, items)) {
    std::array<int64_t, 6> given;
    for (auto [number, operand] : llvm::zip(given, op->getOperands())) {
      ArrayRef<uint64_t> lanes(of(operand) + first, kLanes);
      if (!llvm::all_equal(lanes))
        return fail(op, "the operands of a block message differ between lanes");
      number = reference::toSigned(lanes[0], operand.getType());
    }
    auto [base, width, height, pitch, left, top] = given;
    if (const char *rule =
            checkSurface(base, width, height, pitch, left * bytes))
      return fail(op, Twine("a block message breaks a rule of its surface: ") +
                          rule);
    auto words = llvm::map_to_vector(
        llvm::seq(elementsOf(data.getType())),
        [&](size_t word) { return of(data, word) + first; });
    if (!isStore)
      for (uint64_t *word : words)
        std::fill_n(word, kLanes, 0);
    uint64_t moved = 0;
    for (unsigned row : llvm::seq(block.height))
      for (unsigned column : llvm::seq(block.width * block.count)) {
        int64_t y = top + row, x = (left + column) * bytes;
        if (y < 0 || y >= height || x < 0 || x >= width)
          continue;
        auto [lane, place] = block.home(row, column % block.width);
        unsigned bit = (column / block.width * perBlock + place) * block.bits;
        char *held = reinterpret_cast<char *>(&words[bit / wordBits][lane]) +
                     bit % wordBits / 8;
        char *memory = reach(op, op->getOperand(0), base + y * pitch + x, bytes,
                             first + lane, isStore ? Use::Write : Use::Read);
        if (!memory)
          return;
        std::memcpy(isStore ? memory : held, isStore ? held : memory, bytes);
        moved += bytes;
      }
    count(isStore ? "block_stores" : "block_loads");
    count(isStore ? "bytes_written" : "bytes_read", moved);
  }
}

void WorkGroup::runBlockLoad(xevm::BlockLoad2dOp op, Items items) {
  std::string verb = std::string("read") +
                     (op.getPackRegister() ? "_transform" : "") +
                     (op.getTranspose() ? "_transpose" : "");
  runBlock(op,
           {verb, op.getElemSizeInBits(), op.getTileWidth(), op.getTileHeight(),
            op.getVBlocks()},
           op, items);
}

void WorkGroup::runBlockStore(xevm::BlockStore2dOp op, Items items) {
  runBlock(op,
           {"write", op.getElemSizeInBits(), op.getTileWidth(),
            op.getTileHeight(), 1},
           op.getStoredVal(), items);
}

void WorkGroup::runDpas(xevm::MMAOp op, Items items) {
  Builder b(op);
  xevm::ElemType kind = op.getTypes().getA();
  bool isInteger = kind == xevm::ElemType::S8,
       isTf32 = kind == xevm::ElemType::TF32;
  Type elementType =
      kind == xevm::ElemType::F16 ? Type(b.getF16Type()) : b.getBF16Type();
  if (isInteger || isTf32)
    elementType = isInteger ? Type(b.getI8Type()) : b.getF32Type();
  unsigned bits = bitsOf(elementType), rows = op.getShape().getM(),
           depth = op.getShape().getK();
  auto bitsInLane = [](Value value) {
    return elementsOf(value.getType()) * bitsOf(value.getType());
  };
  if (program.lanes != kLanes || op.getShape().getN() != kLanes ||
      !llvm::is_contained({2U, 4U, 8U}, rows) || depth * bits != 256 ||
      op.getTypes().getB() != kind || !op.getC() ||
      bitsInLane(op.getA()) * kLanes != rows * 256 ||
      bitsInLane(op.getB()) != 256 || bitsInLane(op.getC()) != rows * 32)
    return fail(op, "the hardware has no DPAS of this shape");
  // Element `place` of one item's operand. Only 10 bits of a tf32's fraction
  // are used.
  auto element = [&](Value operand, unsigned item, unsigned place) {
    unsigned word = bitsOf(operand.getType());
    uint64_t raw = reference::truncate(of(operand, place * bits / word)[item] >>
                                           place * bits % word,
                                       elementType);
    return isInteger
               ? static_cast<double>(reference::toSigned(raw, elementType))
               : reference::toReal(isTf32 ? raw & ~0x1FFFULL : raw,
                                   elementType);
  };
  Type total = elementOf(op.getType());
  for (unsigned first : subGroups(op, items)) {
    // The rows of A are dealt out along the lanes, and each lane has a column
    // of B.
    unsigned each = std::max(depth / kLanes, 1U);
    SmallVector<double, 256> left, right;
    for (unsigned at : llvm::seq(rows * depth))
      left.push_back(element(op.getA(), first + at / each % kLanes,
                             at / (each * kLanes) * each + at % each));
    for (unsigned at : llvm::seq(kLanes * depth))
      right.push_back(element(op.getB(), first + at / depth, at % depth));
    for (unsigned row : llvm::seq(rows)) {
      uint64_t *before = of(op.getC(), row) + first,
               *after = of(op.getD(), row) + first;
      for (unsigned column : llvm::seq(kLanes)) {
        double sum = isInteger ? 0 : reference::toReal(before[column], total);
        for (unsigned k : llvm::seq(depth))
          sum += left[row * depth + k] * right[column * depth + k];
        after[column] =
            isInteger ? reference::truncate(
                            before[column] + static_cast<int64_t>(sum), total)
                      : reference::fromReal(sum, total);
      }
    }
    count("dpas");
  }
}

} // namespace anytile::emulator
