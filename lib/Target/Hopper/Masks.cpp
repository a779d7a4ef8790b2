// Takes masks out of the rounds that do not need them.
//
// A causal mask, `row >= first + column`, costs two instructions for each score
// but hides something only on the diagonal. Its address forms give the least
// `row - first - column` in the tile as a scalar, and one branch on that skips
// the mask.

#include "Analysis/AddressAnalysis.h"
#include "Target/Hopper/Hopper.h"
#include "Transforms/ExprEmitter.h"

namespace anytile::hopper {

constexpr unsigned kMaxMaskDepth = 16;

static Expr alwaysCompares(arith::CmpIOp compare, bool truth,
                           AddressAnalysis &analysis) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate =
      truth ? compare.getPredicate()
            : arith::invertPredicate(compare.getPredicate());
  unsigned bits = bitsOf(compare.getLhs().getType());
  Expr never = analysis.getPool().constant(0);
  if (predicate == eq || predicate == ne || bits == 1)
    return never;
  Form low = analysis.formOf(compare.getLhs()),
       high = analysis.formOf(compare.getRhs());
  if (!low.isStrided() || !high.isStrided())
    return never;
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(low, high);
  ArrayRef<int64_t> shape = shapeOf(compare.getType());
  bool isUnsigned = llvm::is_contained({ult, ule, ugt, uge}, predicate);
  Form gap =
      high.exact(shape, bits, isUnsigned) +
      low.exact(shape, bits, isUnsigned) * analysis.getPool().constant(-1);
  Bounds bounds = gap.bounds(shape);
  bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);
  return gap.guard & bounds.guard & atLeast(bounds.lowest, isStrict ? 1 : 0);
}

/// A condition under which every element of a mask is `truth`.
static Expr isAlways(Value mask, bool truth, AddressAnalysis &analysis,
                     unsigned depth = 0) {
  ExprPool &pool = analysis.getPool();
  if (!isTile(mask) || uniformConstant(mask))
    return equal(pool.scalar(mask), truth ? 1 : 0);
  Operation *op = mask.getDefiningOp();
  if (!op || depth > kMaxMaskDepth)
    return pool.constant(0);
  auto operand = [&](unsigned number, bool wanted) {
    return isAlways(op->getOperand(number), wanted, analysis, depth + 1);
  };
  if (isa<tt::SplatOp>(op) || axisPlaces(op))
    return operand(0, truth);
  if (isa<arith::AndIOp, arith::OrIOp>(op)) {
    Expr lhs = operand(0, truth), rhs = operand(1, truth);
    return isa<arith::AndIOp>(op) == truth ? lhs & rhs : max(lhs, rhs);
  }
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return operand(0, !truth);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return alwaysCompares(compare, truth, analysis);
  return pool.constant(0);
}

/// The arm that most rounds are taken to choose: the one that is not a
/// constant, or else the zero.
static bool usualTruthOf(arith::SelectOp select) {
  if (!uniformConstant(select.getTrueValue()))
    return true;
  return uniformConstant(select.getFalseValue()) &&
         !matchPattern(select.getFalseValue(), m_AnyZeroFloat());
}

static Operation *onlyUserInBlock(Operation *op) {
  Operation *user = op->hasOneUse() ? *op->user_begin() : nullptr;
  return user && user->getBlock() == op->getBlock() ? user : nullptr;
}

/// The ops that go inside the branch, in order. Where a mask is a bias, as in
/// `score * scale + where(mask, 0, -inf)`, they include the sum and the
/// product, so that the usual arm is still one fused instruction.
static SmallVector<Operation *> maskedOpsOf(arith::SelectOp select,
                                            Value usual) {
  SmallVector<Operation *> ops = {select};
  if (!uniformConstant(usual))
    return ops;
  Operation *user = onlyUserInBlock(select);
  for (; user && axisPlaces(user); user = onlyUserInBlock(user))
    ops.push_back(user);
  if (!isa_and_nonnull<arith::AddFOp>(user))
    return {};
  for (Value operand : user->getOperands())
    if (auto product = operand.getDefiningOp<arith::MulFOp>();
        product && onlyUserInBlock(product))
      ops.push_back(product);
  ops.push_back(user);
  return ops;
}

static void branchAround(arith::SelectOp select, bool truth, Expr isUsual) {
  Value usual = truth ? select.getTrueValue() : select.getFalseValue();
  SmallVector<Operation *> ops = maskedOpsOf(select, usual);
  if (ops.empty())
    return;
  Value result = ops.back()->getResult(0);
  if (rankOf(result) != 2 || llvm::is_contained(shapeOf(result), 1))
    return;
  TileBuilder b(ops.back());
  Value condition = ExprEmitter(b).truth(isUsual);
  auto branch =
      b.make<scf::IfOp>(result.getType(), condition, /*withElseRegion=*/true);
  for (Block *arm : {branch.thenBlock(), branch.elseBlock()}) {
    b.setInsertionPointToStart(arm);
    IRMapping mapping;
    for (Operation *op : ops) {
      if (op == select && arm == branch.thenBlock())
        mapping.map(select.getResult(), usual);
      else
        b.clone(*op, mapping);
    }
    b.make<scf::YieldOp>(mapping.lookup(result));
  }
  result.replaceAllUsesWith(branch.getResult(0));
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

void skipMasks(tt::FuncOp kernel) {
  AddressAnalysis analysis(kernel);
  SmallVector<std::tuple<arith::SelectOp, bool, Expr>> masks;
  kernel.walk([&](arith::SelectOp select) {
    if (!isTile(select.getCondition()) || !isa<FloatType>(elementOf(select)) ||
        !select->getParentOfType<scf::ForOp>())
      return;
    bool truth = usualTruthOf(select);
    Expr isUsual = isAlways(select.getCondition(), truth, analysis);
    if (!isUsual.is(0))
      masks.emplace_back(select, truth, isUsual);
  });
  for (auto [select, truth, isUsual] : masks)
    branchAround(select, truth, isUsual);
}

} // namespace anytile::hopper
