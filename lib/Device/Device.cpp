#include "Device/Device.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

namespace anytile {

static std::optional<MatrixInstruction::Operand> operandOf(mlir::Type type) {
  if (type.isF64())
    return MatrixInstruction::F64;
  if (type.isF32())
    return MatrixInstruction::Tf32;
  if (type.isF16())
    return MatrixInstruction::F16;
  if (type.isBF16())
    return MatrixInstruction::Bf16;
  if (type.isFloat(8))
    return MatrixInstruction::Fp8;
  if (type.isInteger(8))
    return MatrixInstruction::Int8;
  return std::nullopt;
}

const MatrixInstruction *
Device::matrixInstructionFor(mlir::Type elementType) const {
  for (const MatrixInstruction &instruction : matrixInstructions)
    if (instruction.operand == operandOf(elementType))
      return &instruction;
  return nullptr;
}

llvm::Expected<Device> Device::named(llvm::StringRef name) {
  if (name == kHostCpu)
    return host();
  if (std::optional<Device> found = gpu(name))
    return *found;
  llvm::Expected<Device> found = cpu(name);
  if (found)
    return found;
  llvm::consumeError(found.takeError());
  auto names =
      llvm::map_range(knownGpus(), [](const Device &gpu) { return gpu.name; });
  return llvm::createStringError("unknown device '" + name + "': use " +
                                 llvm::join(names, ", ") + ", " + kHostCpu +
                                 ", or a 64-bit processor that LLVM knows");
}

const Device &Device::defaultGpu() {
  static const Device device = llvm::cantFail(named(kDefaultGpu));
  return device;
}

} // namespace anytile
