// What the compiler knows about a GPU or a processor.
//
// A `Device` is a plain value, made from a name. A pass takes that name as its
// `device` option and asks the description questions. It never tests the name,
// so a new GPU needs only an entry in the table of Gpus.cpp.
//
//   Device h100 = llvm::cantFail(Device::named("sm90"));
//   h100.sharedBytes                            232448
//   h100.matrixInstructionFor(f16)->maxColumns  256

#pragma once

#include "mlir/IR/Types.h"
#include "llvm/Support/Error.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace anytile {

/// The name of the GPU to compile for where none is given.
constexpr const char *kDefaultGpu = "sm90";
/// The name of the processor that the compiler runs on.
constexpr const char *kHostCpu = "host";

/// One instruction that multiplies `rows` x `depth` by `depth` x N, where N is
/// a multiple of `columns`, up to `maxColumns`.
struct MatrixInstruction {
  enum Operand : uint8_t { F64, Tf32, F16, Bf16, Fp8, Int8 };

  Operand operand;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t maxColumns;
};

/// The smallest pieces into which the axes of a dot are worth splitting. Each
/// is a power of two. The depth is also a minimum: a shorter K is padded.
struct DotGranules {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  /// The depth where the operands have 8 bits.
  int64_t byteDepth = 1;
  /// A dot with fewer rows has its columns shared out among the warps, so that
  /// a narrow piece saves nothing. Under `auto`, its axes are only padded.
  int64_t leastRowsToSplit = 1;

  int64_t depthFor(unsigned bits) const {
    return bits == 8 ? byteDepth : depth;
  }
};

/// The limits of a unit that copies a box of a tensor, such as NVIDIA's TMA.
struct BlockCopy {
  /// Of the base, the strides and the start of each row, in bytes. It is also
  /// the shortest row.
  int64_t alignment;
  /// The most elements along one axis of a box.
  int64_t maxBox;
  /// Every stride is less than this, in bytes.
  int64_t strideLimit;
  unsigned maxAxes;

  struct Dot {
    int64_t rows;
    int64_t columns;
  };
  /// The smallest dot whose loop has been measured to gain by block copies.
  /// Without one, they are used only where the user asks.
  std::optional<Dot> paysFrom;
};

struct Device {
  std::string name;

  /// The threads of a warp or sub-group. It is 1 on a CPU.
  int64_t warpSize = 1;
  /// The most threads, shared memory and registers of one block or work-group.
  int64_t threadsPerBlock = 1;
  int64_t sharedBytes = 0;
  int64_t registersPerBlock = 0;
  /// Registers of 32 bits.
  int64_t registersPerThread = 0;
  /// Multiprocessors or cores in the usual model, or 0 if there is none. A
  /// launcher asks the driver for the true number.
  int64_t processors = 0;
  /// The most that one thread loads with one instruction.
  unsigned vectorBytes = 16;
  /// The most programs that a launch can have along each axis.
  std::array<int32_t, 3> maxGrid = {INT32_MAX, INT32_MAX, INT32_MAX};

  DotGranules dotGranules;
  std::vector<MatrixInstruction> matrixInstructions;
  std::optional<BlockCopy> blockCopy;
  /// Whether four warps can run one matrix instruction together, from shared
  /// memory, as `wgmma` does. Such a device also has block copies.
  bool hasWarpgroups = false;
  /// Whether Triton can compile for it the 8-bit floats that have no negative
  /// zero.
  bool takesFnuzFloats = false;
  /// Triton's AMD back end has faults of its own to steer round.
  bool usesAmdBackEnd = false;

  /// The rest is set only for a CPU. First, how LLVM spells it.
  std::string triple;
  std::string features;
  unsigned vectorRegisters = 0;
  bool hasAvx2 = false;
  bool hasAvx512 = false;
  bool convertsHalves = false;
  /// The last-level cache, if stores can go around it; else 0.
  int64_t cacheBytes = 0;

  bool isCpu() const { return !triple.empty(); }
  /// The instruction for operands of this element type, or null.
  const MatrixInstruction *matrixInstructionFor(mlir::Type elementType) const;

  /// Takes the name of a GPU or of a CPU, or `kHostCpu`.
  static llvm::Expected<Device> named(llvm::StringRef name);
  /// A generation that the table lacks, such as `sm103` or `gfx1201`, gets the
  /// facts of the nearest earlier one.
  static std::optional<Device> gpu(llvm::StringRef name);
  /// Any x86-64 or AArch64 processor, by LLVM's name for it.
  static llvm::Expected<Device> cpu(llvm::StringRef model);
  /// This processor or, if `ANYTILE_CPU` names one, an older model that it can
  /// stand in for.
  static llvm::Expected<Device> host();
  /// The GPU that `kDefaultGpu` names.
  static const Device &defaultGpu();
};

/// Every GPU that has an entry of its own.
llvm::ArrayRef<Device> knownGpus();

} // namespace anytile
