// Matrix products. Each warp of a warpgroup computes its own 16 of the 64 rows.
//
// A product may run at any time from its start to the wait that covers it. All
// that time its operands count as being read, and its results may not be used.
// So no run without an error depends on the moment, and it is computed at once.

#include "Emulator/Hopper/ThreadBlock.h"

#include <cstring>

namespace anytile::emulator::hopper {
namespace {

constexpr unsigned kRows = 64, kWarpRows = 16, kMaxColumns = 256;
/// One step takes 32 bytes along K.
constexpr unsigned kDepthBytes = 32;
/// Operands lie in shared memory in chunks of 16 bytes, which hold 8 halves.
constexpr unsigned kChunkBytes = 16, kChunkElements = 8;

struct Descriptor {
  /// The bits of the address, the two offsets and the swizzle.
  static constexpr uint64_t kFields = 0xC000'3FFF'3FFF'3FFF;

  uint64_t start, leadingOffset, strideOffset;
  uint32_t swizzleBytes;

  explicit Descriptor(uint64_t bits)
      : start(field(bits, 0)), leadingOffset(field(bits, 16)),
        strideOffset(field(bits, 32)),
        swizzleBytes(std::array{0, 128, 64, 32}[bits >> 62]) {}

  static uint64_t field(uint64_t bits, unsigned first) {
    return ((bits >> first) & 0x3FFF) * kChunkBytes;
  }

  // These two are the manual's canonical layouts. `index` is a row of A or a
  // column of B.

  /// The chunk that starts at this byte along K.
  uint64_t kMajorChunk(unsigned index, unsigned byte) const {
    uint64_t pitch = swizzleBytes != 0 ? swizzleBytes : kChunkBytes,
             alongK = swizzleBytes != 0 ? kChunkBytes : leadingOffset;
    return swizzle(start + index / 8 * strideOffset + index % 8 * pitch +
                       byte / kChunkBytes * alongK,
                   swizzleBytes);
  }

  /// The chunk that holds the halves `index` to `index + 7`.
  uint64_t mnMajorChunk(unsigned index, unsigned k) const {
    if (swizzleBytes == 0)
      return start + index / kChunkElements * strideOffset +
             k / 8 * leadingOffset + k % 8 * kChunkBytes;
    unsigned byte = 2 * index;
    return swizzle(start + byte / swizzleBytes * leadingOffset +
                       byte % swizzleBytes + k / 8 * strideOffset +
                       k % 8 * swizzleBytes,
                   swizzleBytes);
  }
};

/// Where a lane's accumulator lies among the rows of its warp.
std::pair<unsigned, unsigned> placeOfSum(unsigned lane, unsigned index) {
  return {lane / 4 + index / 2 % 2 * 8,
          index / 4 * 8 + lane % 4 * 2 + index % 2};
}

ArrayRef<float> valuesOf(sm90::WgmmaOp op) {
  if (op.getByteType())
    return valuesOfBytes(*op.getByteType());
  return op.getBf16() ? valuesOfBf16() : valuesOfF16();
}

unsigned elementBytesOf(sm90::WgmmaOp op) { return op.getByteType() ? 1 : 2; }

} // namespace

/// One step of an operand, by K and then by row of A or column of B.
struct ThreadBlock::Matrix {
  std::array<std::array<float, kMaxColumns>, kDepthBytes> at;
};

void ThreadBlock::readMatrix(Warp &warp, sm90::WgmmaOp op, uint64_t descriptor,
                             bool isTransposed, unsigned extent,
                             Matrix &matrix) {
  if ((descriptor & ~Descriptor::kFields) != 0)
    return fail(op, "a descriptor has a base offset, or a reserved bit set");
  Descriptor layout(descriptor);
  ArrayRef<float> values = valuesOf(op);
  MemoryAccess access{op, Use::ProductRead, number, productActor(warp),
                      static_cast<uint32_t>(warp.products.size())};
  // No one thread starts a product, so it follows only what the warp knows.
  Observer wholeWarp{number, access.actor, warp.knowledge};
  unsigned bytes = elementBytesOf(op), inChunk = kChunkBytes / bytes;
  for (unsigned index = 0; index < extent; index += isTransposed ? inChunk : 1)
    for (unsigned k = 0; k < kDepthBytes / bytes;
         k += isTransposed ? 1 : inChunk) {
      const char *place =
          reachShared(access, wholeWarp,
                      isTransposed ? layout.mnMajorChunk(index, k)
                                   : layout.kMajorChunk(index, k * bytes),
                      kChunkBytes);
      if (!place)
        return;
      std::array<uint16_t, kChunkElements> halves;
      std::memcpy(halves.data(), place, kChunkBytes);
      for (unsigned element = 0; element < inChunk; ++element)
        (isTransposed ? matrix.at[k][index + element]
                      : matrix.at[k + element][index]) =
            values[bytes == 1 ? static_cast<uint8_t>(place[element])
                              : halves[element]];
    }
}

void ThreadBlock::runWgmma(Warp &warp, const Step &step) {
  auto op = cast<sm90::WgmmaOp>(step.op);
  size_t firstA = op.getSums().size(), firstB = firstA + op.getA().size(),
         steps = op.getB().size() / 2;
  unsigned columns = 2 * step.results.size(),
           firstRow = warp.number % kWarpsInGroup * kWarpRows;
  if (warp.active != kAllLanes)
    return fail(op, "only some lanes of a warp run this wgmma");
  if (op.getAInRegisters() && op.getTransposedA())
    return fail(op, "an operand in registers cannot be transposed");
  checkNotInFlight(warp, step, firstA);
  warp.products.push_back(op);

  // The bits of each, which are an f32 or an i32.
  std::array<std::array<uint32_t, kMaxColumns>, kWarpRows> sums{};
  for (unsigned index = 0; index < firstA; ++index)
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      auto [row, column] = placeOfSum(lane, index);
      sums[row][column] = warp.operand(step, index)[lane];
    }

  llvm::hash_code digest = 0;
  auto descriptor = [&](size_t operand) {
    uint64_t bits =
        uniform(warp, step, operand) | uniform(warp, step, operand + 1) << 32;
    digest = llvm::hash_combine(digest, bits);
    return bits;
  };
  ArrayRef<float> values = valuesOf(op);
  unsigned depth = kDepthBytes / elementBytesOf(op);
  bool isInteger = op.getType(0).isInteger();
  Matrix a, b;
  for (size_t done = 0; done < steps; ++done) {
    if (op.getAInRegisters()) {
      // The halves of its four registers lie as eight accumulators do.
      for (unsigned half = 0; half < 8; ++half)
        for (unsigned lane = 0; lane < kLanes; ++lane) {
          auto [row, k] = placeOfSum(lane, half);
          uint64_t word =
              warp.operand(step, firstA + 4 * done + half / 2)[lane];
          a.at[k][firstRow + row] = values[(word >> (half % 2 * 16)) & 0xFFFF];
        }
    } else {
      // The manual does not promise that a warp reads only its own rows.
      readMatrix(warp, op, descriptor(firstA + 2 * done), op.getTransposedA(),
                 kRows, a);
    }
    readMatrix(warp, op, descriptor(firstB + 2 * done), op.getTransposedB(),
               columns, b);
    if (!error.empty())
      return;
    for (unsigned row = 0; row < kWarpRows; ++row)
      for (unsigned column = 0; column < columns; ++column) {
        // One step's sum of products of i8 is exact in a float.
        uint32_t &bits = sums[row][column];
        float sum = isInteger ? 0 : asFloat(bits);
        for (unsigned k = 0; k < depth; ++k)
          sum += a.at[k][firstRow + row] * b.at[k][column];
        bits = isInteger ? bits + static_cast<int32_t>(sum) : asBits(sum);
      }
  }
  joinWarpgroup(warp, op, digest);

  for (auto [index, slot] : llvm::enumerate(step.results)) {
    Register &result = warp.slots[slot];
    result.product = warp.products.size();
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      auto [row, column] = placeOfSum(lane, index);
      result.lanes[lane] = sums[row][column];
    }
  }
}

void ThreadBlock::waitForProducts(Warp &warp, const Step &step,
                                  unsigned pending) {
  joinWarpgroup(warp, step.op);
  Clock &finished = warp.knowledge.finished;
  for (; warp.committed.size() > pending; warp.committed.pop_front())
    finished.advance(productActor(warp), warp.committed.front());
  for (auto [from, to] : llvm::zip(step.operands, step.results)) {
    Register &result = warp.slots[to];
    result = warp.slots[from];
    if (result.product <= finished[productActor(warp)])
      result.product = 0;
  }
}

void ThreadBlock::checkNotInFlight(Warp &warp, const Step &step, size_t first) {
  for (uint32_t slot : ArrayRef(step.operands).drop_front(first))
    if (uint32_t product = warp.slots[slot].product)
      return fail(step.op,
                  "an accumulator is used in flight: no wait has given back "
                  "the result of the wgmma at " +
                      describeLocation(warp.products[product - 1]->getLoc()));
}

} // namespace anytile::emulator::hopper
