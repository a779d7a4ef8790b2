// From thread code to PTX, by way of LLVM.

#include "Simt/Branches.h"
#include "Target/Hopper/Instructions.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar.h"

namespace anytile::hopper {

static std::unique_ptr<llvm::TargetMachine> makeMachine() {
  [[maybe_unused]] static const bool initialised = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  assert(target && "NVPTX is linked in");
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, "sm_90a", "+ptx83", {}, llvm::Reloc::PIC_));
}

/// Without a register count, ptxas drops `setmaxnreg`.
static void markKernel(llvm::Function &kernel, const Schedule &schedule,
                       bool contract) {
  constexpr uint64_t kMapBytes = 128, kMapAlignment = 64;
  llvm::LLVMContext &context = kernel.getContext();
  kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel.addFnAttr("nvvm.reqntid", std::to_string(schedule.threads()));
  kernel.addFnAttr("nvvm.maxnreg", std::to_string(schedule.launchRegisters));
  kernel.setConvergent();
  for (llvm::Argument &argument : kernel.args()) {
    if (!argument.getType()->isPointerTy())
      continue;
    llvm::AttrBuilder map(context);
    map.addByValAttr(
        llvm::ArrayType::get(llvm::Type::getInt8Ty(context), kMapBytes));
    map.addAlignmentAttr(kMapAlignment).addAttribute("nvvm.grid_constant");
    argument.addAttrs(map);
  }
  for (llvm::Instruction &instruction : llvm::instructions(kernel)) {
    if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
        call && call->isInlineAsm())
      call->setConvergent();
    if (contract && isa<llvm::BinaryOperator>(instruction) &&
        isa<llvm::FPMathOperator>(instruction))
      instruction.setHasAllowContract(true);
  }
}

static LogicalResult linkLibdevice(llvm::Module &code, llvm::Function &kernel,
                                   StringRef path, Location location) {
  auto isMissing = [](llvm::Function &function) {
    return function.isDeclaration() && !function.isIntrinsic();
  };
  if (llvm::none_of(code, isMissing))
    return success();
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path, problem, code.getContext());
  if (!library)
    return emitError(location)
           << "libdevice cannot be read: " << problem.getMessage();
  library->setTargetTriple(code.getTargetTriple());
  library->setDataLayout(code.getDataLayout());
  if (llvm::Linker::linkModules(code, std::move(library),
                                llvm::Linker::LinkOnlyNeeded))
    return emitError(location) << "libdevice cannot be linked";
  code.addModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", 1);
  for (llvm::Function &function : code) {
    if (isMissing(function) &&
        !function.getName().starts_with("__nvvm_reflect"))
      return emitError(location)
             << "libdevice has no function " << function.getName();
    if (!function.isDeclaration() && &function != &kernel)
      function.setLinkage(llvm::Function::InternalLinkage);
  }
  return success();
}

/// Nothing is hoisted out of loops or unrolled, since registers are scarce.
static void optimise(llvm::Module &code, llvm::TargetMachine &machine) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(
      machine.getTargetIRAnalysis()));
  passes.add(llvm::createAlwaysInlinerLegacyPass());
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.run(code);
}

void registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

FailureOr<Ptx> toPtx(ModuleOp module, const PtxOptions &options) {
  MLIRContext *context = module.getContext();
  auto function = *module.getOps<LLVM::LLVMFuncOp>().begin();
  Schedule schedule = *Schedule::of(function);
  std::string name = function.getSymName().str();
  Location location = function.getLoc();
  for (unsigned number : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(number, sm90::kPointee);
  if (!llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return emitError(location) << "PTX cannot spell the kernel's name";
  PassManager passes(context);
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  if (failed(spellInstructions(module, options)) ||
      failed(simt::lowerToBranches(module)) || failed(passes.run(module)))
    return failure();

  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, llvmContext);
  if (!code)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = makeMachine();
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  llvm::StripDebugInfo(*code);
  llvm::Function &kernel = *code->getFunction(name);
  markKernel(kernel, schedule, options.contract);
  if (failed(linkLibdevice(*code, kernel, options.libdevice, location)))
    return failure();
  optimise(*code, *machine);

  Ptx result;
  llvm::raw_string_ostream(result.llvmText) << *code;
  SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager emission;
  [[maybe_unused]] bool cannot = machine->addPassesToEmitFile(
      emission, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
  assert(!cannot && "NVPTX writes assembly");
  emission.run(*code);
  result.ptx = text.str();
  return result;
}

} // namespace anytile::hopper
