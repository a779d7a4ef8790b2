// From work-item code to a SPIR-V kernel for OpenCL or Level Zero, by way of
// LLVM.

#include "Simt/Branches.h"
#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Mending.h"
#include "Target/Xe/Xe.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/XeVMToLLVM/XeVMToLLVM.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <csignal>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/// The entry to LLVM's SPIR-V back end, whose header is not installed.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" bool SPIRVTranslate(llvm::Module *module, std::string &binary,
                               std::string &error,
                               const std::vector<std::string> &extensions,
                               llvm::CodeGenOptLevel level,
                               llvm::Triple triple);

namespace anytile::xe {

static void callBuiltins(ModuleOp module) {
  ItemBuilder b(module);
  SmallVector<Operation *> replaced;
  module.walk([&](Operation *op) {
    if (isa<tt::ExternOp, ub::PoisonOp>(op) ||
        isa<math::MathDialect>(op->getDialect()))
      replaced.push_back(op);
  });
  for (Operation *op : replaced) {
    b.setInsertionPoint(op);
    Type type = op->getResult(0).getType();
    op->getResult(0).replaceAllUsesWith(
        isa<ub::PoisonOp>(op)
            ? b.zero(type)
            : b.call(builtinFor(op), type, op->getOperands()).getResult());
    op->erase();
  }
}

/// Runs the back end in a child process. It keeps labels and scopes from one
/// module for the next, and meets what it cannot do with a fatal error.
static llvm::Expected<std::string> runBackEnd(llvm::Module &module) {
  constexpr char kDone = '+', kFailed = '-';
  std::array<int, 2> ends{};
  pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child == 0) {
    // If the parent is killed, the child must not work on, or wait to be read.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    static llvm::raw_fd_ostream pipe(ends[1], /*shouldClose=*/false,
                                     /*unbuffered=*/true);
    llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
      pipe << reason << kFailed;
      _exit(1);
    });
    std::string binary, error;
    bool isDone = SPIRVTranslate(
        &module, binary, error, {"SPV_EXT_shader_atomic_float_add"},
        llvm::CodeGenOptLevel::None, module.getTargetTriple());
    pipe << (isDone ? binary : error) << (isDone ? kDone : kFailed);
    _exit(0);
  }
  std::error_code problem = llvm::errnoAsErrorCode();
  SmallString<0> reply;
  if (ends[1] > 0) {
    close(ends[1]);
    llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(ends[0], reply));
    close(ends[0]);
  }
  if (child < 0)
    return llvm::errorCodeToError(problem);
  llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  // A binary is whole words, so one that was cut short cannot pass for
  // complete.
  if (reply.size() % 4 == 1 && reply.back() == kDone)
    return reply.str().drop_back().str();
  return llvm::createStringError(reply.empty() ? "it crashed"
                                               : reply.str().drop_back());
}

FailureOr<Binary> toSpirv(ModuleOp module, bool contract) {
  MLIRContext *context = module.getContext();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
  callBuiltins(module);
  PassManager passes(context);
  passes.addPass(createConvertXeVMToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  if (failed(simt::lowerToBranches(module)) || failed(passes.run(module)))
    return failure();

  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, llvmContext);
  if (!code)
    return failure();
  // This is the first version with shuffles, and the last that many of Intel's
  // drivers take.
  code->setTargetTriple(llvm::Triple("spirv64v1.3-unknown-unknown"));
  if (contract)
    code->getOrInsertNamedMetadata("opencl.enable.FP_CONTRACT");
  llvm::StripDebugInfo(*code);
  mendLlvmIr(*code);

  Binary result;
  llvm::raw_string_ostream(result.llvmText) << *code;
  llvm::Expected<std::string> binary = runBackEnd(*code);
  if (!binary)
    return emitError(module.getLoc())
           << "LLVM cannot write this kernel as SPIR-V: "
           << toString(binary.takeError());
  result.spirv = mendSpirv(*binary);
  return result;
}

} // namespace anytile::xe
