// The Xe target's own passes.

include "Transforms/PassBase.td"

def PrepareDotsPass : TilePass<"xe-prepare-dots"> {
  let summary = "Give each dot types that DPAS takes, or else one wide type";
  let options = [
    Option<"dpas", "dpas", "bool", "true", "The device has DPAS">,
    Option<"tf32", "tf32", "bool", "true", "Its DPAS takes tf32">
  ];
}

def WarpsOption : Option<"warps", "warps", "unsigned", "0",
                         "Sub-groups in a work-group, or 0 to choose">;

def DistributePass : TilePass<"xe-distribute"> {
  let summary = "Show which work-item holds which elements of each tile, as attributes";
  let description = "This is for reading. `xe-lower-to-threads` makes the same choice for itself.";
  let options = [WarpsOption];
}

def LowerToThreadsPass : TilePass<"xe-lower-to-threads"> {
  let summary = "Replace the kernel by the code of one work-item";
  let description = "Its finding is `Outcomes`.";
  let options = [
    WarpsOption,
    Option<"wideTranspose", "wide-transpose", "bool", "false",
           "Allow the transposing load of 32 rows">,
    Option<"recordFailures", "record-failures", "bool", "false",
           "Record a failed assertion through one more argument, and do not print it">,
    Option<"blockIo", "block-io", "bool", "true", "The device has 2D block messages">,
    Option<"doubles", "doubles", "bool", "true", "The device has f64">,
    Option<"floatAtomics", "float-atomics", "bool", "true", "The device adds floats atomically">,
    Option<"maxItems", "max-items", "unsigned", "1024", "The most work-items in a work-group">
  ];
}

def TranslatePass : TilePass<"xe-translate"> {
  let summary = "Translate the code of one work-item to LLVM IR, and that to SPIR-V";
  let description = "Its findings are the `Translation` and the `Binary`.";
  let options = [
    Option<"contract", "contract", "bool", "true", "Let the device round a product and a sum as one">
  ];
}
