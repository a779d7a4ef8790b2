#include "Transforms/Flattener.h"

namespace anytile {

SmallVector<Type> Flattener::flattenTypes(ValueRange values, bool atBoundary) {
  SmallVector<Type> types;
  for (Value value : values)
    llvm::append_range(
        types, partTypes(value.getType(), atBoundary ? Value() : value));
  return types;
}

void Flattener::bindAll(ValueRange values, ValueRange parts, bool atBoundary) {
  for (Value value : values) {
    size_t count = flattenTypes(value, atBoundary).size();
    bind(value, parts.take_front(count), atBoundary);
    parts = parts.drop_front(count);
  }
  assert(parts.empty() && "each part belongs to a value");
}

LogicalResult Flattener::visitRegion(Region &region, bool atBoundary) {
  if (region.empty())
    return success();
  Block &block = region.front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  auto arguments = llvm::to_vector_of<Value>(block.getArguments());
  for (Value argument : arguments)
    for (Type type : flattenTypes(argument, atBoundary))
      block.addArgument(type, argument.getLoc());
  b.setInsertionPointToStart(&block);
  bindAll(arguments, block.getArguments().drop_front(arguments.size()),
          atBoundary);
  staleArguments.emplace_back(&block, arguments.size());
  for (Operation *op : ops)
    if (failed(visit(op)))
      return failure();
  return success();
}

LogicalResult Flattener::visit(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  bool atBoundary = isa<tt::CallOp, tt::ReturnOp>(op);
  if (!atBoundary && !isa<scf::SCFDialect>(op->getDialect())) {
    FailureOr<bool> done = rewrite(op);
    if (succeeded(done) && *done)
      replaced.push_back(op);
    return done;
  }
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    llvm::append_range(operands, partsOf(operand, atBoundary));
  if (op->hasTrait<OpTrait::IsTerminator>()) {
    op->setOperands(operands);
    return success();
  }
  Operation *copy =
      b.recreate(op, operands, flattenTypes(op->getResults(), atBoundary));
  bindAll(op->getResults(), copy->getResults(), atBoundary);
  replaced.push_back(op);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    to.takeBody(from);
    if (failed(visitRegion(to, false)))
      return failure();
  }
  return success();
}

LogicalResult Flattener::visitFunction(tt::FuncOp function) {
  SmallVector<DictionaryAttr> attributes;
  for (BlockArgument argument : function.getArguments()) {
    SmallVector<Type> types = flattenTypes(argument, true);
    bool same = types.size() == 1 && types[0] == argument.getType();
    attributes.append(types.size(),
                      same ? function.getArgAttrDict(argument.getArgNumber())
                           : DictionaryAttr());
  }
  SmallVector<Type> results;
  for (Type type : function.getResultTypes())
    llvm::append_range(results, partTypes(type, {}));
  if (!llvm::equal(results, function.getResultTypes()))
    function.removeResAttrsAttr();
  function.setFunctionType(
      b.getFunctionType(flattenTypes(function.getArguments(), true), results));
  function.setAllArgAttrs(attributes);
  b.setLoc(function.getLoc());
  return visitRegion(function.getBody(), true);
}

LogicalResult Flattener::run() {
  for (auto function : module.getOps<tt::FuncOp>())
    if (failed(visitFunction(function)))
      return failure();
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  for (auto [block, count] : staleArguments)
    block->eraseArguments(0, count);
  return success();
}

} // namespace anytile
