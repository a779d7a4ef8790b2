// The functions of one thread, with the precision that stock Triton gives them.

#include "Simt/ThreadBuilder.h"
#include "Target/Hopper/Instructions.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::hopper {

using simt::ThreadBuilder;

static Value callIntrinsic(ThreadBuilder &b, StringRef name,
                           ValueRange arguments) {
  return b
      .make<LLVM::CallIntrinsicOp>(arguments[0].getType(),
                                   b.getStringAttr(name), arguments)
      .getResult(0);
}

static Value callLibdevice(ThreadBuilder &b, Operation *op, StringRef name) {
  auto module = op->getParentOfType<ModuleOp>();
  auto type = LLVM::LLVMFunctionType::get(
      op->getResult(0).getType(), llvm::to_vector(op->getOperandTypes()));
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    function = b.make<LLVM::LLVMFuncOp>(name, type);
  }
  return function.getFunctionType() == type
             ? b.make<LLVM::CallOp>(function, op->getOperands()).getResult()
             : Value();
}

/// Those that are one instruction in f32, and approximate.
static Value approximate(ThreadBuilder &b, Operation *op) {
  ValueRange operands = op->getOperands();
  if (isa<arith::DivFOp>(op))
    return callIntrinsic(b, "llvm.nvvm.div.full", operands);
  if (isa<math::Exp2Op>(op))
    return callIntrinsic(b, "llvm.nvvm.ex2.approx.ftz", operands);
  if (!isa<math::ExpOp>(op))
    return {};
  Value scaled = b.make<arith::MulFOp>(
      operands[0], b.real(b.getF32Type(), llvm::numbers::log2e));
  return callIntrinsic(b, "llvm.nvvm.ex2.approx", scaled);
}

static Value clamp(ThreadBuilder &b, tt::ClampOp op) {
  Value x = op->getOperand(0), low = op->getOperand(1),
        high = op->getOperand(2);
  if (op.getPropagateNan() == tt::NanRule::Propagate)
    return b.make<arith::MinimumFOp>(b.make<arith::MaximumFOp>(x, low), high);
  return b.make<arith::MinNumFOp>(b.make<arith::MaxNumFOp>(x, low), high);
}

/// Null for a function that the generator lacks.
static Value exact(ThreadBuilder &b, Operation *op) {
  Type type = op->getResult(0).getType();
  ValueRange operands = op->getOperands();
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](ub::PoisonOp) { return b.zero(type); })
      .Case<arith::DivFOp, tt::PreciseDivOp>(
          [&](auto) { return b.make<LLVM::FDivOp>(operands[0], operands[1]); })
      .Case(
          [&](tt::PreciseSqrtOp) { return b.make<LLVM::SqrtOp>(operands[0]); })
      .Case([&](math::AbsFOp) { return b.make<LLVM::FAbsOp>(operands[0]); })
      .Case([&](math::AbsIOp) {
        return b.make<LLVM::AbsOp>(type, operands[0],
                                   /*is_int_min_poison=*/false);
      })
      .Case([&](math::FmaOp) {
        return b.make<LLVM::FMAOp>(operands[0], operands[1], operands[2]);
      })
      .Case([&](tt::MulHighOp) {
        return b.make<arith::MulUIExtendedOp>(operands[0], operands[1])
            .getHigh();
      })
      .Case([&](tt::ClampOp bounds) { return clamp(b, bounds); })
      .Case([&](tt::ExternOp call) {
        return callLibdevice(b, op, call.getSymbol());
      })
      .Case<math::FloorOp, math::CeilOp, math::SqrtOp, math::RsqrtOp,
            math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::SinOp,
            math::CosOp, math::ErfOp, math::TanhOp>([&](auto) {
        std::string name =
            ("__nv_" + op->getName().stripDialect() + (type.isF32() ? "f" : ""))
                .str();
        return bitsOf(type) >= 32 ? callLibdevice(b, op, name) : Value();
      })
      .Default(Value());
}

LogicalResult spellMathematics(Operation *op) {
  ThreadBuilder b(op);
  Value value =
      op->getResult(0).getType().isF32() ? approximate(b, op) : Value();
  if (!value)
    value = exact(b, op);
  if (!value)
    return emitError(op->getLoc())
           << "this " << op->getName().stripDialect() << " is not supported";
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
  return success();
}

} // namespace anytile::hopper
