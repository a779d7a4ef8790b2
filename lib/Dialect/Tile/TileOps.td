// What anytile adds to Triton: slices, sorting, and accesses of known structure.

#ifndef ANYTILE_TILE_OPS
#define ANYTILE_TILE_OPS

include "Dialect/Triton/TritonBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::anytile::tile";
  let dependentDialects = ["::anytile::tt::TritonDialect"];
}

class TileOp<string mnemonic, list<Trait> traits> : Op<Tile_Dialect, mnemonic, traits>;

def SliceOp : TileOp<"slice", [Pure, AllElementTypesMatch<["src", "result"]>]> {
  let summary = "part of a tile, of the same rank";
  let description = [{
    Element `i` of the result is element `offset + i * step` of the source, on each
    axis. A step may be negative. An offset is clamped so that the slice fits.
  }];
  let arguments = (ins Tile:$src, Variadic<I64>:$offsets, DenseI64ArrayAttr:$steps);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $src `[` $offsets `]` `by` $steps attr-dict `:` type($src) `->` type($result)
  }];
  let hasVerifier = 1;
}

def InsertOp : TileOp<"insert", [Pure, AllTypesMatch<["dest", "result"]>,
                                 AllElementTypesMatch<["part", "result"]>]> {
  let summary = "a copy of a tile with the elements of one slice replaced";
  let arguments = (ins Tile:$part, Tile:$dest, Variadic<I64>:$offsets, DenseI64ArrayAttr:$steps);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $part `into` $dest `[` $offsets `]` `by` $steps attr-dict `:` type($part) `into` type($dest)
  }];
  let hasVerifier = 1;
}

def SortOp : TileOp<"sort", [Pure, SameOperandsAndResultType]> {
  let summary = "signed integers in ascending order along the last axis";
  let arguments = (ins TileOf<[I32, I64]>:$src);
  let results = (outs TileOf<[I32, I64]>:$result);
  let assemblyFormat = "$src attr-dict `:` type($src)";
}

// An access keeps its exact form, `ptr` and `mask`, and adds what is true of it
// whenever `guard` holds:
//
// - Elements outside `lower <= i < upper` are masked off. Without `holes`, every
//   element inside is on.
// - Along the inner axis, neighbouring elements are neighbours in memory, except
//   across a wrap point. `wrap_points` holds triples (start, step, period), and one falls
//   wherever `(start + step * i) / period` changes.
// - No byte outside `begin <= address < end` is touched.
// - If `box` holds too, element `i` is `strides . i` bytes from element 0.
class AccessOp<string mnemonic, list<Trait> traits>
    : TileOp<mnemonic, traits # [AttrSizedOperandSegments, Derives<"value", "ptr", "pointeeOf">,
                                 Derives<"mask", "ptr", "maskOf">]> {
  let arguments = (ins TileOf<[Pointer]>:$ptr, Tile:$value, TileOf<[I1]>:$mask, I1:$guard,
                       Variadic<I64>:$lower, Variadic<I64>:$upper, Variadic<I64>:$wrap_points,
                       I64:$begin, I64:$end, I1:$box, Variadic<I64>:$strides, UnitAttr:$holes);
  let assemblyFormat = [{
    $ptr `,` $value `,` $mask `if` $guard `from` `[` $lower `]` `to` `[` $upper `]`
    (`wrap_points` `[` $wrap_points^ `]`)? `within` $begin `,` $end `box` $box `[` $strides `]`
    attr-dict `:` type($ptr)
  }];
}

def LoadOp : AccessOp<"load", [MemoryEffects<[MemRead]>, Derives<"result", "ptr", "pointeeOf">]> {
  let summary = "a load made of contiguous runs; masked elements take `value`";
  let results = (outs Tile:$result);
}

def StoreOp : AccessOp<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "a store made of contiguous runs";
}

// The hints declare no effects, so that they are neither dropped nor taken for writes.

def LiveRowsOp : TileOp<"live_rows", []> {
  let summary = "a hint that later dots with `tile.has_dead_rows` need only so many rows";
  let description = "Such a dot may give its addend in the other rows.";
  let arguments = (ins I32:$count);
  let assemblyFormat = "$count attr-dict";
  let extraClassDeclaration = [{
    static constexpr llvm::StringLiteral kMark = "tile.has_dead_rows";
  }];
}

def PrefetchOp : TileOp<"prefetch", []> {
  let summary = "a hint that runs along the inner axis will soon be loaded; it cannot fault";
  let arguments = (ins TileOf<[Pointer]>:$ptr);
  let assemblyFormat = "$ptr attr-dict `:` type($ptr)";
}

#endif
