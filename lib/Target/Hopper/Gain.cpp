#include "Target/Hopper/Gain.h"

#include "Launch/HostProgram.h"
#include "Target/Hopper/Hopper.h"
#include "Target/Hopper/Queries.h"

namespace anytile::hopper {

/// Of 64x128 or 128x128, with a depth of 128 bytes.
static bool hasCommonTile(const Workload &work) {
  constexpr int64_t kColumns = 128, kDepthBytes = 128;
  return work.hasSmallTile() && 2 * work.widestProduct == kColumns &&
         work.streamedBytes == (work.rows + kColumns) * kDepthBytes;
}

static const char *doubtOfBytes(const Workload &work) {
  bool isKnown = work.hasLongLoop && !work.hadFewRows && hasCommonTile(work) &&
                 (work.onlyAccumulates || work.rows == kMmaRows);
  return isKnown ? nullptr
                 : "with operands of 8 bits, such a loop is not known to gain";
}

const char *doubtOfGain(const Workload &work) {
  constexpr int64_t kFewKeys = 32, kNarrowHead = 64, kWideHead = 128;
  if (work.multipliesBytes)
    return doubtOfBytes(work);
  if (work.hasLongLoop && work.hadOddDescriptors)
    return nullptr;
  if (!work.hasLongLoop || work.hasOtherProducts)
    return "only loops like those of a matmul or of attention are known to "
           "gain";
  int64_t columns = 2 * work.widestProduct, keys = 4 * work.rotationRegisters;
  if (work.hadFewRows)
    return work.canRotate ? nullptr
                          : "of loops with few rows, only those of attention "
                            "are known to gain";
  if (work.hasSmallTile() && !hasCommonTile(work))
    return "a matmul's tile of this size is not known to gain";
  if (work.hasGradientLoop)
    return columns > kNarrowHead
               ? nullptr
               : "only the gradients of heads over 64 are known to gain";
  if (work.canRotate && keys <= kFewKeys && columns <= kWideHead)
    return "only attention with more than 32 keys in a tile is known to gain";
  return nullptr;
}

/// Gathered rows are mostly those of experts. Their weights make the loop wait
/// for memory, so all that can be gained is the start of each program.
static int64_t leastProgramsOfSmallTile(const Workload &work,
                                        const Device &device) {
  constexpr int64_t kLeastWaves = 4, kLeastWavesOfGathers = 8,
                    kLeastProgramsOfBytes = 128;
  if (work.gathers)
    return kLeastWavesOfGathers * device.processors;
  return work.multipliesBytes ? kLeastProgramsOfBytes
                              : kLeastWaves * device.processors;
}

llvm::json::Object conditionsOfGain(tt::FuncOp kernel, const Device &device) {
  Workload work = Workload::of(kernel);
  Polynomials polynomials;
  cuda::HostProgram host(polynomials);
  if (work.hasSmallTile() && !work.hadOddDescriptors) {
    int64_t least = leastProgramsOfSmallTile(work, device);
    host.requireAtLeast(host.countPrograms(), least,
                        "with so few programs, its tile is not known to gain");
  }
  kernel.walk([&](tt::LoadOp load) {
    auto numbers = load->getAttrOfType<DenseI32ArrayAttr>(kSeldomRuns);
    if (!numbers || !work.onlyScalesBlocks)
      return;
    for (int32_t number : numbers.asArrayRef()) {
      cuda::HostProgram::Step rest =
          host.add("rem", host.add("argument", number),
                   host.constant(countElements(shapeOf(load.getType()))));
      host.require(host.add("equal", rest, host.constant(0)),
                   "the columns of a tile may not share one scale");
    }
  });
  return host.toJson();
}

} // namespace anytile::hopper
