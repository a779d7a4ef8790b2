// Triton's operations, as Triton 3.6 prints them, with no power-of-two rule.
// The importer translates what later versions add: see `Import/Versions.cpp`.

#ifndef ANYTILE_TRITON_OPS
#define ANYTILE_TRITON_OPS

include "Dialect/Triton/TritonBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class TritonOp<string mnemonic, list<Trait> traits = []> : Op<Triton_Dialect, mnemonic, traits>;
class CheckedOp<string mnemonic, list<Trait> traits = []> : TritonOp<mnemonic, traits> {
  let hasVerifier = 1;
}

defvar Reads = MemoryEffects<[MemRead]>;
defvar Writes = MemoryEffects<[MemWrite]>;
defvar Updates = MemoryEffects<[MemRead, MemWrite]>;
defvar CacheHint = DefaultValuedAttr<CacheModifier, "::anytile::tt::CacheModifier::None">;
defvar EvictionHint = DefaultValuedAttr<Eviction, "::anytile::tt::Eviction::Normal">;
defvar CheckedAxes = DefaultValuedAttr<DenseI32ArrayAttr, "::llvm::ArrayRef<int32_t>{}">;
defvar Hints = "oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=` $evict) ";
defvar FromTo = " attr-dict `:` type($src) `->` type($result)";

//===----------------------------------------------------------------------===//
// Functions and the grid
//===----------------------------------------------------------------------===//

def FuncOp : TritonOp<"func", [FunctionOpInterface, IsolatedFromAbove,
                               HasParent<"::mlir::ModuleOp">]> {
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region AnyRegion:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::mlir::Region *getCallableRegion() { return isExternal() ? nullptr : &getBody(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
  }];
}

def CallOp : TritonOp<"call", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$args,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let results = (outs Variadic<AnyType>);
  let assemblyFormat = "$callee `(` $args `)` attr-dict `:` functional-type($args, results)";
}

class YieldLike<string mnemonic, string parent>
    : TritonOp<mnemonic, [Pure, Terminator, ReturnLike, HasParent<parent>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def ReturnOp : YieldLike<"return", "FuncOp"> { let hasVerifier = 1; }

class GridOp<string mnemonic> : TritonOp<mnemonic, [Pure]> {
  let arguments = (ins GridAxis:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}
def ProgramIdOp : GridOp<"get_program_id">;
def NumProgramsOp : GridOp<"get_num_programs">;

//===----------------------------------------------------------------------===//
// Element by element
//===----------------------------------------------------------------------===//

class CastOp<string mnemonic, Type from, Type to>
    : TritonOp<mnemonic, [Pure, Elementwise, SameOperandsAndResultShape]> {
  let arguments = (ins from:$src);
  let results = (outs to:$result);
  let assemblyFormat = !strconcat("$src", FromTo);
}
def IntToPtrOp : CastOp<"int_to_ptr", ElementsOf<[I64]>, Pointers>;
def PtrToIntOp : CastOp<"ptr_to_int", Pointers, ElementsOf<[I64]>>;
def BitcastOp : CastOp<"bitcast", Elements, Elements> { let hasVerifier = 1; }
def FpToFpOp : CastOp<"fp_to_fp", Floats, Floats> {
  let arguments = (ins Floats:$src, OptionalAttr<Rounding>:$rounding);
  let assemblyFormat = [{
    $src attr-dict (`,` `rounding` `=` $rounding^)? `:` type($src) `->` type($result)
  }];
}

class MathOp<string mnemonic, Type type, dag inputs, string syntax>
    : TritonOp<mnemonic, [Pure, Elementwise, SameOperandsAndResultType]> {
  let arguments = inputs;
  let results = (outs type:$result);
  let assemblyFormat = syntax # " attr-dict `:` type($result)";
}
def PreciseSqrtOp : MathOp<"precise_sqrt", Floats, (ins Floats:$x), "$x">;
def PreciseDivOp : MathOp<"precise_divf", Floats, (ins Floats:$x, Floats:$y), "$x `,` $y">;
def MulHighOp : MathOp<"mulhiui", Ints, (ins Ints:$x, Ints:$y), "$x `,` $y">;
def ClampOp : MathOp<"clampf", Floats,
                     (ins Floats:$x, Floats:$min, Floats:$max, NanRule:$propagateNan),
                     "$x `,` $min `,` $max `,` `propagateNan` `=` $propagateNan">;

def AddPtrOp : TritonOp<"addptr", [Pure, Elementwise, SameOperandsAndResultShape,
                                   AllTypesMatch<["ptr", "result"]>]> {
  let arguments = (ins Pointers:$ptr, Ints:$offset);
  let results = (outs Pointers:$result);
  let assemblyFormat = "$ptr `,` $offset attr-dict `:` type($result) `,` type($offset)";
}

// These two have no `Elementwise` trait, because the front end also uses the
// first as a marker with operands of any shape. The importer checks shapes.
class ForeignOp<string mnemonic>
    : TritonOp<mnemonic, [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]>;

def ExternOp : ForeignOp<"extern_elementwise"> {
  let arguments = (ins Variadic<Elements>:$args, StrAttr:$libname, StrAttr:$libpath,
                       StrAttr:$symbol, BoolAttr:$pure);
  let results = (outs Elements:$result);
  let assemblyFormat = "$args attr-dict `:` functional-type($args, $result)";
}

def InlineAsmOp : ForeignOp<"elementwise_inline_asm"> {
  let arguments = (ins StrAttr:$asm_string, StrAttr:$constraints, BoolAttr:$pure,
                       ConfinedAttr<I32Attr, [IntPositive]>:$packed_element,
                       Variadic<Elements>:$args);
  let results = (outs Variadic<Elements>:$result);
  let assemblyFormat = "$asm_string attr-dict ($args^ `:` type($args))? `->` type($result)";
}

def MapOp : TritonOp<"map_elementwise", [RecursiveMemoryEffects, SameOperandsAndResultShape]> {
  let arguments = (ins Variadic<Tile>:$srcs, ConfinedAttr<I32Attr, [IntPositive]>:$pack);
  let results = (outs Variadic<Tile>:$result);
  let regions = (region MinSizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}
def MapReturnOp : YieldLike<"map_elementwise.return", "MapOp">;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

def MakeRangeOp : CheckedOp<"make_range", [Pure]> {
  let arguments = (ins I32Attr:$start, I32Attr:$end);
  let results = (outs TileOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let extraClassDeclaration = "int64_t getFirst() { return getStartAttr().getInt(); }";
}

class ShapeOp<string mnemonic, dag inputs>
    : CheckedOp<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = inputs;
  let results = (outs Tile:$result);
  let assemblyFormat = !strconcat("$src", FromTo);
}
def SplatOp : ShapeOp<"splat", (ins Scalar:$src)> { let hasVerifier = 0; }
def ExpandDimsOp : ShapeOp<"expand_dims", (ins Tile:$src, I32Attr:$axis)>;
def BroadcastOp : ShapeOp<"broadcast", (ins Tile:$src)>;
def TransOp : ShapeOp<"trans", (ins Tile:$src, DenseI32ArrayAttr:$order)>;
def ReshapeOp : ShapeOp<"reshape", (ins Tile:$src, UnitAttr:$allow_reorder,
                                        UnitAttr:$efficient_layout)> {
  let assemblyFormat = !strconcat(
      "$src (`allow_reorder` $allow_reorder^)? (`efficient_layout` $efficient_layout^)?",
      FromTo);
}

def UnsplatOp : CheckedOp<"unsplat", [Pure, Derives<"result", "src", "elementOf">]> {
  let arguments = (ins Tile:$src);
  let results = (outs Scalar:$result);
  let assemblyFormat = "$src attr-dict `:` type($src)";
}

class PairOp<string mnemonic>
    : CheckedOp<mnemonic, [Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let arguments = (ins Tile:$lhs, Tile:$rhs);
  let results = (outs Tile:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
}
def CatOp : PairOp<"cat">;
def JoinOp : PairOp<"join">;

def SplitOp : CheckedOp<"split", [Pure, AllTypesMatch<["first", "second"]>]> {
  let arguments = (ins Tile:$src);
  let results = (outs Tile:$first, Tile:$second);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($first)";
}

def GatherOp : CheckedOp<"gather", [Pure]> {
  let arguments = (ins Tile:$src, IntTile:$indices, I32Attr:$axis, UnitAttr:$efficient_layout);
  let results = (outs Tile:$result);
  let assemblyFormat = "$src `[` $indices `]` attr-dict `:` functional-type(operands, results)";
}

//===----------------------------------------------------------------------===//
// Across elements
//===----------------------------------------------------------------------===//

class CombiningOp<string mnemonic>
    : CheckedOp<mnemonic, [RecursiveMemoryEffects, RecursivelySpeculatable, SameOperandsShape]> {
  let results = (outs Variadic<Elements>:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let hasRegionVerifier = 1;
}
def ReduceOp : CombiningOp<"reduce"> {
  let arguments = (ins Variadic<Tile>:$srcs, I32Attr:$axis);
}
def ScanOp : CombiningOp<"scan"> {
  let arguments = (ins Variadic<Tile>:$srcs, I32Attr:$axis, BoolAttr:$reverse);
}
def ReduceReturnOp : YieldLike<"reduce.return", "ReduceOp">;
def ScanReturnOp : YieldLike<"scan.return", "ScanOp">;

def HistogramOp : CheckedOp<"histogram", [Pure, DerivesIfPresent<"mask", "src", "maskOf">]> {
  let arguments = (ins IntTile:$src, Optional<Bools>:$mask);
  let results = (outs IntTile:$result);
  let assemblyFormat = !strconcat("$src (`,` $mask^)?", FromTo);
}

def DotOp : CheckedOp<"dot", [Pure, AllTypesMatch<["c", "result"]>]> {
  let arguments = (ins NumberTile:$a, NumberTile:$b, NumberTile:$c,
      DefaultValuedAttr<Precision, "::anytile::tt::Precision::Ieee">:$inputPrecision,
      DefaultValuedAttr<I32Attr, "0">:$maxNumImpreciseAcc);
  let results = (outs NumberTile:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $c (`,` `inputPrecision` `=` $inputPrecision^)? attr-dict
    `:` type($a) `*` type($b) `->` type($result)
  }];
}

def DotScaledOp : CheckedOp<"dot_scaled", [Pure, AttrSizedOperandSegments,
                                           AllTypesMatch<["c", "result"]>]> {
  let arguments = (ins NumberTile:$a, NumberTile:$b, TileOf<[AnyFloat]>:$c,
                       Optional<NumberTile>:$a_scale, Optional<NumberTile>:$b_scale,
                       ScaledFormat:$a_elem_type, ScaledFormat:$b_elem_type, BoolAttr:$fastMath,
                       DefaultValuedAttr<BoolAttr, "true">:$lhs_k_pack,
                       DefaultValuedAttr<BoolAttr, "true">:$rhs_k_pack);
  let results = (outs TileOf<[AnyFloat]>:$result);
  let assemblyFormat = [{
    $a (`scale` $a_scale^)? `,` $b (`scale` $b_scale^)? `,` $c
    `lhs` `=` $a_elem_type `rhs` `=` $b_elem_type attr-dict
    `:` type($a) (`,` type($a_scale)^)? `*` type($b) (`,` type($b_scale)^)? `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def LoadOp : CheckedOp<"load", [AttrSizedOperandSegments,
                                DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
                                Derives<"result", "ptr", "pointeeOf">,
                                DerivesIfPresent<"mask", "ptr", "maskOf">,
                                DerivesIfPresent<"other", "ptr", "pointeeOf">]> {
  let arguments = (ins Pointers:$ptr, Optional<Bools>:$mask, Optional<Elements>:$other,
                       CheckedAxes:$boundaryCheck, OptionalAttr<Padding>:$padding,
                       CacheHint:$cache, EvictionHint:$evict,
                       DefaultValuedAttr<BoolAttr, "false">:$isVolatile,
                       OptionalAttr<AnyAttr>:$cachePolicy);
  let results = (outs Elements:$result);
  let assemblyFormat = !strconcat(
      "$ptr (`,` $mask^)? (`,` $other^)? ",
      Hints,
      "attr-dict `:` type($ptr)");
}

def StoreOp : CheckedOp<"store", [Writes, Derives<"value", "ptr", "pointeeOf">,
                                  DerivesIfPresent<"mask", "ptr", "maskOf">]> {
  let arguments = (ins Pointers:$ptr, Elements:$value, Optional<Bools>:$mask,
                       CheckedAxes:$boundaryCheck, CacheHint:$cache, EvictionHint:$evict,
                       OptionalAttr<AnyAttr>:$cachePolicy);
  let assemblyFormat = !strconcat(
      "$ptr `,` $value (`,` $mask^)? ",
      Hints,
      "attr-dict `:` type($ptr)");
}

def AtomicRmwOp : CheckedOp<"atomic_rmw", [Updates, Derives<"val", "ptr", "pointeeOf">,
                                           AllTypesMatch<["val", "result"]>,
                                           DerivesIfPresent<"mask", "ptr", "maskOf">]> {
  let arguments = (ins AtomicKind:$atomic_rmw_op, Pointers:$ptr, Elements:$val,
                       Optional<Bools>:$mask, Ordering:$sem, Scope:$scope);
  let results = (outs Elements:$result);
  let assemblyFormat = [{
    $atomic_rmw_op `,` $sem `,` $scope `,` $ptr `,` $val (`,` $mask^)? attr-dict
    `:` functional-type(operands, $result)
  }];
}

def AtomicCasOp : CheckedOp<"atomic_cas", [Updates, Derives<"val", "ptr", "pointeeOf">,
                                           AllTypesMatch<["val", "cmp", "result"]>]> {
  let arguments = (ins Pointers:$ptr, Elements:$cmp, Elements:$val, Ordering:$sem, Scope:$scope);
  let results = (outs Elements:$result);
  let assemblyFormat = [{
    $sem `,` $scope `,` $ptr `,` $cmp `,` $val attr-dict `:` functional-type(operands, $result)
  }];
}

def PrintOp : CheckedOp<"print", [Writes]> {
  let arguments = (ins StrAttr:$prefix, BoolAttr:$hex, Variadic<Elements>:$args,
                       DenseI32ArrayAttr:$isSigned);
  let assemblyFormat = "$prefix attr-dict (`:` $args^ `:` type($args))?";
}

def AssertOp : TritonOp<"assert", [Writes]> {
  let arguments = (ins Bools:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

//===----------------------------------------------------------------------===//
// Block pointers and descriptors
//===----------------------------------------------------------------------===//

def MakeBlockPtrOp : CheckedOp<"make_tensor_ptr", [Pure, SameVariadicOperandSize,
                                                   Derives<"base", "result", "baseOf">]> {
  let arguments = (ins Pointer:$base, Variadic<I64>:$shape, Variadic<I64>:$strides,
                       Variadic<I32>:$offsets, DenseI32ArrayAttr:$order);
  let results = (outs Pointer:$result);
  let assemblyFormat = [{
    $base `,` `[` $shape `]` `,` `[` $strides `]` `,` `[` $offsets `]` attr-dict `:` type($result)
  }];
}

def AdvanceOp : CheckedOp<"advance", [Pure, AllTypesMatch<["ptr", "result"]>]> {
  let arguments = (ins Pointer:$ptr, Variadic<I32>:$offsets);
  let results = (outs Pointer:$result);
  let assemblyFormat = "$ptr `,` `[` $offsets `]` attr-dict `:` type($result)";
}

def MakeDescriptorOp : CheckedOp<"make_tensor_descriptor", [Pure, SameVariadicOperandSize]> {
  let arguments = (ins Pointer:$base, Variadic<I32>:$shape, Variadic<I64>:$strides,
                       DefaultValuedAttr<Padding, "::anytile::tt::Padding::Zero">:$padding);
  let results = (outs Descriptor:$result);
  let assemblyFormat = [{
    $base `,` `[` $shape `]` `,` `[` $strides `]` attr-dict `:` type($base) `,` type($result)
  }];
}

def DescriptorLoadOp : CheckedOp<"descriptor_load", [Reads]> {
  let arguments = (ins Descriptor:$desc, Variadic<I32>:$indices, CacheHint:$cache,
                       EvictionHint:$evict, OptionalAttr<AnyAttr>:$cachePolicy);
  let results = (outs Tile:$result);
  let assemblyFormat = !strconcat(
      "$desc `[` $indices `]` ",
      Hints,
      "attr-dict `:` qualified(type($desc)) `->` type($result)");
}

defvar DescriptorWrite =
    "$desc `[` $indices `]` `,` $src attr-dict `:` qualified(type($desc)) `,` type($src)";

def DescriptorStoreOp : CheckedOp<"descriptor_store", [Writes]> {
  let arguments = (ins Descriptor:$desc, Tile:$src, Variadic<I32>:$indices);
  let assemblyFormat = DescriptorWrite;
}

def DescriptorReduceOp : CheckedOp<"descriptor_reduce", [Updates]> {
  let arguments = (ins DescriptorReduceKind:$kind, Descriptor:$desc, Tile:$src,
                       Variadic<I32>:$indices);
  let assemblyFormat = !strconcat("$kind `,` ", DescriptorWrite);
}

def DescriptorGatherOp : CheckedOp<"descriptor_gather", [Reads]> {
  let arguments = (ins Descriptor:$desc, TileOf<[I16, I32]>:$rows, I32:$column);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $desc `[` $rows `,` $column `]` attr-dict `:` functional-type(operands, results)
  }];
}

def DescriptorScatterOp : CheckedOp<"descriptor_scatter", [Writes]> {
  let arguments = (ins Descriptor:$desc, TileOf<[I16, I32]>:$rows, I32:$column, Tile:$src);
  let assemblyFormat = "$desc `[` $rows `,` $column `]` `,` $src attr-dict `:` type(operands)";
}

//===----------------------------------------------------------------------===//
// Since Triton 3.9
//===----------------------------------------------------------------------===//

def ApproxDivOp : MathOp<"approx_divf", Floats, (ins Floats:$x, Floats:$y), "$x `,` $y">;

def GridWaitOp : TritonOp<"grid_dependency_wait", [Updates]> { let assemblyFormat = "attr-dict"; }
def GridSignalOp : TritonOp<"grid_dependency_launch_dependents", [Updates]> {
  let assemblyFormat = "attr-dict";
}

def Numbers : ElementsOf<[AnySignlessInteger, AnyFloat]>;

def AtomicLoadOp : TritonOp<"atomic_load", [Updates, SameOperandsAndResultShape,
                                            Derives<"result", "ptr", "pointeeOf">,
                                            DerivesIfPresent<"mask", "ptr", "maskOf">]> {
  let arguments = (ins Pointers:$ptr, Optional<Bools>:$mask, Ordering:$sem, Scope:$scope);
  let results = (outs Numbers:$result);
  let assemblyFormat = [{
    $sem `,` $scope `,` $ptr (`,` $mask^)? attr-dict `:` functional-type(operands, $result)
  }];
}

def AtomicStoreOp : TritonOp<"atomic_store", [Writes, SameOperandsShape,
                                              Derives<"value", "ptr", "pointeeOf">,
                                              DerivesIfPresent<"mask", "ptr", "maskOf">]> {
  let arguments = (ins Pointers:$ptr, Numbers:$value, Optional<Bools>:$mask, Ordering:$sem,
                       Scope:$scope);
  let assemblyFormat = "$sem `,` $scope `,` $ptr `,` $value (`,` $mask^)? attr-dict `:` type($ptr)";
}

def AtomicPollOp : TritonOp<"atomic_poll", [Updates, Derives<"expected", "ptr", "pointeeOf">,
                                            Derives<"result", "ptr", "maskOf">]> {
  let arguments = (ins Pointers:$ptr, Ints:$expected, Optional<I64>:$timeout, Ordering:$sem,
                       Scope:$scope);
  let results = (outs Bools:$result);
  let assemblyFormat = [{
    $sem `,` $scope `,` $ptr `,` $expected (`timeout` $timeout^)? attr-dict
    `:` qualified(type($ptr)) `,` type($expected) `->` type($result)
  }];
}

#endif
