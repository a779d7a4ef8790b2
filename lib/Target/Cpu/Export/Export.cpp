#include "Target/Cpu/Export/Export.h"

#include "Runtime/HostCalls.h"
#include "Runtime/Portable/LibdeviceTable.h"
#include "Target/Cpu/CodeBuilder.h"
#include "Target/Cpu/Export/Bitcode.h"
#include "Target/Cpu/Export/Standalone.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/Linker/Linker.h"

namespace anytile::cpu {

void nameSymbols(llvm::Module &module, StringRef kernel) {
  for (const char *plain : {kProgramSymbol, kSizesSymbol}) {
    llvm::GlobalValue *symbol = module.getNamedValue(plain);
    symbol->setName(Twine(plain) + "_" + kernel);
    llvm::GlobalAlias::create(llvm::GlobalValue::WeakAnyLinkage, plain, symbol);
  }
}

static llvm::Type *parameterTypeOf(CodeBuilder &b, Type type) {
  if (isa<tt::PointerType>(type))
    return b.getPtrTy();
  return type.isInteger(1) ? b.getInt8Ty() : b.typeOf(type);
}

static llvm::Value *bitsIn(CodeBuilder &b, llvm::Value *parameter) {
  llvm::Type *type = parameter->getType();
  if (type->isPointerTy())
    return b.CreatePtrToInt(parameter, b.getInt64Ty());
  return b.CreateZExt(
      b.CreateBitCast(parameter, b.getIntNTy(type->getScalarSizeInBits())),
      b.getInt64Ty());
}

static void refuseUnlessMultiple(CodeBuilder &b, BlockArgument argument,
                                 llvm::Value *bits, int64_t divisor) {
  llvm::BasicBlock *refuse = b.newBlock(), *next = b.newBlock();
  b.CreateCondBr(b.CreateIsNull(b.CreateAnd(bits, divisor - 1)), next, refuse);
  b.SetInsertPoint(refuse);
  b.CreateRet(b.CreateGlobalString(
      describeLocation(argument.getLoc()) + ": error: argument " +
      std::to_string(argument.getArgNumber()) + " is not a multiple of " +
      std::to_string(divisor) + ", as the kernel's IR says that it is"));
  b.SetInsertPoint(next);
}

static int32_t needsOf(llvm::Module &module, tt::FuncOp kernel) {
  bool usesAmx = llvm::Intrinsic::getDeclarationIfExists(
      &module, llvm::Intrinsic::x86_ldtilecfg);
  return (hasWaitingLoop(kernel) ? kNeedsToWait : 0) |
         (usesAmx ? kNeedsAmx : 0);
}

/// The function has no name yet.
static llvm::Function *emitLauncher(CodeBuilder &b, tt::FuncOp kernel) {
  constexpr unsigned kGridAxes = 3, kFirstArgument = 1 + kGridAxes;
  SmallVector<llvm::Type *> parameters = {b.getPtrTy()};
  parameters.append(kGridAxes, b.getInt32Ty());
  for (Type type : kernel.getArgumentTypes())
    parameters.push_back(parameterTypeOf(b, type));
  llvm::Function *launcher = b.startFunction(b.getPtrTy(), parameters, "");

  llvm::Value *grid = b.CreateAlloca(b.getInt32Ty(), b.getInt32(kGridAxes));
  llvm::Value *arguments =
      b.CreateAlloca(b.getInt64Ty(), b.getInt32(kernel.getNumArguments()));
  for (unsigned axis = 0; axis < kGridAxes; ++axis)
    b.CreateStore(launcher->getArg(1 + axis),
                  b.CreateConstGEP1_64(b.getInt32Ty(), grid, axis));
  for (BlockArgument argument : kernel.getArguments()) {
    unsigned number = argument.getArgNumber();
    llvm::Value *bits = bitsIn(b, launcher->getArg(kFirstArgument + number));
    // No load or store of the CPU needs an aligned address.
    if (argument.getType().isInteger() && divisorOf(argument) > 1)
      refuseUnlessMultiple(b, argument, bits, divisorOf(argument));
    b.CreateStore(bits,
                  b.CreateConstGEP1_64(b.getInt64Ty(), arguments, number));
  }
  llvm::Constant *sizes =
      b.module.getNamedGlobal(kSizesSymbol)->getInitializer();
  b.CreateRet(b.call(kLaunchSymbol, b.getPtrTy(),
                     {b.module.getFunction(kProgramSymbol),
                      sizes->getAggregateElement(0U),
                      b.getInt32(needsOf(b.module, kernel)),
                      launcher->getArg(0), grid, arguments}));
  return launcher;
}

/// Gives each function of libdevice that `user` calls its name in `runtime`.
static void nameLibdevice(llvm::Module &runtime, const llvm::Module &user) {
  llvm::GlobalVariable *table = runtime.getNamedGlobal("kLibdeviceTable");
  for (auto [number, entry] : llvm::enumerate(kLibdeviceTable.all())) {
    if (!user.getFunction(entry.name.data()))
      continue;
    APInt offset(64, number * sizeof(entry) + offsetof(LibdeviceEntry, call));
    llvm::Constant *function = llvm::ConstantFoldLoadFromConstPtr(
        table, table->getType(), offset, runtime.getDataLayout());
    llvm::GlobalAlias::create(llvm::GlobalValue::ExternalLinkage,
                              entry.name.data(),
                              cast<llvm::Function>(function));
  }
}

static void linkRuntime(llvm::Module &module) {
  std::unique_ptr<llvm::Module> runtime = llvm::cantFail(llvm::parseBitcodeFile(
      {standaloneBitcode(), "standalone"}, module.getContext()));
  nameLibdevice(*runtime, module);
  // It is compiled for whichever processor the kernel is.
  for (llvm::Function &function : *runtime)
    for (const char *name : {"target-cpu", "target-features", "tune-cpu"})
      function.removeFnAttr(name);
  runtime->setTargetTriple(module.getTargetTriple());
  runtime->setDataLayout(module.getDataLayout());
  [[maybe_unused]] bool hasFailed = llvm::Linker::linkModules(
      module, std::move(runtime), llvm::Linker::LinkOnlyNeeded);
  assert(!hasFailed && "a kernel defines none of the runtime's symbols");
}

LogicalResult addLauncher(Code &code, tt::FuncOp kernel, StringRef name) {
  for (BlockArgument argument : kernel.getArguments())
    if (auto type = dyn_cast<IntegerType>(argument.getType());
        type && !llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getWidth()))
      return emitError(argument.getLoc()) << "C has no type for " << type;
  llvm::Module &module = *code.module;
  CodeBuilder b(module, code.machine);
  llvm::Function *launcher = emitLauncher(b, kernel);
  linkRuntime(module);
  for (llvm::GlobalValue &symbol : module.global_values()) {
    if (symbol.isDeclaration())
      continue;
    symbol.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (auto *object = dyn_cast<llvm::GlobalObject>(&symbol))
      object->setComdat(nullptr);
    if (symbol.getName() == name)
      symbol.setName(name + ".internal");
  }
  if (module.getNamedValue(name))
    return emitError(kernel.getLoc())
           << "the kernel calls '" << name
           << "' of the C library, so it needs another name";
  launcher->setName(name);
  launcher->setLinkage(llvm::GlobalValue::ExternalLinkage);
  return success();
}

} // namespace anytile::cpu
