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

/// The granules follow from the shapes that Triton's AMD back end chooses
/// among. No speed has been measured with them.
static Device amd(const char *name, int64_t warpSize, int64_t sharedBytes,
                  int64_t processors, DotGranules granules,
                  Instructions instructions) {
  return {.name = name,
          .warpSize = warpSize,
          .threadsPerBlock = 1024,
          .sharedBytes = sharedBytes,
          .registersPerBlock = warpSize == 64 ? 131'072 : 196'608,
          .registersPerThread = warpSize == 64 ? 512 : 256,
          .processors = processors,
          .vectorBytes = 16,
          .dotGranules = granules,
          .matrixInstructions = std::move(instructions),
          .takesFnuzFloats = true,
          .usesAmdBackEnd = true};
}

static std::vector<Device> makeAmdTable() {
  // Each is {operand, rows, columns, depth, maxColumns}. CDNA also has each
  // but f64 at 32 x 32, and half as deep.
  Instructions cdna2 = {{F64, 16, 16, 4, 16},
                        {F16, 16, 16, 16, 16},
                        {Bf16, 16, 16, 16, 16},
                        {Int8, 16, 16, 16, 16}};
  Instructions cdna3 = {{F64, 16, 16, 4, 16},  {Tf32, 16, 16, 8, 16},
                        {F16, 16, 16, 16, 16}, {Bf16, 16, 16, 16, 16},
                        {Fp8, 16, 16, 32, 16}, {Int8, 16, 16, 32, 16}};
  Instructions cdna4 = {{F64, 16, 16, 4, 16},
                        {F16, 16, 16, 32, 16},
                        {Bf16, 16, 16, 32, 16},
                        {Fp8, 16, 16, 32, 16},
                        {Int8, 16, 16, 64, 16}};
  Instructions rdna3 = {
      {F16, 16, 16, 16, 16}, {Bf16, 16, 16, 16, 16}, {Int8, 16, 16, 16, 16}};
  // Each is {rows, columns, depth, byteDepth, leastRowsToSplit}. A piece of
  // under 32 columns would take CDNA's smaller instruction, whose layout
  // differs from that of the other pieces.
  return {amd("gfx90a", 64, 65'536, 104, {32, 32, 16, 16, 17}, cdna2),
          amd("gfx942", 64, 65'536, 304, {32, 32, 16, 32, 17}, cdna3),
          amd("gfx950", 64, 163'840, 256, {32, 32, 16, 32, 17}, cdna4),
          amd("gfx1100", 32, 65'536, 96, {16, 16, 16, 16, 17}, rdna3)};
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
  std::vector<Device> table = {
      // Each vendor's entries are in the order of their generations.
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
  llvm::append_range(table, makeAmdTable());
  return table;
}

llvm::ArrayRef<Device> knownGpus() {
  static const std::vector<Device> table = makeTable();
  return table;
}

/// 90 for `sm90`, and 0x90a for `gfx90a`, if the name has that prefix.
static std::optional<unsigned> generationOf(llvm::StringRef name,
                                            llvm::StringRef prefix) {
  unsigned generation = 0;
  if (!name.consume_front(prefix) ||
      name.getAsInteger(prefix == "gfx" ? 16 : 10, generation))
    return std::nullopt;
  return generation;
}

std::optional<Device> Device::gpu(llvm::StringRef name) {
  llvm::StringRef prefix = name.starts_with("gfx") ? "gfx" : "sm";
  // Triton 3.9 may add a suffix, as in `gfx1250-strict`.
  std::optional<unsigned> wanted = generationOf(name.split('-').first, prefix);
  // RDNA starts at gfx1010, and is like no earlier GPU.
  if (wanted && prefix == "gfx" && *wanted >= 0x1000)
    wanted = std::max(*wanted, 0x1100U);
  std::optional<Device> nearest;
  for (const Device &known : knownGpus()) {
    if (known.name == name)
      return known;
    std::optional<unsigned> generation = generationOf(known.name, prefix);
    if (wanted && generation && (!nearest || *generation <= *wanted))
      nearest = known;
  }
  if (nearest)
    nearest->name = name;
  return nearest;
}

} // namespace anytile
