// The passes of the Hopper generator, in their order.

include "Transforms/PassBase.td"

def OpenDescriptorsPass : TilePass<"hopper-open-descriptors"> {
  let summary = "Take each descriptor argument as its base, its shape and its strides";
}

def CombinePass : TilePass<"hopper-combine"> {
  let summary = "Make a softmax's exp an exp2, and drop an access's unit axes";
  let options = [
    Option<"contract", "contract", "bool", "true", "Let two constant scales round once">
  ];
}

def SkipMasksPass : TilePass<"hopper-skip-masks"> {
  let summary = "Branch around a mask in the rounds of a loop in which it hides nothing";
}

def StagePass : TilePass<"hopper-stage"> {
  let summary = "Turn loads into copies through rings, dots into products and stores into boxes";
  let options = [GpuOption];
}

def SchedulePass : TilePass<"hopper-schedule"> {
  let summary = "Choose the warpgroups, the slots and the overlap, and place the rings";
  let description = "Its finding is `Summary`.";
  let options = [
    GpuOption,
    ListOption<"overrides", "overrides", "std::string",
               "Choices to fix, such as warpgroups=2,rotate=0">,
    Option<"isForced", "forced", "bool", "false", "Take a kernel that is not known to gain">
  ];
}

def OrderProgramsPass : TilePass<"hopper-order-programs"> {
  let summary = "Start the longest programs first, or have each block run many programs";
}

def RotatePass : TilePass<"hopper-rotate"> {
  let summary = "Start each round's first product beside the last one of the round before";
}

def AssignRolesPass : TilePass<"hopper-assign-roles"> {
  let summary = "Give the copies to a producer, and all else to the consumers";
}

def PlaceWaitsPass : TilePass<"hopper-place-waits"> {
  let summary = "Wait for each product at its first use, and release what it has read";
}

def LowerToThreadsPass : TilePass<"hopper-lower-to-threads"> {
  let summary = "Replace the kernel by the code of one thread";
  let description = "Its finding is `Listings`.";
}

def TranslatePass : TilePass<"hopper-translate"> {
  let summary = "Translate the code of one thread to LLVM IR, and that to PTX";
  let description = "Its findings are the `Translation` and the `Ptx`.";
  let options = [
    Option<"contract", "contract", "bool", "true", "Let a product and a sum round once">,
    Option<"boundsWaits", "bound-waits", "bool", "false", "Trap in a wait that lasts too long">,
    Option<"libdevice", "libdevice", "std::string", "", "The path of libdevice's bitcode">
  ];
}
