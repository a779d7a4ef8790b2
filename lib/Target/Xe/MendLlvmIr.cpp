// Turns a kernel's LLVM IR into the part of it that the SPIR-V back end
// translates well.

#include "Target/Xe/ItemBuilder.h"
#include "Target/Xe/Mending.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Pass.h"
#include "llvm/Transforms/Scalar.h"

#include <cmath>

namespace anytile::xe {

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

/// Kernels compute freely on elements that a mask will drop, so no op may have
/// an undefined result. Shifts and divisions come with their guards. The result
/// of a conversion out of range is never used, but SPIR-V forbids making it.
static void defineEveryResult(llvm::Function &kernel) {
  for (llvm::Instruction &instruction : llvm::instructions(kernel)) {
    instruction.dropPoisonGeneratingAnnotations();
    if (!isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction))
      continue;
    llvm::IRBuilder<> b(&instruction);
    llvm::Value *real = instruction.getOperand(0);
    auto constant = [&](double value) {
      return llvm::ConstantFP::get(real->getType(), value);
    };
    bool isSigned = isa<llvm::FPToSIInst>(instruction);
    unsigned bits = instruction.getType()->getScalarSizeInBits();
    double limit =
        std::ldexp(1.0, static_cast<int>(isSigned ? bits - 1 : bits));
    llvm::Value *isAbove =
        b.CreateFCmpOGE(real, constant(isSigned ? -limit : 0));
    llvm::Value *fits =
        b.CreateAnd(isAbove, b.CreateFCmpOLT(real, constant(limit)));
    instruction.setOperand(0, b.CreateSelect(fits, real, constant(0)));
  }
}

/// Replaces each call of `kLeaveIfAny` by a vote and a branch.
static void branchToExit(llvm::Function &kernel) {
  llvm::Module &code = *kernel.getParent();
  llvm::Function *leave = code.getFunction(kLeaveIfAny);
  if (!leave)
    return;
  llvm::IRBuilder<> b(code.getContext());
  auto *any = llvm::Function::Create(
      llvm::FunctionType::get(b.getInt32Ty(), b.getInt32Ty(), false),
      llvm::Function::ExternalLinkage, "_Z14work_group_anyi", code);
  any->setCallingConv(llvm::CallingConv::SPIR_FUNC);
  any->setConvergent();
  auto *exit = llvm::BasicBlock::Create(code.getContext(), "", &kernel);
  b.SetInsertPoint(exit);
  b.CreateRetVoid();
  for (llvm::User *user : llvm::make_early_inc_range(leave->users())) {
    auto *call = cast<llvm::CallInst>(user);
    llvm::BasicBlock *before = call->getParent(),
                     *after = before->splitBasicBlock(call);
    before->getTerminator()->eraseFromParent();
    b.SetInsertPoint(before);
    llvm::CallInst *vote =
        b.CreateCall(any, b.CreateZExt(call->getArgOperand(0), b.getInt32Ty()));
    vote->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    b.CreateCondBr(b.CreateIsNotNull(vote), exit, after);
    call->eraseFromParent();
  }
  leave->eraseFromParent();
}

void mendLlvmIr(llvm::Module &code) {
  llvm::Function &kernel = *llvm::find_if(
      code, [](llvm::Function &function) { return !function.isDeclaration(); });
  defineEveryResult(kernel);
  mendXeVmCalls(kernel);
  branchToExit(kernel);
  llvm::legacy::PassManager cleanUp;
  cleanUp.add(llvm::createInstSimplifyLegacyPass());
  cleanUp.add(llvm::createDeadCodeEliminationPass());
  cleanUp.run(code);
  maskTruncations(kernel);
  pointIntoFormats(code);
}

} // namespace anytile::xe
