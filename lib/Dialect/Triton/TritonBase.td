// The Triton dialect's types and enums. Spellings and enum values are those of
// Triton's text form, which is the only interface between it and anytile.

#ifndef ANYTILE_TRITON_BASE
#define ANYTILE_TRITON_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Triton_Dialect : Dialect {
  let name = "tt";
  let cppNamespace = "::anytile::tt";
  let summary = "Triton's tile operations, at any shape";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"
  ];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
  }];
}

def Pointer : TypeDef<Triton_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let description = "An address or, when it points to a tensor, a block pointer.";
  let parameters = (ins "::mlir::Type":$pointee,
                        DefaultValuedParameter<"int", "1">:$addressSpace);
  let hasCustomAssemblyFormat = 1;
}

def Descriptor : TypeDef<Triton_Dialect, "Descriptor"> {
  let mnemonic = "tensordesc";
  let summary = "tensor descriptor";
  let parameters = (ins "::mlir::RankedTensorType":$block);
  let hasCustomAssemblyFormat = 1;
}

class TileOf<list<Type> types> : RankedTensorOf<types>;
class ElementsOf<list<Type> types> : AnyTypeOf<types # [TileOf<types>]>;

def Tile : TileOf<[AnySignlessInteger, AnyFloat, Pointer]>;
def IntTile : TileOf<[AnySignlessInteger]>;
def NumberTile : TileOf<[AnySignlessInteger, AnyFloat]>;
def Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat, Pointer]>;
def Elements : ElementsOf<[AnySignlessInteger, AnyFloat, Pointer]>;
def Bools : ElementsOf<[I1]>;
def Ints : ElementsOf<[AnySignlessInteger]>;
def Floats : ElementsOf<[AnyFloat]>;
def Pointers : ElementsOf<[Pointer]>;

class Case<string symbol, int value, string text> : I32EnumAttrCase<symbol, value, text>;
class TritonEnum<string name, list<I32EnumAttrCase> cases> : I32EnumAttr<name, "", cases> {
  let cppNamespace = "::anytile::tt";
}

def CacheModifier : TritonEnum<"CacheModifier", [
  Case<"None", 1, "none">, Case<"Ca", 2, "ca">, Case<"Cg", 3, "cg">, Case<"Wb", 4, "wb">,
  Case<"Cs", 5, "cs">, Case<"Wt", 6, "wt">, Case<"Cv", 7, "cv">]>;
def Eviction : TritonEnum<"Eviction", [
  Case<"Normal", 1, "evict_normal">, Case<"First", 2, "evict_first">,
  Case<"Last", 3, "evict_last">]>;
def Padding : TritonEnum<"Padding", [Case<"Zero", 1, "zero">, Case<"Nan", 2, "nan">]>;
def Ordering : TritonEnum<"Ordering", [
  Case<"Relaxed", 1, "relaxed">, Case<"Acquire", 2, "acquire">,
  Case<"Release", 3, "release">, Case<"AcquireRelease", 4, "acq_rel">]>;
def Scope : TritonEnum<"Scope", [
  Case<"Gpu", 1, "gpu">, Case<"Cta", 2, "cta">, Case<"System", 3, "sys">]>;
def AtomicKind : TritonEnum<"AtomicKind", [
  Case<"And", 1, "and">, Case<"Or", 2, "or">, Case<"Xor", 3, "xor">, Case<"Add", 4, "add">,
  Case<"FAdd", 5, "fadd">, Case<"Max", 6, "max">, Case<"Min", 7, "min">,
  Case<"UMax", 8, "umax">, Case<"UMin", 9, "umin">, Case<"Exchange", 10, "exch">]>;
def DescriptorReduceKind : TritonEnum<"DescriptorReduceKind", [
  Case<"Add", 1, "add">, Case<"Min", 2, "min">, Case<"Max", 3, "max">, Case<"Inc", 4, "inc">,
  Case<"Dec", 5, "dec">, Case<"And", 6, "and">, Case<"Or", 7, "or">, Case<"Xor", 8, "xor">]>;
def GridAxis : TritonEnum<"GridAxis", [Case<"X", 0, "x">, Case<"Y", 1, "y">, Case<"Z", 2, "z">]>;
def Rounding : TritonEnum<"Rounding", [
  Case<"TowardZero", 0, "rtz">, Case<"Nearest", 1, "rtne">]>;
def NanRule : TritonEnum<"NanRule", [
  Case<"Ignore", 0, "none">, Case<"Propagate", 0xFFFF, "all">]>;
def Precision : TritonEnum<"Precision", [
  Case<"Tf32", 0, "tf32">, Case<"Tf32x3", 1, "tf32x3">, Case<"Ieee", 2, "ieee">,
  Case<"Bf16x3", 3, "bf16x3">, Case<"Bf16x6", 4, "bf16x6">]>;
def ScaledFormat : TritonEnum<"ScaledFormat", [
  Case<"E4m3", 0, "e4m3">, Case<"E5m2", 1, "e5m2">, Case<"E2m3", 2, "e2m3">,
  Case<"E3m2", 3, "e3m2">, Case<"E2m1", 4, "e2m1">, Case<"Bf16", 5, "bf16">,
  Case<"Fp16", 6, "fp16">]>;

// `derived` has the type that `transform` makes of the type of `source`.
class Derives<string derived, string source, string transform>
    : TypesMatchWith<derived # " has the type that " # source # " calls for", source, derived,
                     "::anytile::" # transform # "($_self)">;
class DerivesIfPresent<string derived, string source, string transform>
    : OptionalTypesMatchWith<derived # " has the type that " # source # " calls for", source,
                             derived, "::anytile::" # transform # "($_self)">;

#endif
