// Loads, stores and copies of boxes, and the checks on every access.

#include "Emulator/Hopper/ThreadBlock.h"

#include <cstring>

namespace anytile::emulator::hopper {

static bool isWithin(ArrayRef<Extent> memory, uint64_t address,
                     unsigned bytes) {
  return llvm::any_of(memory, [&](const Extent &extent) {
    return address >= extent.begin && address < extent.end &&
           extent.end - address >= bytes;
  });
}

char *ThreadBlock::record(History &history, const MemoryAccess &access,
                          const Observer &observer, uint64_t address,
                          char *place, unsigned bytes, const char *stored) {
  bool storesTheSame = stored && std::memcmp(place, stored, bytes) == 0;
  std::optional<std::string> fault = history.add(
      access, observer, address % History::kBytes, bytes, storesTheSame);
  if (!fault)
    return place;
  fail(access.op, *fault);
  return nullptr;
}

char *ThreadBlock::reachShared(const MemoryAccess &access,
                               const Observer &observer, uint64_t address,
                               unsigned bytes, const char *stored) {
  uint64_t offset = address - kSharedBase;
  if (offset >= sharedMemory.size() || sharedMemory.size() - offset < bytes) {
    fail(access.op, "an access falls outside the block's " +
                        Twine(sharedMemory.size()) + " bytes of shared memory");
    return nullptr;
  }
  return record(sharedHistories[offset / History::kBytes], access, observer,
                address, &sharedMemory[offset], bytes, stored);
}

char *ThreadBlock::reachGlobal(const MemoryAccess &access,
                               const Observer &observer, uint64_t address,
                               unsigned bytes, const char *stored) {
  if (!isWithin(state.launch.memory, address, bytes)) {
    fail(access.op,
         "an access falls outside the memory that the kernel was given");
    return nullptr;
  }
  return record(state.globalHistories[address / History::kBytes], access,
                observer, address, reinterpret_cast<char *>(address), bytes,
                stored);
}

void ThreadBlock::loadOrStore(Warp &warp, const Step &step, LaneMask lanes) {
  using enum sm90::Instruction;
  auto op = cast<sm90::InstructionOp>(step.op);
  sm90::Instruction kind = op.getKind();
  bool isLoad = kind == LoadGlobal || kind == LoadShared,
       isShared = kind == LoadShared || kind == StoreShared;
  unsigned bytes = op.getImmediate(),
           words = isLoad ? step.results.size() : op.getInputs().size() - 1,
           wordBytes = bytes / words;
  for (unsigned word = 0; isLoad && word < words; ++word) {
    Lanes &result = warp.result(step, word);
    if (isShared)
      result.fill(junk);
    else
      result = warp.operand(step, 1 + word);
  }

  for (unsigned lane : lanesIn(lanes)) {
    uint64_t address = warp.operand(step, 0)[lane];
    if (address % bytes != 0)
      return fail(op,
                  "an access is not aligned to its " + Twine(bytes) + " bytes");
    std::array<char, History::kBytes> data{};
    for (unsigned word = 0; !isLoad && word < words; ++word)
      std::memcpy(&data[word * wordBytes], &warp.operand(step, 1 + word)[lane],
                  wordBytes);
    MemoryAccess access{op, isLoad ? Use::Load : Use::Store, number,
                        warp.thread(lane), warp.now};
    const char *stored = isLoad ? nullptr : data.data();
    char *place =
        isShared
            ? reachShared(access, observer(warp, lane), address, bytes, stored)
            : reachGlobal(access, observer(warp, lane), address, bytes, stored);
    if (!place)
      return;
    if (!isLoad) {
      std::memcpy(place, stored, bytes);
      continue;
    }
    for (unsigned word = 0; word < words; ++word) {
      uint64_t bits = 0;
      std::memcpy(&bits, place + word * wordBytes, wordBytes);
      warp.result(step, word)[lane] = bits;
    }
  }
}

void ThreadBlock::startChunk(Warp &warp, const Step &step, unsigned lane) {
  uint64_t destination = warp.operand(step, 0)[lane],
           source = warp.operand(step, 1)[lane],
           bytes = warp.operand(step, 2)[lane];
  if (destination % History::kBytes != 0 || bytes > History::kBytes ||
      (bytes > 0 && source % History::kBytes != 0))
    return fail(step.op, "a chunk is not 16 aligned bytes");
  MemoryAccess write{step.op, Use::Store, number, warp.thread(lane), warp.now},
      read = write;
  read.use = Use::Load;
  Copy::Chunk chunk{
      reachShared(write, observer(warp, lane), destination, History::kBytes)};
  chunk.bytes = bytes;
  if (bytes > 0)
    chunk.from = reachGlobal(read, observer(warp, lane), source, bytes);
  if (!error.empty())
    return;
  std::fill_n(chunk.to, History::kBytes, static_cast<char>(junk));
  startedChunks[warp.thread(lane)].push_back(chunk);
}

static void landChunk(const Copy::Chunk &chunk) {
  std::fill_n(chunk.to, History::kBytes, 0);
  std::copy_n(chunk.from, chunk.bytes, chunk.to);
}

void ThreadBlock::landChunks(Warp &warp, unsigned lane) {
  llvm::for_each(std::exchange(startedChunks[warp.thread(lane)], {}),
                 landChunk);
}

const TensorMap *ThreadBlock::findMap(Operation *op, uint64_t address) {
  auto found = state.maps.find(address);
  if (found != state.maps.end())
    return &found->second;
  fail(op, "this address is not that of a tensor map");
  return nullptr;
}

/// Where a row of the box starts, or nothing if it lies outside the tensor.
/// The address is that of the tensor's column 0.
static std::optional<uint64_t>
addressOfRow(const TensorMap &map, ArrayRef<int64_t> origin, uint64_t row) {
  uint64_t address = map.base;
  for (unsigned axis = 1; axis < map.rank; ++axis) {
    int64_t coordinate = origin[axis] + row % map.box[axis];
    row /= map.box[axis];
    if (coordinate < 0 || std::cmp_greater_equal(coordinate, map.extents[axis]))
      return std::nullopt;
    address += coordinate * map.strides[axis - 1];
  }
  return address;
}

void ThreadBlock::startCopy(Warp &warp, const Step &step, unsigned lane) {
  constexpr unsigned kFirstCoordinate = 3, kChunk = History::kBytes;
  auto op = cast<sm90::InstructionOp>(step.op);
  uint64_t destination = warp.operand(step, 0)[lane];
  Mbarrier *barrier = findMbarrier(warp, step, 1, lane);
  const TensorMap *map = findMap(op, warp.operand(step, 2)[lane]);
  if (!barrier || !map)
    return;
  SmallVector<int64_t> origin;
  for (size_t index = kFirstCoordinate; index < op.getInputs().size(); ++index)
    origin.push_back(static_cast<int32_t>(warp.operand(step, index)[lane]));
  int64_t firstByte = origin[0] * map->elementBytes,
          tensorBytes = map->extents[0] * map->elementBytes;
  if (origin.size() != map->rank)
    return fail(op, "this copy has " + Twine(origin.size()) +
                        " coordinates, and its map " + Twine(map->rank));
  if (destination % 128 != 0)
    return fail(op, "a copy's destination is not aligned to 128 bytes");
  if (firstByte % kChunk != 0)
    return fail(op, "the rows of a box are not aligned to 16 bytes");
  // A GPU may touch the base for the part of a box that lies past a bound.
  bool isPastBound = false;
  for (auto [axis, start] : llvm::enumerate(origin))
    isPastBound |= start < 0 ||
                   std::cmp_greater(start + map->box[axis], map->extents[axis]);
  if (isPastBound && !isWithin(state.launch.memory, map->base, 1))
    return fail(op, "the base of a tensor map is outside the memory that the "
                    "kernel was given");
  if (!barrier->isFenced)
    return fail(op, "a fence is missing between the initialisation of an "
                    "mbarrier and this copy");

  MemoryAccess write{op, Use::CopyWrite, number, barrier->actor,
                     barrier->phase + 1},
      read = write;
  read.use = Use::CopyRead;
  // A box that is narrower than its swizzle keeps the swizzle's pitch.
  uint64_t pitch = std::max(map->swizzleBytes, map->rowBytes());
  Copy copy{barrier};
  for (uint64_t row = 0, rows = map->rows(); row < rows; ++row) {
    std::optional<uint64_t> source = addressOfRow(*map, origin, row);
    for (unsigned byte = 0; byte < map->rowBytes(); byte += kChunk) {
      uint64_t target =
          swizzle(destination + row * pitch + byte, map->swizzleBytes);
      Copy::Chunk chunk{
          reachShared(write, observer(warp, lane), target, kChunk)};
      int64_t column = firstByte + byte;
      if (source && column >= 0 && column < tensorBytes) {
        chunk.bytes = std::min<int64_t>(kChunk, tensorBytes - column);
        chunk.from = reachGlobal(read, observer(warp, lane), *source + column,
                                 chunk.bytes);
      }
      if (!error.empty())
        return;
      copy.chunks.push_back(chunk);
    }
  }
  barrier->lastCopy = write;
  barrier->current.startedBytes += kChunk * copy.chunks.size();
  // Whoever sees the copy land also follows all that came before it.
  barrier->gathered.join(warp.knowledge);
  copies.push_back(std::move(copy));
  updatePhase(*barrier);
}

void ThreadBlock::land(const Copy &copy) {
  llvm::for_each(copy.chunks, landChunk);
  copy.barrier->current.landedBytes += History::kBytes * copy.chunks.size();
  updatePhase(*copy.barrier);
}

} // namespace anytile::emulator::hopper
