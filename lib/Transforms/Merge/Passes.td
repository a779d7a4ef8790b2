// The pass that runs small programs together.

include "Transforms/PassBase.td"

def MergeProgramsPass : TilePass<"merge-programs"> {
  let summary = "Run neighbouring programs as one, so that their dots have 64 rows";
  let description = "Its finding is `Merged`.";
  let options = [
    GpuOption,
    Option<"forced", "forced", "bool", "false",
           "Merge wherever it is legal, and not only where it is known to gain">
  ];
}
