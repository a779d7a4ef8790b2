#include "Dialect/TritonGPU/TritonGPU.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#define GET_TYPEDEF_CLASSES
#include "Dialect/TritonGPU/Types.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/TritonGPU/Ops.cpp.inc"

namespace anytile::ttg {

/// `<64x32xf16, #shared, #smem, mutable>`, of which only the tile is kept.
Type SharedType::parse(AsmParser &parser) {
  Shape shape;
  Type elementType;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(elementType))
    return {};
  Attribute ignored;
  while (succeeded(parser.parseOptionalComma()))
    if (failed(parser.parseOptionalKeyword("mutable")) &&
        parser.parseAttribute(ignored))
      return {};
  auto tile =
      parser.getChecked<RankedTensorType>(shape, elementType, Attribute());
  return !tile || parser.parseGreater() ? Type()
                                        : get(parser.getContext(), tile);
}

void SharedType::print(AsmPrinter &printer) const {
  printer << "<";
  printer.printDimensionList(shapeOf(getTile()));
  printer << "x" << elementOf(getTile()) << ">";
}

/// `all` or `local|global_read`, say. Each is taken as a full barrier.
ParseResult BarrierOp::parse(OpAsmParser &parser, OperationState &) {
  for (std::string space; succeeded(parser.parseKeywordOrString(&space));)
    if (failed(parser.parseOptionalVerticalBar()))
      return success();
  return failure();
}

void BarrierOp::print(OpAsmPrinter &printer) { printer << " all"; }

namespace {

template <typename Self>
struct EncodingDialect : Dialect {
  explicit EncodingDialect(MLIRContext *context)
      : Dialect(Self::getDialectNamespace(), context, TypeID::get<Self>()) {}

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    StringRef kind;
    NamedAttrList parameters;
    if (parser.parseKeyword(&kind))
      return {};
    if (succeeded(parser.parseOptionalLess()) &&
        (parser.parseOptionalAttrDict(parameters) || parser.parseGreater()))
      return {};
    parameters.set("kind", parser.getBuilder().getStringAttr(kind));
    return parameters.getDictionary(getContext());
  }
};

struct GpuDialect : EncodingDialect<GpuDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GpuDialect)
  static constexpr StringLiteral getDialectNamespace() { return "ttg"; }

  explicit GpuDialect(MLIRContext *context) : EncodingDialect(context) {
    addTypes<SharedType>();
    addOperations<ConvertLayoutOp, LocalAllocOp, LocalLoadOp, LocalDeallocOp,
                  BarrierOp>();
  }

  Type parseType(DialectAsmParser &parser) const override {
    StringRef mnemonic;
    Type type;
    SMLoc start = parser.getCurrentLocation();
    if (!generatedTypeParser(parser, &mnemonic, type).has_value())
      parser.emitError(start)
          << "the type ttg." << mnemonic << " is not supported";
    return type;
  }

  void printType(Type type, DialectAsmPrinter &printer) const override {
    (void)generatedTypePrinter(type, printer);
  }
};

struct IntelDialect : EncodingDialect<IntelDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IntelDialect)
  static constexpr StringLiteral getDialectNamespace() { return "ttig"; }

  explicit IntelDialect(MLIRContext *context) : EncodingDialect(context) {
    addOperations<PrefetchOp>();
  }
};

struct OldIntelDialect : EncodingDialect<OldIntelDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OldIntelDialect)
  static constexpr StringLiteral getDialectNamespace() {
    return "triton_intel_gpu";
  }

  explicit OldIntelDialect(MLIRContext *context) : EncodingDialect(context) {
    addOperations<OldPrefetchOp>();
  }
};

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<GpuDialect, IntelDialect, OldIntelDialect>();
}

} // namespace anytile::ttg
