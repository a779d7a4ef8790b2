#include "Transforms/Merge/Forms.h"

#include "Analysis/AddressAnalysis.h"
#include "Transforms/MergePoints.h"

namespace anytile::merge {

static bool isMatrixProduct(Operation *op) {
  return isa<tt::DotOp>(op) && rankOf(op->getResult(0)) == 2;
}

/// Inline assembly that packs elements could pack those of two members.
static bool isElementByElement(Operation *op) {
  if (auto assembly = dyn_cast<tt::InlineAsmOp>(op))
    return assembly.getPackedElement() == 1;
  return isElementwise(op) || isa<tt::LoadOp, tt::StoreOp>(op);
}

/// Where an axis of an operand of `op` lies in its results, or `kPlain`.
static Form placeOf(Form axis, Operation *op) {
  if (std::optional<SmallVector<int>> places = axisPlaces(op))
    return (*places)[axis];
  if (auto reduce = dyn_cast<tt::ReduceOp>(op)) {
    auto reduced = static_cast<Form>(reduce.getAxis());
    if (axis == reduced)
      return kPlain;
    return axis < reduced ? axis : axis - 1;
  }
  if (auto scan = dyn_cast<tt::ScanOp>(op))
    return std::cmp_equal(axis, scan.getAxis()) ? kPlain : axis;
  return isElementByElement(op) ? axis : kPlain;
}

/// Whether the combiner of `op` could fail on rows that mean nothing.
static bool mayFault(Operation *op) {
  auto visit = [](Operation *inner) {
    return isIntegerDivision(inner) || isa<tt::LoadOp, scf::WhileOp>(inner)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

Forms::Forms(Block &block) : varying(findVarying(block, block.getArgument(0))) {
  findRows(block);
  block.walk([&](tt::StoreOp store) {
    needInputs(store, of(store)[0]);
    for (Operation *op = store->getParentOp(); op; op = op->getParentOp())
      for (Value control : controlsOf(op))
        need(control, kPlain);
  });
  while (!pending.empty()) {
    auto [value, form] = pending.pop_back_val();
    Operation *op = ownerOf(value);
    if (!op || !op->getBlock() || !block.findAncestorOpInBlock(*op))
      continue;
    if (!isControlFlow(op)) {
      needInputs(op, form);
      continue;
    }
    for (const MergePoint &mergePoint : mergePointsOf(op))
      if (llvm::is_contained(mergePoint.targets, value))
        need(mergePoint.targets[0], form);
    for (Value source : sourcesOf(value))
      need(source, form);
    for (Value control : controlsOf(op))
      need(control, kPlain);
  }
}

void Forms::findRows(Block &block) {
  SmallVector<std::pair<Value, Form>> found;
  DenseMap<OpOperand *, SmallVector<Value, 2>> targets;
  block.walk([&](Operation *op) {
    if (isMatrixProduct(op))
      found.emplace_back(op->getResult(0), 0);
    for (const MergePoint &mergePoint : mergePointsOf(op))
      for (OpOperand *source : mergePoint.sources)
        targets[source] = mergePoint.targets;
  });
  while (!found.empty()) {
    auto [value, axis] = found.pop_back_val();
    if (axis == kPlain || !rows.try_emplace(value, axis).second)
      continue;
    for (OpOperand &use : value.getUses()) {
      for (Value target : targets.lookup(&use))
        found.emplace_back(target, axis);
      for (Value result : use.getOwner()->getResults())
        found.emplace_back(result, placeOf(axis, use.getOwner()));
    }
  }
}

void Forms::need(Value value, Form form) {
  SmallVector<Form, 2> &forms = needed[value];
  if (llvm::is_contained(forms, form))
    return;
  forms.insert(llvm::upper_bound(forms, form), form);
  pending.emplace_back(value, form);
}

void Forms::needInputs(Operation *op, Form form) {
  if (form == kPlain) {
    for (Value input : inputsOf(op))
      need(input, kPlain);
    return;
  }
  std::optional<SmallVector<Form>> forms = operandsFor(op, form);
  if (!forms) {
    for (Value result : op->getResults())
      need(result, kPlain);
    return;
  }
  for (auto [operand, operandForm] : llvm::zip(op->getOperands(), *forms))
    need(operand, operandForm);
  for (Value captured : capturedBy(op))
    need(captured, kPlain);
}

ArrayRef<Form> Forms::of(Value value) const {
  auto found = needed.find(value);
  return found == needed.end() ? ArrayRef<Form>() : found->second;
}

SmallVector<Form> Forms::of(Operation *op) const {
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return {rows.lookup_or(store.getValue(), kPlain)};
  SmallVector<Form> forms;
  for (Value result : op->getResults())
    llvm::append_range(forms, of(result));
  llvm::sort(forms);
  forms.erase(llvm::unique(forms), forms.end());
  return forms;
}

bool Forms::runsInTurn(Operation *op) const {
  if (isMatrixProduct(op))
    return varies(op->getOperand(1));
  return llvm::any_of(controlsOf(op), [&](Value it) { return varies(it); });
}

std::optional<SmallVector<Form>> Forms::operandsFor(Operation *op,
                                                    Form axis) const {
  if (isa<tt::MakeRangeOp, ub::PoisonOp>(op) ||
      (isa<arith::ConstantOp>(op) && uniformConstant(op->getResult(0))))
    return SmallVector<Form>();
  if (isa<tt::SplatOp>(op))
    return SmallVector<Form>{kPlain};
  if (isMatrixProduct(op) && axis == 0)
    return SmallVector<Form>{0, kPlain, 0};
  if (isElementByElement(op))
    return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isTile(operand) ? axis : kPlain;
    });
  if (op->getNumOperands() == 0 || mayFault(op) ||
      llvm::any_of(capturedBy(op), [&](Value it) { return varies(it); }))
    return std::nullopt;
  ArrayRef<int64_t> source = shapeOf(op->getOperand(0));
  for (Form from = 0; std::cmp_less(from, source.size()); ++from)
    if (placeOf(from, op) == axis &&
        source[from] == shapeOf(op->getResult(0))[axis])
      return SmallVector<Form>(op->getNumOperands(), from);
  if (isa<tt::BroadcastOp>(op))
    return SmallVector<Form>{kPlain};
  return std::nullopt;
}

} // namespace anytile::merge
