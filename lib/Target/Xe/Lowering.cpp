// The kernel function, its ids, and the choice of the ops that Xe does itself.

#include "Target/Xe/Lowering.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"

namespace anytile::xe {

template <typename Op>
static Value idOf(ItemBuilder &b) {
  return b.make<Op>(b.getI32Type(), LLVM::ConstantRangeAttr());
}

LogicalResult Lowering::run(tt::FuncOp kernel) {
  MLIRContext *context = b.getContext();
  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(target.getBody());
  if (kernel.getSymName() == "printf" ||
      kernel.getSymName().starts_with("_Z") ||
      kernel.getSymName().contains('.'))
    return refuse(kernel) << "the name " << kernel.getSymNameAttr()
                          << " is reserved on Xe";
  auto parameters =
      llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) -> Type {
        if (isa<tt::PointerType>(type))
          return LLVM::LLVMPointerType::get(context, simt::kGlobal);
        return type.isInteger(1) ? b.getI8Type() : b.storageOf(type);
      });
  bool records =
      options.recordsFailures &&
      kernel.walk([](tt::AssertOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  if (records)
    parameters.push_back(LLVM::LLVMPointerType::get(context, simt::kGlobal));
  auto function = b.make<LLVM::LLVMFuncOp>(
      kernel.getSymName(), LLVM::LLVMFunctionType::get(
                               LLVM::LLVMVoidType::get(context), parameters));
  function.setCConv(LLVM::CConv::SPIR_KERNEL);
  function.setIntelReqdSubGroupSize(geometry.lanes);
  function.setReqdWorkGroupSize(ArrayRef<int32_t>{
      static_cast<int32_t>(geometry.lanes * geometry.warps), 1, 1});
  b.setInsertionPointToStart(function.addEntryBlock(b));
  Value item = b.make<arith::AddIOp>(
      b.with<arith::MulIOp>(idOf<xevm::SubgroupIdOp>(b), geometry.lanes),
      idOf<xevm::LaneIdOp>(b));
  Values arguments;
  for (auto [argument, parameter] :
       llvm::zip(kernel.getArguments(), function.getArguments())) {
    Type type = b.storageOf(argument.getType());
    Value value = isa<tt::PointerType>(argument.getType())
                      ? Value(b.make<LLVM::PtrToIntOp>(type, parameter))
                      : b.fromBits(parameter, type);
    arguments.push_back(value);
  }
  if (records)
    failureRecord = b.make<LLVM::PtrToIntOp>(b.getI64Type(),
                                             function.getArguments().back());
  LogicalResult result = emitKernel(kernel, item, arguments);
  b.make<LLVM::ReturnOp>(ValueRange());
  return result;
}

Value Lowering::programId(unsigned axis) {
  constexpr std::array kIds = {idOf<xevm::WorkgroupIdXOp>,
                               idOf<xevm::WorkgroupIdYOp>,
                               idOf<xevm::WorkgroupIdZOp>};
  return kIds[axis](b);
}

Value Lowering::programCount(unsigned axis) {
  constexpr std::array kCounts = {
      idOf<xevm::GridDimXOp>, idOf<xevm::GridDimYOp>, idOf<xevm::GridDimZOp>};
  return kCounts[axis](b);
}

Value Lowering::sharedMemory(uint32_t bytes) {
  auto type = LLVM::LLVMArrayType::get(b.getI8Type(), bytes);
  if (!sharedArray) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(target.getBody());
    sharedArray = b.make<LLVM::GlobalOp>(
        type, /*isConstant=*/false, LLVM::Linkage::Internal, "anytile.shared",
        Attribute(), 16, simt::kShared);
  } else if (cast<LLVM::LLVMArrayType>(sharedArray.getGlobalType())
                 .getNumElements() < bytes) {
    sharedArray.setGlobalType(type);
  }
  return b.make<LLVM::AddressOfOp>(sharedArray);
}

bool Lowering::emitTargetOp(Operation *op) {
  if (auto found = blocks.find(op); found != blocks.end()) {
    if (auto load = dyn_cast<tt::LoadOp>(op))
      emitBlockLoad(load, found->second);
    else
      emitBlockStore(cast<tt::StoreOp>(op), found->second);
  } else if (auto dot = dyn_cast<tt::DotOp>(op)) {
    emitDot(dot);
  } else if (isa<tt::AtomicRmwOp, tt::AtomicCasOp>(op)) {
    emitAtomic(op);
  } else if (auto print = dyn_cast<tt::PrintOp>(op)) {
    emitPrint(print);
  } else if (auto assertion = dyn_cast<tt::AssertOp>(op)) {
    emitAssert(assertion);
  } else {
    return false;
  }
  return true;
}

} // namespace anytile::xe
