#include "Transforms/ExprEmitter.h"

namespace anytile {

Value ExprEmitter::operator()(Expr expr) {
  Value value = emitted.lookup(expr.operator->());
  if (!value) {
    value = emit(expr);
    emitted[expr.operator->()] = value;
  }
  return value;
}

Value ExprEmitter::widen(Value value) {
  Type type = withElement(value.getType(), b.getI64Type());
  if (isa<tt::PointerType>(elementOf(value)))
    return b.make<tt::PtrToIntOp>(type, value);
  return elementOf(value).isInteger(1) ? b.make<arith::ExtUIOp>(type, value)
                                       : b.resize(value, 64);
}

template <typename Op>
Value ExprEmitter::extreme(Value tile) {
  if (isa<tt::PointerType>(elementOf(tile)))
    tile = widen(tile);
  if (countElements(shapeOf(tile)) == 1)
    tile = b.reshape(tile, {});
  while (isTile(tile))
    tile = b.reduce<Op>(tile, 0);
  return widen(tile);
}

Value ExprEmitter::emit(Expr expr) {
  SmallVector<Value, 3> in;
  for (const ExprNode *operand : expr->operands)
    if (operand)
      in.push_back((*this)(Expr(operand)));
  auto divisor = [&] {
    return b.createOrFold<arith::MaxSIOp>(in[1], b.integer(b.getI64Type(), 1));
  };
  switch (expr->kind) {
  case ExprKind::Constant:
    return b.integer(b.getI64Type(), expr->number);
  case ExprKind::Scalar:
    return widen(expr->value);
  case ExprKind::Lowest:
    return extreme<arith::MinSIOp>(expr->value);
  case ExprKind::Highest:
    return extreme<arith::MaxSIOp>(expr->value);
  case ExprKind::Narrow:
    return b.resize(b.resize(in[0], expr->number), 64);
  case ExprKind::Add:
    return b.make<arith::AddIOp>(in[0], in[1]);
  case ExprKind::Sub:
    return b.make<arith::SubIOp>(in[0], in[1]);
  case ExprKind::Mul:
    return b.make<arith::MulIOp>(in[0], in[1]);
  case ExprKind::Div:
    return b.make<arith::DivSIOp>(in[0], divisor());
  case ExprKind::Rem:
    return b.make<arith::RemSIOp>(in[0], divisor());
  case ExprKind::Min:
    return b.make<arith::MinSIOp>(in[0], in[1]);
  case ExprKind::Max:
    return b.make<arith::MaxSIOp>(in[0], in[1]);
  case ExprKind::Less:
    return widen(
        b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, in[0], in[1]));
  case ExprKind::Equal:
    return widen(b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, in[0], in[1]));
  case ExprKind::Select:
    break;
  }
  return b.select(b.resize(in[0], 1), in[1], in[2]);
}

} // namespace anytile
