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

/// `#tt.cache_policy<key = word, ...>`, as a dictionary.
Attribute TritonDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  NamedAttrList words;
  auto parseOne = [&]() -> ParseResult {
    StringRef key, word;
    if (parser.parseKeyword(&key) || parser.parseEqual() ||
        parser.parseKeyword(&word))
      return failure();
    words.set(key, parser.getBuilder().getStringAttr(word));
    return success();
  };
  if (parser.parseKeyword("cache_policy") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseOne))
    return {};
  return words.getDictionary(getContext());
}

/// Triton 3.9 names its address spaces, all of which are global memory.
Type PointerType::parse(AsmParser &parser) {
  Type pointee;
  int space = 1;
  std::string name;
  if (parser.parseLess() || parser.parseType(pointee) ||
      (succeeded(parser.parseOptionalComma()) &&
       failed(parser.parseOptionalString(&name)) &&
       parser.parseInteger(space)) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), pointee, space);
}

void PointerType::print(AsmPrinter &printer) const {
  printer << "<" << getPointee();
  if (getAddressSpace() != 1)
    printer << ", " << getAddressSpace();
  printer << ">";
}

/// `<tensor<8x16xf16>>` or, since Triton 3.8, `<8x16xf16>` and `<8x16xf16,
/// #shared>`.
Type DescriptorType::parse(AsmParser &parser) {
  Shape shape;
  Type type;
  Attribute layout;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(type) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(layout)) ||
      parser.parseGreater())
    return {};
  auto block =
      shape.empty() ? dyn_cast<RankedTensorType>(type) : RankedTensorType();
  if (!block)
    block =
        parser.getChecked<RankedTensorType>(start, shape, type, Attribute());
  return block ? get(parser.getContext(), block) : Type();
}

void DescriptorType::print(AsmPrinter &printer) const {
  printer << "<" << Type(getBlock()) << ">";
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
