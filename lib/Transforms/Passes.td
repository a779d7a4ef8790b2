// The passes that every target may use.

include "Transforms/PassBase.td"

def InlinePass : TilePass<"inline"> {
  let summary = "Structure control flow, inline calls and drop unused functions";
  let options = [
    Option<"keepNoinline", "keep-noinline", "bool", "false",
           "Keep a noinline function of scalars">
  ];
}

def ExpandHandlesPass : TilePass<"expand-handles"> {
  let summary = "Replace block pointers and descriptors by pointers and masks";
  let options = [
    Option<"descriptors", "descriptors", "bool", "true", "Replace descriptors too">
  ];
}

def ExpandScaledDotsPass : TilePass<"expand-scaled-dots"> {
  let summary = "Replace each scaled dot by decoding, scaling and a plain dot";
}

def ExpandPtxPass : TilePass<"expand-ptx"> {
  let summary = "Replace inline PTX that is plain arithmetic by ops on tiles";
}

def CheckInterfacePass : TilePass<"check-interface"> {
  let summary = "Require one kernel that takes scalars and pointers";
  let description = "Its finding is the `Interface`.";
}

def InsertChecksPass : TilePass<"insert-checks"> {
  let summary = "Add the checked mode's assertions, and the bounds of each array as arguments";
  let options = [
    Option<"strict", "strict", "bool", "false",
           "Also check promises, and the use of memory that was never written">
  ];
}

def RebuildIndicesPass : TilePass<"rebuild-indices"> {
  let summary = "Replace a reshape or a slice of evenly spaced indices by arithmetic";
}

def SimplifyPass : TilePass<"simplify"> {
  let summary = "Fold, compute each value at its smallest shape, and hoist out of loops";
}

def CarryScalarsPass : TilePass<"carry-scalars"> {
  let summary = "Where a loop or a branch moves a tile by a scalar, carry that scalar";
}

def LowerAccessesPass : TilePass<"lower-accesses"> {
  let summary = "Turn contiguous loads and stores into tile.load and tile.store";
  let options = [
    Option<"prepare", "prepare", "bool", "true",
           "Run --anytile-prepare before, and --anytile-simplify after">
  ];
}
