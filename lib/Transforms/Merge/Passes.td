// The pass that runs small programs together.

include "Transforms/PassBase.td"

def MergeProgramsPass : TilePass<"merge-programs"> {
  let summary = "Run neighbouring programs as one, so that their dots have 64 rows";
  let description = "Its finding is `Merged`.";
  let options = [
    GpuOption,
    Option<"forced", "forced", "bool", "false",
           "Merge wherever it is legal, and not only where it is known to gain">,
    Option<"forGenerator", "for-generator", "bool", "false",
           "Give every dot the same rows, as the Hopper generator needs">
  ];
}

def PadRowsPass : TilePass<"pad-rows"> {
  let summary = "Give small dots 64 rows, of which the new ones load and store nothing";
  let description = "Its finding is `Padded`.";
  let options = [GpuOption];
}
