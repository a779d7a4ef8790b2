// What every `Passes.td` shares.

#ifndef ANYTILE_PASS_BASE
#define ANYTILE_PASS_BASE

include "mlir/Pass/PassBase.td"

// `anytile-opt` runs it as `--anytile-NAME`.
class TilePass<string name> : Pass<"anytile-" # name, "::mlir::ModuleOp">;

def GpuOption : Option<"device", "device", "std::string", "::anytile::kDefaultGpu",
                       "The device to compile for, such as sm80, sm90 or pvc">;
def CpuOption : Option<"device", "device", "std::string", "::anytile::kHostCpu",
                       "The processor to compile for, such as host, znver4 or neoverse-n1">;
def PolicyOption : Option<"policy", "policy", "::anytile::legalize::Policy",
                          "::anytile::legalize::Policy::Auto", "What to do with an odd axis",
                          "::anytile::legalize::policyValues()">;
def BoundedFloatsOption : Option<"boundedFloats", "bounded-floats", "bool", "false",
                                 "Take float arguments to be below 1e9 in size">;

#endif
