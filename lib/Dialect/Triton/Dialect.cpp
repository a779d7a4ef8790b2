// The generated parts of the dialect, and its functions and effects.

#include "Dialect/Triton/Triton.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Dialect/Triton/Dialect.cpp.inc"
#include "Dialect/Triton/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Triton/Types.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Triton/Ops.cpp.inc"

namespace anytile::tt {

void TritonDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "Dialect/Triton/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Triton/Ops.cpp.inc"
      >();
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &result) {
  auto makeType = [](Builder &builder, ArrayRef<Type> inputs,
                     ArrayRef<Type> results,
                     function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name), makeType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addUnknownEffects(Effects &effects) {
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

void LoadOp::getEffects(Effects &effects) {
  if (getIsVolatile())
    addUnknownEffects(effects);
  else
    effects.emplace_back(MemoryEffects::Read::get());
}

void ExternOp::getEffects(Effects &effects) {
  if (!getPure())
    addUnknownEffects(effects);
}

void InlineAsmOp::getEffects(Effects &effects) {
  if (!getPure())
    addUnknownEffects(effects);
}

} // namespace anytile::tt
