// Writes the address analysis's findings into the IR, as `tile.load` and
// `tile.store` with their guards and bounds.

#include "Analysis/View.h"
#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace anytile {
namespace {

/// Emits formulas, as i64, before one op.
class ExprEmitter {
public:
  explicit ExprEmitter(TileBuilder &b) : b(b) {}

  Value operator()(Expr expr) {
    Value value = emitted.lookup(expr.operator->());
    if (!value) {
      value = emit(expr);
      emitted[expr.operator->()] = value;
    }
    return value;
  }

  Value truth(Expr expr) { return b.resize((*this)(expr), 1); }

private:
  Value widen(Value value) {
    Type type = withElement(value.getType(), b.getI64Type());
    if (isa<tt::PointerType>(elementOf(value)))
      return b.make<tt::PtrToIntOp>(type, value);
    return elementOf(value).isInteger(1) ? b.make<arith::ExtUIOp>(type, value)
                                         : b.resize(value, 64);
  }

  template <typename Op>
  Value extreme(Value tile) {
    if (isa<tt::PointerType>(elementOf(tile)))
      tile = widen(tile);
    if (countLanes(shapeOf(tile)) == 1)
      tile = b.reshape(tile, {});
    while (isTile(tile))
      tile = b.reduce<Op>(tile, 0);
    return widen(tile);
  }

  Value emit(Expr expr) {
    SmallVector<Value, 3> in;
    for (const ExprNode *operand : expr->operands)
      if (operand)
        in.push_back((*this)(Expr(operand)));
    auto divisor = [&] {
      return b.createOrFold<arith::MaxSIOp>(in[1],
                                            b.integer(b.getI64Type(), 1));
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
      return widen(
          b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, in[0], in[1]));
    case ExprKind::Select:
      break;
    }
    return b.select(b.resize(in[0], 1), in[1], in[2]);
  }

  TileBuilder &b;
  DenseMap<const ExprNode *, Value> emitted;
};

} // namespace

/// Emits the `tile` op for an access, and returns the tile that a load gives.
static Value lower(Operation *op, const Access &access, const View &view,
                   unsigned runAxis) {
  TileBuilder b(op);
  ExprEmitter emit(b);
  // The axis of the runs becomes the inner one.
  auto order = llvm::to_vector(llvm::seq<int64_t>(view.shape.size()));
  std::swap(order[runAxis], order[innerAxis(view.shape)]);
  auto turn = [&](Value tile) {
    return b.transpose(tile, llvm::to_vector_of<int32_t>(order));
  };
  auto emitEach = [&](ArrayRef<Expr> exprs) {
    return llvm::map_to_vector(applyPermutation(exprs, order),
                               [&](Expr expr) { return emit(expr); });
  };
  SmallVector<Value> seams;
  for (const Wrapped &term : view.address.wrapped)
    if (term.axis == runAxis)
      seams.append({emit(term.start), emit(term.step), emit(term.period())});

  auto load = dyn_cast<tt::LoadOp>(op);
  Value value =
      load ? Value(load.getOther()) : cast<tt::StoreOp>(op).getValue();
  value = turn(value ? value : b.zero(load.getType()));
  Value pointers = turn(access.pointers),
        mask = turn(access.mask ? access.mask : b.boolean(view.shape, true));
  Value guard = emit.truth(view.guard), box = emit.truth(view.box);
  SmallVector<Value> from = emitEach(view.mask.lower),
                     to = emitEach(view.mask.upper),
                     strides = emitEach(view.strides);
  if (load)
    return turn(b.make<tile::LoadOp>(value.getType(), pointers, value, mask,
                                     guard, from, to, seams, box, strides,
                                     view.mask.holes));
  b.make<tile::StoreOp>(pointers, value, mask, guard, from, to, seams, box,
                        strides, view.mask.holes);
  return {};
}

void lowerAccesses(ModuleOp module) {
  AddressAnalysis analysis(module);
  SmallVector<std::pair<Operation *, Value>> lowered;
  module.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    if (!access || !access->movesInRuns)
      return;
    View view(analysis, *access);
    if (view.runAxis && !view.guard.is(0))
      lowered.emplace_back(op, lower(op, *access, view, *view.runAxis));
  });
  // Formulas name the old loads, so these stay until all have been emitted.
  for (auto [op, tile] : lowered) {
    if (tile)
      op->getResult(0).replaceAllUsesWith(tile);
    op->erase();
  }
}

} // namespace anytile
