// Ops that work element by element.

#include "Scalar/Conversions.h"
#include "Scalar/Integers.h"
#include "Target/Linalg/Exporter.h"
#include "Target/Linalg/Floats.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile::linalg_export {

/// The `math` op that does what a libdevice function does, if there is one.
static std::optional<RegisteredOperationName> mathOpFor(tt::ExternOp op) {
  StringRef name = op.getSymbol();
  Type elementType = elementOf(op.getType());
  if (!name.consume_front("__nv_") ||
      !(elementType.isF64() ||
        (elementType.isF32() && name.consume_back("f"))) ||
      !llvm::all_of(op.getArgs(), [&](Value argument) {
        return elementOf(argument) == elementType;
      }))
    return std::nullopt;
  name.consume_front("fast_");
  auto [renamed, operands] =
      llvm::StringSwitch<std::pair<StringRef, size_t>>(name)
          .Cases({"acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt",
                  "ceil", "cos", "cosh", "erf", "erfc", "exp", "exp2"},
                 {name, 1})
          .Cases({"expm1", "floor", "log", "log10", "log1p", "log2", "round",
                  "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh", "trunc"},
                 {name, 1})
          .Cases({"rint", "nearbyint"}, {"roundeven", 1})
          .Case("fabs", {"absf", 1})
          .Cases({"atan2", "copysign"}, {name, 2})
          .Case("pow", {"powf", 2})
          .Case("fma", {name, 3})
          .Default({"", 0});
  if (operands != op.getArgs().size())
    return std::nullopt;
  return RegisteredOperationName::lookup(("math." + renamed).str(),
                                         op.getContext());
}

Value Exporter::callExternal(tt::ExternOp op, ValueRange in) {
  Type elementType = exportedType(elementOf(op.getType()));
  if (std::optional<RegisteredOperationName> name = mathOpFor(op))
    return b
        .OpBuilder::create(b.getLoc(), name->getIdentifier(), in, elementType)
        ->getResult(0);
  FunctionType type = b.getFunctionType(in.getTypes(), elementType);
  auto module = source->getParentOfType<ModuleOp>();
  Operation *known = module.lookupSymbol(op.getSymbol());
  if (!known) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    auto declaration = b.make<func::FuncOp>(op.getSymbol(), type);
    declaration.setPrivate();
    known = declaration;
  }
  auto callee = dyn_cast<func::FuncOp>(known);
  if (callee && callee.isExternal() && callee.getFunctionType() == type)
    return b.make<func::CallOp>(callee, in).getResult(0);
  refuse(op, "the name " + op.getSymbol() + " stands for two functions");
  return b.zero(elementType);
}

/// Takes operands of a type that upstream can compute in.
Value Exporter::computeReal(Operation *op, Values in) {
  if (isa<tt::PreciseDivOp>(op))
    return b.make<arith::DivFOp>(in[0], in[1]);
  if (isa<tt::PreciseSqrtOp>(op))
    return b.make<math::SqrtOp>(in[0]);
  if (auto clamp = dyn_cast<tt::ClampOp>(op)) {
    if (clamp.getPropagateNan() == tt::NanRule::Propagate)
      return b.make<arith::MinimumFOp>(b.make<arith::MaximumFOp>(in[0], in[1]),
                                       in[2]);
    return b.make<arith::MinNumFOp>(b.make<arith::MaxNumFOp>(in[0], in[1]),
                                    in[2]);
  }
  Type elementType = elementOf(op->getResult(0));
  return b
      .recreate(op, in,
                isa<FloatType>(elementType) ? in[0].getType() : elementType)
      ->getResult(0);
}

Value Exporter::compute(Operation *op, Values in) {
  if (in.size() == 2)
    if (Value result = scalar::divideOrShift(b, op, in[0], in[1]))
      return result;
  Type to = exportedType(elementOf(op->getResult(0)));
  auto same = [&] { return b.recreate(op, in, to)->getResult(0); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](tt::ExternOp call) { return callExternal(call, in); })
      .Case([&](tt::AddPtrOp add) {
        Value step = b.resize(in[1], 64);
        if (!roots.contains(add.getResult()))
          step = b.with<arith::MulIOp>(
              step, bytesOf(pointeeOf(elementOf(add.getType()))));
        return b.fold<arith::AddIOp>(in[0], step);
      })
      .Case<tt::IntToPtrOp, tt::PtrToIntOp>([&](auto) { return in[0]; })
      .Case<tt::BitcastOp, arith::BitcastOp>(
          [&](auto) { return b.createOrFold<arith::BitcastOp>(to, in[0]); })
      .Case([&](arith::SelectOp) { return same(); })
      .Case([&](tt::MulHighOp) {
        return b.make<arith::MulUIExtendedOp>(in[0], in[1]).getHigh();
      })
      .Case([&](tt::FpToFpOp cast) {
        return convertFloat(b, in[0], to,
                            cast.getRounding() == tt::Rounding::TowardZero);
      })
      .Case([&](arith::ExtFOp) { return convertFloat(b, in[0], to); })
      .Case([&](arith::TruncFOp) { return convertFloat(b, in[0], to); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        return floatToInteger(b, in[0], to, isa<arith::FPToSIOp>(op));
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) {
        return integerToFloat(b, in[0], to, isa<arith::SIToFPOp>(op));
      })
      .Default([&](Operation *) -> Value {
        if (!isa<FloatType>(in[0].getType()))
          return same();
        if (isFloat8(in[0].getType()) && isa<arith::NegFOp, math::AbsFOp>(op)) {
          Value bits = b.make<arith::BitcastOp>(b.getI8Type(), in[0]);
          return Value(b.make<arith::BitcastOp>(
              to, scalar::changeSign(b, bits, to, isa<arith::NegFOp>(op))));
        }
        for (Value &element : in)
          if (isFloat8(element.getType()))
            element = convertFloat(b, element, b.getF32Type());
        Value result = computeReal(op, in);
        return isFloat8(to) ? convertFloat(b, result, to) : result;
      });
}

Values Exporter::emitElementwise(Operation *op) {
  if (isa<tt::InlineAsmOp>(op))
    return refuse(op, "inline assembly is for one device, and cannot be "
                      "exported");
  if (op->getNumResults() != 1)
    return refuse(op, op->getName().getStringRef() + " cannot be exported");
  if (auto cast = dyn_cast<arith::TruncFOp>(op); cast && cast.getRoundingmode())
    return refuse(op, "arith.truncf with a rounding mode cannot be exported; "
                      "use tt.fp_to_fp");
  Type type = exportedType(op->getResult(0).getType());
  if (!isTile(type))
    return {compute(op, valuesOf(op->getOperands()))};
  if (!isMemoryEffectFree(op))
    return {gather(op, {}, {}, [&](const Values &at) {
      Values in;
      for (Value operand : op->getOperands())
        in.push_back(elementAt(operand, at));
      return compute(op, in);
    })};

  // An operand that is the same in every element is a scalar in the body.
  Values in, tensors;
  for (Value operand : op->getOperands()) {
    bool isUniform = !isTile(operand) || uniformConstant(operand) ||
                     operand.getDefiningOp<tt::SplatOp>();
    in.push_back(isUniform ? elementAt(operand, {}) : Value());
    if (!isUniform)
      tensors.push_back((*this)[operand]);
  }
  return b.map(tensors, shapeOf(type), elementOf(type),
               [&](ValueRange elements) {
                 auto next = elements.begin();
                 for (Value &element : in)
                   element = element ? element : *next++;
                 return Values{compute(op, in)};
               });
}

} // namespace anytile::linalg_export
