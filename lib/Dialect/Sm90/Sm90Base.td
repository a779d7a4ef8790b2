// The dialect of the Hopper generator, and its types.

#ifndef ANYTILE_SM90_BASE
#define ANYTILE_SM90_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Sm90_Dialect : Dialect {
  let name = "sm90";
  let cppNamespace = "::anytile::sm90";
  let summary = "Hopper's block copies, rings in shared memory and matrix products";
  let dependentDialects = ["::anytile::tt::TritonDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Ring : TypeDef<Sm90_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "ring of slots in shared memory";
}

def Slot : TypeDef<Sm90_Dialect, "Slot"> {
  let mnemonic = "slot";
  let summary = "slot of a ring";
}

def TensorMap : TypeDef<Sm90_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "tensor map, which the host encodes";
}

class Sm90Op<string mnemonic, list<Trait> traits = []> : Op<Sm90_Dialect, mnemonic, traits>;

#endif
