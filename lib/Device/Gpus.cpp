// The table of GPUs. To add one, add an entry to `makeTable`.

#include "Device/Device.h"

namespace anytile {

using enum MatrixInstruction::Operand;
using Instructions = std::vector<MatrixInstruction>;

/// The rows of one `wgmma`, the columns worth one, and the shortest K that
/// Triton's NVIDIA back end takes. They were measured on an H100, and the other
/// GPUs share them.
constexpr DotGranules kGranules = {
    .rows = 64, .columns = 16, .depth = 16, .byteDepth = 32};

static BlockCopy tma(std::optional<BlockCopy::Dot> paysFrom = std::nullopt) {
  return {.alignment = 16,
          .maxBox = 256,
          .strideLimit = int64_t{1} << 40,
          .maxAxes = 5,
          .paysFrom = paysFrom};
}

static Device nvidia(const char *name, int64_t sharedBytes, int64_t processors,
                     Instructions instructions,
                     std::optional<BlockCopy> blockCopy = std::nullopt) {
  DotGranules granules = kGranules;
  granules.leastRowsToSplit = 17;
  return {.name = name,
          .warpSize = 32,
          .threadsPerBlock = 1024,
          .sharedBytes = sharedBytes,
          .registersPerBlock = 65'536,
          .registersPerThread = 255,
          .processors = processors,
          .vectorBytes = 16,
          .maxGrid = {INT32_MAX, 65'535, 65'535},
          .dotGranules = granules,
          .matrixInstructions = std::move(instructions),
          .blockCopy = blockCopy};
}

static std::vector<Device> makeTable() {
  // Each is {operand, rows, columns, depth, maxColumns}.
  Instructions turing = {{F16, 16, 8, 8, 8}, {Int8, 8, 8, 16, 8}};
  Instructions ampere = {{F64, 8, 8, 4, 8},
                         {Tf32, 16, 8, 8, 8},
                         {F16, 16, 8, 16, 8},
                         {Bf16, 16, 8, 16, 8},
                         {Int8, 16, 8, 32, 8}};
  Instructions ada = ampere;
  ada.push_back({Fp8, 16, 8, 32, 8});
  Instructions hopper = {{F64, 16, 8, 16, 8},   {Tf32, 64, 8, 8, 256},
                         {F16, 64, 8, 16, 256}, {Bf16, 64, 8, 16, 256},
                         {Fp8, 64, 8, 32, 256}, {Int8, 64, 16, 32, 256}};
  Instructions dpas = {{Tf32, 8, 16, 8, 16},
                       {F16, 8, 16, 16, 16},
                       {Bf16, 8, 16, 16, 16},
                       {Int8, 8, 16, 32, 16}};
  Device h100 =
      nvidia("sm90", 232'448, 132, hopper, tma(BlockCopy::Dot{64, 32}));
  h100.hasWarpgroups = true;
  return {
      // NVIDIA's entries are in the order of their compute capabilities.
      nvidia("sm75", 65'536, 40, turing),
      nvidia("sm80", 166'912, 108, ampere),
      nvidia("sm86", 101'376, 84, ampere),
      nvidia("sm89", 101'376, 142, ada),
      h100,
      nvidia("sm100", 232'448, 148, hopper, tma()),
      nvidia("sm120", 101'376, 170, ada, tma()),
      Device{.name = "pvc",
             .warpSize = 16,
             .threadsPerBlock = 1024,
             .sharedBytes = 65'536,
             .registersPerBlock = 131'072,
             .registersPerThread = 256,
             .processors = 128,
             .vectorBytes = 16,
             .dotGranules = kGranules,
             .matrixInstructions = dpas},
  };
}

llvm::ArrayRef<Device> knownGpus() {
  static const std::vector<Device> table = makeTable();
  return table;
}

/// 90 for `sm90`.
static std::optional<unsigned> capabilityOf(llvm::StringRef name) {
  unsigned capability = 0;
  if (!name.consume_front("sm") || name.getAsInteger(10, capability))
    return std::nullopt;
  return capability;
}

std::optional<Device> Device::gpu(llvm::StringRef name) {
  std::optional<unsigned> wanted = capabilityOf(name);
  std::optional<Device> nearest;
  for (const Device &known : knownGpus()) {
    if (known.name == name)
      return known;
    std::optional<unsigned> capability = capabilityOf(known.name);
    if (wanted && capability && (!nearest || *capability < *wanted))
      nearest = known;
  }
  if (nearest)
    nearest->name = name;
  return nearest;
}

} // namespace anytile
