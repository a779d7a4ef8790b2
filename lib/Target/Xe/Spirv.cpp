// From work-item code to a SPIR-V kernel for OpenCL or Level Zero, by way of
// LLVM.

#include "Simt/Branches.h"
#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Xe.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/XeVMToLLVM/XeVMToLLVM.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Transforms/Scalar.h"

#include <csignal>
#include <cstring>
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

/// Mends what XeVM's lowering leaves: the specification spells `s8` as `i8`, a
/// block message needs its whole sub-group, and SPIR-V wants each buffer to be
/// an array that is declared at the start.
static void mendXeVmCalls(llvm::Function &kernel) {
  for (llvm::Function &function : *kernel.getParent()) {
    std::string name = function.getName().str();
    if (size_t at = name.find("_s8_s8_matrix_mad");
        function.isDeclaration() && at != std::string::npos)
      function.setName(name.replace(at, 6, "_i8_i8"));
    if (function.isDeclaration() &&
        StringRef(name).contains("sub_group_2d_block"))
      function.setConvergent();
  }
  constexpr uint64_t kRegisterBytes = 64;
  llvm::IRBuilder<> b(kernel.getContext());
  SmallVector<llvm::AllocaInst *> buffers;
  for (llvm::Instruction &instruction : llvm::instructions(kernel))
    if (auto *buffer = dyn_cast<llvm::AllocaInst>(&instruction))
      buffers.push_back(buffer);
  for (llvm::AllocaInst *buffer : buffers) {
    uint64_t count =
        cast<llvm::ConstantInt>(buffer->getArraySize())->getZExtValue();
    auto *type = llvm::ArrayType::get(buffer->getAllocatedType(), count);
    b.SetInsertPoint(kernel.getEntryBlock().begin());
    llvm::AllocaInst *array = b.CreateAlloca(type);
    array->setAlignment(llvm::Align(kRegisterBytes));
    // Each element is moved on its own, since SPIR-V has no vector of 1 or of
    // more than 16.
    for (llvm::User *user : llvm::make_early_inc_range(buffer->users())) {
      b.SetInsertPoint(cast<llvm::Instruction>(user));
      auto element = [&](uint64_t place) {
        return b.CreateConstInBoundsGEP2_32(type, array, 0, place);
      };
      if (auto *load = dyn_cast<llvm::LoadInst>(user)) {
        llvm::Value *vector = llvm::PoisonValue::get(load->getType());
        for (uint64_t place : llvm::seq(count))
          vector = b.CreateInsertElement(
              vector, b.CreateLoad(type->getElementType(), element(place)),
              place);
        load->replaceAllUsesWith(vector);
        load->eraseFromParent();
      } else if (auto *store = dyn_cast<llvm::StoreInst>(user)) {
        for (uint64_t place : llvm::seq(count))
          b.CreateStore(b.CreateExtractElement(store->getValueOperand(), place),
                        element(place));
        store->eraseFromParent();
      } else {
        user->replaceUsesOfWith(buffer, element(0));
      }
    }
  }
}

/// LLVM turns `zext(trunc x)` into a mask on `x`, and forgets to truncate an
/// `x` that is wider than the result.
static void maskTruncations(llvm::Function &kernel) {
  for (llvm::Instruction &extension :
       llvm::make_early_inc_range(llvm::instructions(kernel))) {
    if (!isa<llvm::ZExtInst>(extension))
      continue;
    llvm::Value *narrow = extension.getOperand(0), *source = narrow;
    while (auto *truncation = dyn_cast<llvm::TruncInst>(source))
      source = truncation->getOperand(0);
    llvm::Type *type = extension.getType();
    if (source->getType()->getScalarSizeInBits() <= type->getScalarSizeInBits())
      continue;
    llvm::IRBuilder<> b(&extension);
    uint64_t mask = llvm::maxUIntN(narrow->getType()->getScalarSizeInBits());
    extension.replaceAllUsesWith(
        b.CreateAnd(b.CreateTrunc(source, type), mask));
    extension.eraseFromParent();
  }
}

/// `printf` takes the address of a format's first character, not of its array.
static void pointIntoFormats(llvm::Module &code) {
  llvm::Value *zero = llvm::IRBuilder<>(code.getContext()).getInt64(0);
  for (llvm::GlobalVariable &text : code.globals())
    for (llvm::Use &use : llvm::make_early_inc_range(text.uses()))
      if (auto *call = dyn_cast<llvm::CallInst>(use.getUser()))
        use.set(llvm::GetElementPtrInst::CreateInBounds(
            text.getValueType(), &text, {zero, zero}, "", call->getIterator()));
}

/// LLVM writes a scalar zero as `OpConstantNull`, on which Intel's reader
/// crashes.
static std::string spellOutZeros(StringRef binary) {
  constexpr uint32_t kTypeBool = 20, kTypeInt = 21, kTypeFloat = 22,
                     kConstantFalse = 42, kConstantValue = 43,
                     kConstantNull = 46;
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> in(binary.size() / 4), out;
  std::memcpy(in.data(), binary.data(), in.size() * 4);
  ArrayRef<uint32_t> rest(in);
  llvm::append_range(out, rest.take_front(kHeaderWords));
  DenseMap<uint32_t, uint32_t> wordsOfType;
  for (rest = rest.drop_front(kHeaderWords); !rest.empty();
       rest = rest.drop_front(rest[0] >> 16)) {
    uint32_t opcode = rest[0] & 0xFFFF;
    if (opcode == kTypeBool || opcode == kTypeInt || opcode == kTypeFloat)
      wordsOfType[rest[1]] = opcode == kTypeBool ? 0 : (rest[2] + 31) / 32;
    if (opcode != kConstantNull || !wordsOfType.contains(rest[1])) {
      llvm::append_range(out, rest.take_front(rest[0] >> 16));
      continue;
    }
    uint32_t words = wordsOfType[rest[1]];
    out.insert(out.end(), {(3 + words) << 16 |
                               (words == 0 ? kConstantFalse : kConstantValue),
                           rest[1], rest[2]});
    out.resize(out.size() + words);
  }
  return {reinterpret_cast<const char *>(out.data()), out.size() * 4};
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

FailureOr<Binary> toSpirv(ModuleOp module) {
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
  code->setTargetTriple(llvm::Triple("spirv64-unknown-unknown"));
  llvm::StripDebugInfo(*code);
  llvm::Function &kernel = *llvm::find_if(*code, [](llvm::Function &function) {
    return !function.isDeclaration();
  });
  mendXeVmCalls(kernel);
  llvm::legacy::PassManager cleanUp;
  cleanUp.add(llvm::createInstSimplifyLegacyPass());
  cleanUp.add(llvm::createDeadCodeEliminationPass());
  cleanUp.run(*code);
  maskTruncations(kernel);
  pointIntoFormats(*code);

  Binary result;
  llvm::raw_string_ostream(result.llvmText) << *code;
  llvm::Expected<std::string> binary = runBackEnd(*code);
  if (!binary)
    return emitError(module.getLoc())
           << "LLVM cannot write this kernel as SPIR-V: "
           << toString(binary.takeError());
  result.spirv = spellOutZeros(*binary);
  return result;
}

} // namespace anytile::xe
