include "Transforms/PassBase.td"

def LegalizeShapesPass : TilePass<"legalize-shapes"> {
  let summary = "Split or pad every axis into powers of two";
  let description = "Its finding is the `Report`.";
  let options = [
    GpuOption, PolicyOption,
    Option<"poisonPadding", "poison-padding", "bool", "false",
           "Mark junk elements with ub.poison, for testing">,
    Option<"workarounds", "workarounds", "bool", "true",
           "If anything changes, also avoid the faults of stock Triton">,
    Option<"roundingFlag", "rounding-flag", "bool", "false",
           "The host passes a flag for tf32 rounding with each descriptor">
  ];
}
