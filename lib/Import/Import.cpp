#include "Import/Import.h"

#include "Dialect/TritonGPU/TritonGPU.h"
#include "Import/Intermediate.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace anytile {

constexpr size_t kMaxRank = 24;

void registerInputDialects(DialectRegistry &registry) {
  registry.insert<tt::TritonDialect, tile::TileDialect, arith::ArithDialect,
                  math::MathDialect, scf::SCFDialect, cf::ControlFlowDialect,
                  ub::UBDialect, tensor::TensorDialect, gpu::GPUDialect,
                  LLVM::LLVMDialect>();
  ttg::registerDialects(registry);
}

static bool isElementType(Type type) {
  while (auto pointer = dyn_cast<tt::PointerType>(type))
    type = pointer.getPointee();
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, bitsOf(type));
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type,
             Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
             Float8E5M2FNUZType>(type);
}

static LogicalResult checkType(Location location, Type type) {
  if (Type block = blockOf(type))
    type = block;
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!type.isIndex() && !isElementType(tile ? tile.getElementType() : type))
    return emitError(location) << "the type " << type << " is not supported";
  if (!tile)
    return success();
  ArrayRef<int64_t> shape = tile.getShape();
  if (shape.empty() || shape.size() > kMaxRank ||
      *llvm::min_element(shape) <= 0)
    return emitError(location)
           << "a tile needs 1 to " << kMaxRank
           << " axes, each of a positive constant extent: " << type;
  if (countElements(shape) > kMaxElements)
    return emitError(location)
           << type << " has more than " << kMaxElements << " elements";
  return success();
}

static bool isKnownOp(Operation *op) {
  if (isa<tile::LoadOp, tile::StoreOp, tile::PrefetchOp, tile::LiveRowsOp>(op))
    return false;
  return isa_and_nonnull<tt::TritonDialect, tile::TileDialect,
                         arith::ArithDialect, math::MathDialect>(
             op->getDialect()) ||
         isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
             scf::ConditionOp, cf::BranchOp, cf::CondBranchOp, ub::PoisonOp,
             tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::ExtractOp,
             tensor::InsertOp, tensor::EmptyOp>(op) ||
         isa<ttg::BarrierOp>(op) || isBarrier(op) || isAssumption(op);
}

static LogicalResult checkOp(Operation *op) {
  if (!isKnownOp(op))
    return emitError(op->getLoc()) << op->getName() << " is not supported";
  auto function = dyn_cast<tt::FuncOp>(op);
  if (function && function.isExternal())
    return emitError(op->getLoc())
           << "the function " << function.getSymNameAttr() << " has no body";
  if (!function && !op->getParentOfType<tt::FuncOp>())
    return emitError(op->getLoc())
           << op->getName() << " must be inside a function";
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (!isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(
            constant.getValue()))
      return emitError(op->getLoc()) << "a constant must list its values";
  SmallVector<Type> types(op->getResultTypes());
  if (function)
    llvm::append_range(types, function.getResultTypes());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(types, block.getArgumentTypes());
  for (Type type : types)
    if (failed(checkType(op->getLoc(), type)))
      return failure();
  return success();
}

/// What remains to check once the markers are gone.
static LogicalResult checkElementwise(Operation *op) {
  if (!isElementwise(op))
    return success();
  if (op->getNumResults() == 0)
    return emitError(op->getLoc()) << op->getName() << " needs a result";
  bool isSelect = isa<arith::SelectOp>(op);
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  for (Value value : llvm::concat<Value>(op->getOperands().drop_front(isSelect),
                                         op->getResults()))
    if (shapeOf(value) != shape || (!isSelect && blockOf(value.getType())))
      return emitError(op->getLoc())
             << op->getName() << " cannot take " << value.getType() << " here";
  return success();
}

static LogicalResult checkEach(ModuleOp module,
                               function_ref<LogicalResult(Operation *)> check) {
  auto visit = [&](Operation *op) {
    return WalkResult(op == module ? success() : check(op));
  };
  return failure(module->walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

/// A file may hold several modules, one after another.
static void mergeModules(ModuleOp module) {
  SymbolTable symbols(module);
  for (ModuleOp inner : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
    SymbolTable own(inner);
    auto functions = llvm::to_vector(inner.getOps<tt::FuncOp>());
    for (tt::FuncOp function : functions)
      if (symbols.lookup(function.getSymName()))
        (void)own.renameToUnique(function, &symbols);
    for (tt::FuncOp function : functions) {
      function->remove();
      symbols.insert(function);
    }
    if (module->getDiscardableAttrs().empty())
      module->setDiscardableAttrs(inner->getDiscardableAttrDictionary());
    if (inner.getBody()->empty())
      inner.erase();
  }
}

static LogicalResult admit(ModuleOp module,
                           function_ref<LogicalResult(Operation *)> check) {
  mergeModules(module);
  locateConstants(module);
  if (failed(dropEncodings(module)) || failed(checkEach(module, check)))
    return failure();
  translateVersions(module);
  return success(succeeded(translateOps(module)) &&
                 succeeded(checkEach(module, checkElementwise)) &&
                 succeeded(verify(module)));
}

LogicalResult admitModule(ModuleOp module) { return admit(module, checkOp); }

template <typename Op>
static LogicalResult checkTileAccess(Op op) {
  size_t rank = rankOf(op.getPtr());
  if (!op->template getParentOfType<tt::FuncOp>() ||
      op.getLower().size() != rank || op.getUpper().size() != rank ||
      op.getStrides().size() != rank || op.getWrapPoints().size() % 3 != 0)
    return emitError(op.getLoc())
           << op->getName()
           << " must be in a function, with two bounds and a stride for each "
              "axis, and three numbers for each wrap point";
  return success();
}

LogicalResult admitIntermediate(ModuleOp module) {
  return admit(module, [](Operation *op) {
    if (auto load = dyn_cast<tile::LoadOp>(op))
      return checkTileAccess(load);
    if (isa<tile::PrefetchOp, tile::LiveRowsOp>(op) &&
        op->getParentOfType<tt::FuncOp>())
      return success();
    auto store = dyn_cast<tile::StoreOp>(op);
    return store ? checkTileAccess(store) : checkOp(op);
  });
}

OwningOpRef<ModuleOp> parseModule(MLIRContext &context, StringRef text,
                                  StringRef name) {
  DialectRegistry registry;
  registerInputDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<tile::TileDialect>();
  FailureOr<StringRef> admitted = admitText(context, text, name);
  if (failed(admitted))
    return {};
  // The lexer needs a terminating zero, which a string has.
  std::string source = admitted->str();
  auto module = parseSourceString<ModuleOp>(
      source, ParserConfig(&context, /*verifyAfterParse=*/false), name);
  // The verifiers of ops that we have no use for are not trusted with bad
  // input.
  auto checkName = [](Operation *op) -> LogicalResult {
    StringRef dialect = op->getName().getDialectNamespace();
    if (isKnownOp(op) || isa<ModuleOp>(op) ||
        llvm::is_contained({"ttg", "ttig", "triton_intel_gpu"}, dialect))
      return success();
    return emitError(op->getLoc()) << op->getName() << " is not supported";
  };
  if (!module || failed(checkEach(*module, checkName)) ||
      failed(verify(*module)))
    return {};
  return module;
}

OwningOpRef<ModuleOp> importModule(MLIRContext &context, StringRef text,
                                   StringRef name) {
  OwningOpRef<ModuleOp> module = parseModule(context, text, name);
  if (!module || failed(admitModule(*module)))
    return {};
  return module;
}

std::string printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

} // namespace anytile
