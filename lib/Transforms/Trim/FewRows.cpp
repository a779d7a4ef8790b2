// Gives a loop of dots a second version, for when few of its rows are stored.
//
// With one token, a matmul's mask is `16 * m + i < 1`. That would let `trim`
// keep one row if `m` were known not to be negative, which a grouped order of
// programs hides. So the kernel tests it:
//
//   if 1 - 16 * m <= 1:  the rest of the kernel, storing only rows below 1
//   else:                the rest of the kernel

#include "Analysis/Polynomial.h"
#include "Analysis/View.h"
#include "Transforms/ExprEmitter.h"
#include "Transforms/Legalize/AxisClasses.h"
#include "Transforms/Trim/Trim.h"

namespace anytile {
namespace {

class RowSplitter {
public:
  RowSplitter(ModuleOp module, tt::DotOp dot)
      : dot(dot), extent(shapeOf(dot.getType())[rankOf(dot) - 2]),
        analysis(module), live(analysis.getPool().constant(0)) {
    legalize::AxisClasses classes(module, legalize::Policy::Pad,
                                  Device::defaultGpu());
    unsigned rows = classes.numberOf(dot, rankOf(dot) - 2);
    module.walk([&](Operation *op) {
      if (!isa<tt::StoreOp, tt::AtomicRmwOp>(op))
        return;
      for (unsigned axis : llvm::seq(rankOf(op->getOperand(0))))
        if (classes.numberOf(op->getOperand(0), axis) == rows)
          addWrite(op, axis);
    });
  }

  bool run() {
    if (expected <= 0 || expected >= extent || !needsTest)
      return false;
    Operation *first = findStart();
    if (!first || !makeAvailable(live, first))
      return false;
    split(first);
    return true;
  }

private:
  void addWrite(Operation *op, unsigned axis) {
    writes.emplace_back(op, axis);
    Value mask = Access::of(op).value_or(Access()).mask;
    if (!mask) {
      expected = extent;
      return;
    }
    MaskForm form = analysis.maskFormOf(mask);
    ExprPool &pool = analysis.getPool();
    live = max(
        live, pool.select(form.guard, form.upper[axis], pool.constant(extent)));
    // The rows that the first program stores.
    int64_t stored = extent;
    bool isAll = true;
    for (Polynomial limit :
         polynomials.limitsOf(form.upper[axis], extent, isAll))
      if (int64_t constant = limit.terms[{}]; constant > 0)
        stored = std::min(stored, constant);
    expected = std::max(expected, stored);
    needsTest |= !form.guard.is(1) || form.upper[axis]->highest > stored;
  }

  /// In the innermost block that holds the dot's loop and every write, the
  /// first op that makes a tile from more than indices.
  Operation *findStart() {
    Block *block = dot->getParentOfType<LoopLikeOpInterface>()->getBlock();
    for (Operation *write : llvm::make_first_range(writes))
      while (block && !block->findAncestorOpInBlock(*write))
        block = block->getParentOp()->getBlock();
    for (Operation &op : block->without_terminator())
      if (op.isAncestor(dot) ||
          (!isPure(&op) && llvm::any_of(op.getResultTypes(), [](Type type) {
            return isTile(type);
          })))
        return followsAWrite(&op) ? nullptr : &op;
    return nullptr;
  }

  /// Whether some write comes before this op, and so would be in neither
  /// version.
  bool followsAWrite(Operation *op) {
    return llvm::any_of(llvm::make_first_range(writes), [&](Operation *write) {
      return op->getBlock()->findAncestorOpInBlock(*write)->isBeforeInBlock(op);
    });
  }

  /// Moves the pure ops that a value comes from, if they are after `place`.
  bool makeAvailable(Value value, Operation *place, unsigned depth = 0) {
    Operation *op = value.getDefiningOp();
    Block *block = place->getBlock();
    if (value.getParentBlock() != block)
      return value.getParentRegion()->isProperAncestor(block->getParent());
    if (!op || op->isBeforeInBlock(place))
      return true;
    if (depth > kMaxScalarDepth || !isPure(op) || op->getNumRegions() > 0 ||
        !llvm::all_of(op->getOperands(), [&](Value operand) {
          return makeAvailable(operand, place, depth + 1);
        }))
      return false;
    op->moveBefore(place);
    return true;
  }

  bool makeAvailable(Expr expr, Operation *place) {
    SetVector<const ExprNode *> nodes;
    nodes.insert(expr.operator->());
    for (size_t index = 0; index < nodes.size(); ++index) {
      const ExprNode *node = nodes[index];
      if (node->value && !makeAvailable(node->value, place))
        return false;
      for (const ExprNode *operand : node->operands)
        if (operand)
          nodes.insert(operand);
    }
    return true;
  }

  void split(Operation *first) {
    Operation *end = first->getBlock()->getTerminator();
    TileBuilder b(first);
    Value isFew = ExprEmitter(b).truth(less(live, expected + 1));
    auto branch =
        b.make<scf::IfOp>(end->getOperandTypes(), isFew,
                          /*addThenBlock=*/true, /*addElseBlock=*/true);
    Block *general = branch.elseBlock();
    general->getOperations().splice(general->end(),
                                    first->getBlock()->getOperations(),
                                    first->getIterator(), end->getIterator());
    b.setInsertionPointToEnd(general);
    b.make<scf::YieldOp>(end->getOperands());
    end->setOperands(branch.getResults());

    IRMapping copies;
    b.setInsertionPointToEnd(branch.thenBlock());
    for (Operation &op : *general)
      b.clone(op, copies);
    for (auto [write, axis] : writes) {
      Operation *copy = copies.lookup(write);
      b.setInsertionPoint(copy);
      // Both kinds of write have their mask last.
      OpOperand &mask = copy->getOpOperands().back();
      Value isLive =
          b.compare(arith::CmpIPredicate::slt, b.range(extent), expected);
      mask.set(b.both(mask.get(), b.along(isLive, axis, shapeOf(mask.get()))));
    }
  }

  tt::DotOp dot;
  int64_t extent;
  AddressAnalysis analysis;
  Polynomials polynomials;
  /// The stores and atomics that have the dot's rows, each with that axis.
  SmallVector<std::pair<Operation *, unsigned>> writes;
  /// No row from here on is written.
  Expr live;
  int64_t expected = 0;
  bool needsTest = false;
};

} // namespace

bool splitOffFewRows(ModuleOp module) {
  tt::DotOp first;
  module.walk([&](tt::DotOp dot) {
    if (!first && dot->getParentOfType<LoopLikeOpInterface>())
      first = dot;
  });
  if (!first)
    return false;
  unshareIndices(module);
  return RowSplitter(module, first).run();
}

} // namespace anytile
