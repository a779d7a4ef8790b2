// The CPU's own passes.

include "Transforms/PassBase.td"

def WidenDotsPass : TilePass<"cpu-widen-dots"> {
  let summary = "Give each dot one wide type, unless the processor multiplies its narrow operands";
  let options = [CpuOption];
}

def ShortenLoadsPass : TilePass<"cpu-shorten-loads"> {
  let summary = "Load once the elements that neighbouring pointers repeat, as in `p + k // 2`";
}

def PrefetchRowsPass : TilePass<"cpu-prefetch-rows"> {
  let summary = "Prefetch the rows that a loop's next round will look up and load";
}

def PlanPass : TilePass<"cpu-plan"> {
  let summary = "Show where the CPU keeps each tile, as attributes";
  let description = "This is for reading. `cpu-emit` makes the same plan for itself.";
  let options = [CpuOption];
}

def EmitPass : TilePass<"cpu-emit"> {
  let summary = "Translate the kernel to LLVM IR";
  let description = "Its findings are the `Translation` and the `Code`.";
  let options = [
    CpuOption,
    Option<"contract", "contract", "bool", "true", "Let a product and a sum round once">,
    Option<"strict", "strict", "bool", "false", "Report each access to strict mode's watcher">
  ];
}
