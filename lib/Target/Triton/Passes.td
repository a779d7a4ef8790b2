// The passes that only the route through stock Triton has.
//
// A kernel that stock Triton accepts should stay as its author wrote it unless
// it gains by a change. So each `try` pass works on a copy, which it first
// inlines and simplifies, and keeps that copy only if its step found something.

include "Transforms/PassBase.td"

def MarkAcceptedPass : TilePass<"mark-accepted"> {
  let summary = "Mark a module that stock Triton accepts, so that it gets no workarounds";
  let options = [GpuOption];
}

def DropBlockPointersPass : TilePass<"drop-block-pointers"> {
  let summary = "Inline, expand and simplify a kernel only if it has block pointers";
}

def TryMergePass : TilePass<"try-merge"> {
  let summary = "Merge a kernel's small programs, or leave it as it was";
  let options = [
    GpuOption,
    Option<"forced", "forced", "bool", "false",
           "Merge wherever it is legal, and not only where it is known to gain">
  ];
}

def TryTrimPass : TilePass<"try-trim"> {
  let summary = "Trim a kernel with a dot for a GPU, or leave it as it was";
  let options = [GpuOption, PolicyOption, BoundedFloatsOption];
}

def WhereItPaysOption : Option<"whereItPays", "where-it-pays", "bool", "false",
                               "Only in the loops that are known to gain on the device">;

def RaiseToTmaPass : TilePass<"raise-to-tma"> {
  let summary = "Load boxes through descriptors, which become the kernel's last arguments";
  let description = "Its finding is `Raised`.";
  let options = [GpuOption, WhereItPaysOption];
}

def TryTmaPass : TilePass<"try-tma"> {
  let summary = "Raise a kernel's loads to TMA, or leave it as it was";
  let options = [GpuOption, WhereItPaysOption];
}

def WorkaroundsPass : TilePass<"triton-workarounds"> {
  let summary = "Avoid the faults of stock Triton, unless the module is marked as accepted";
  let options = [GpuOption];
}

def RestoreNarrowAtomicsPass : TilePass<"restore-narrow-atomics"> {
  let summary = "Turn updates of under 32 bits back into the atomic loads and stores that they were";
}
