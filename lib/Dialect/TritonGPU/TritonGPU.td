// The ops of TTGIR that only say where a tile lives. The importer removes them.

#ifndef ANYTILE_TRITON_GPU
#define ANYTILE_TRITON_GPU

include "Dialect/Triton/TritonBase.td"

class GpuDialect<string prefix> : Dialect {
  let name = prefix;
  let cppNamespace = "::anytile::ttg";
}
def TritonGPU_Dialect : GpuDialect<"ttg">;
def Intel_Dialect : GpuDialect<"ttig">;
def OldIntel_Dialect : GpuDialect<"triton_intel_gpu">;

def Shared : TypeDef<TritonGPU_Dialect, "Shared"> {
  let mnemonic = "memdesc";
  let summary = "a tile in shared memory";
  let parameters = (ins "::mlir::Type":$tile);
  let hasCustomAssemblyFormat = 1;
}

class MoveOp<string mnemonic, Type from, Type to> : Op<TritonGPU_Dialect, mnemonic> {
  let arguments = (ins from:$src);
  let results = (outs to:$result);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src)) `->` qualified(type($result))";
}
def ConvertLayoutOp : MoveOp<"convert_layout", Tile, Tile>;
def LocalLoadOp : MoveOp<"local_load", Shared, Tile>;
def LocalAllocOp : MoveOp<"local_alloc", Tile, Shared> {
  let assemblyFormat = "$src attr-dict `:` functional-type(operands, results)";
}
def LocalDeallocOp : Op<TritonGPU_Dialect, "local_dealloc"> {
  let arguments = (ins Shared:$src);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src))";
}

def BarrierOp : Op<TritonGPU_Dialect, "barrier"> {
  let arguments = (ins OptionalAttr<AnyAttr>:$addrSpace);
  let hasCustomAssemblyFormat = 1;
}

class Prefetch<Dialect dialect> : Op<dialect, "prefetch", [DerivesIfPresent<"mask", "ptr", "maskOf">]> {
  let arguments = (ins Pointers:$ptr, Optional<Bools>:$mask);
  let assemblyFormat = "$ptr (`,` $mask^)? attr-dict `:` type($ptr)";
}
def PrefetchOp : Prefetch<Intel_Dialect>;
def OldPrefetchOp : Prefetch<OldIntel_Dialect>;

#endif
