// The passes that take off hand-made padding.

include "Transforms/PassBase.td"

def SpecialisePass : TilePass<"specialise"> {
  let summary = "Assume values and divisors of the kernel's arguments";
  let options = [
    ListOption<"values", "values", "std::string",
               "Pairs such as 2:80, which says that argument 2 is 80">,
    ListOption<"divisors", "divisors", "std::string",
               "Pairs such as 3:8, which says that 8 divides argument 3">
  ];
}

def SeparateEqualTailsPass : TilePass<"separate-equal-tails"> {
  let summary = "Sum the equal last elements of an axis by multiplying one of them";
}

def SplitOffFewRowsPass : TilePass<"split-off-few-rows"> {
  let summary = "Add versions of a loop of dots for when few of its rows are stored, and count those rows";
}

def TrimPass : TilePass<"trim"> {
  let summary = "Shorten each axis whose last elements cannot affect memory";
  let description = "Its finding is `Trimmed`.";
  let options = [
    Option<"forPieces", "for-pieces", "bool", "false",
           "Trim only where the device's pieces, under the policy, get smaller">,
    GpuOption, PolicyOption,
    Option<"mostKept", "most-kept", "double", "1",
           "With for-pieces, they must come to less than this share of the axis">,
    Option<"granule", "granule", "int64_t", "1",
           "Without for-pieces, trim to a multiple of this">,
    BoundedFloatsOption,
    Option<"onDevice", "on-device", "bool", "false",
           "Assume the device's limits on the grid, as for-pieces does">
  ];
}

def FindBoundsPass : TilePass<"find-bounds"> {
  let summary = "Remark on the arguments that may end a padded axis, and share equal ops";
  let description = "Its finding is `FoundBounds`.";
}
