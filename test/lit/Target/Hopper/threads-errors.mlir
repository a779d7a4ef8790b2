// RUN: anytile-opt %s --anytile-hopper-schedule='forced=true overrides=warpgroups=1,persist=0' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate --anytile-hopper-assign-roles \
// RUN:   --anytile-hopper-place-waits --anytile-hopper-lower-to-threads --anytile-hopper-translate \
// RUN:   --split-input-file --verify-diagnostics

// The errors of the passes that follow the schedule.

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @loaded_coordinate(%map: !sm90.tensor_map, %p: !tt.ptr<i32>) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    // expected-error @below {{where a dot's tiles lie, and how many there are, must not depend on memory that the kernel may write}}
    %at = tt.load %p : !tt.ptr<i32>
    sm90.copy_box %map[%at, %at] into %as
    tt.store %p, %at : !tt.ptr<i32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @reduced_coordinate(%map: !sm90.tensor_map) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %c = sm90.mma %a, %a : !sm90.slot -> tensor<64x64xf32>
    %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
    // expected-error @below {{where a dot's tiles lie, and how many there are, must not depend on a product or a reduction}}
    %at = "tt.reduce"(%range) <{axis = 0 : i32}> ({
    ^bb0(%u: i32, %v: i32):
      %w = arith.addi %u, %v : i32
      tt.reduce.return %w : i32
    }) : (tensor<8xi32>) -> i32
    sm90.copy_box %map[%at, %at] into %as
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @sums_of_columns(%out: !tt.ptr<f32>) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    // expected-error @below {{this moves elements between rows and columns, or between warps}}
    %y = "tt.reduce"(%c) <{axis = 0 : i32}> ({
    ^bb0(%u: f32, %v: f32):
      %w = arith.addf %u, %v : f32
      tt.reduce.return %w : f32
    }) : (tensor<64x64xf32>) -> tensor<64xf32>
    %p = tt.splat %out : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    tt.store %p, %y : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @thread_op() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    // expected-error @below {{this op is already one of a single thread}}
    sm90.instruction warp_sync [0] () : () -> ()
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @wide_tile(%out: !tt.ptr<f32>) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    %from = tt.splat %out : !tt.ptr<f32> -> tensor<64x1024x!tt.ptr<f32>>
    // expected-error @below {{this tile does not fit in registers}}
    %y = tt.load %from : tensor<64x1024x!tt.ptr<f32>>
    tt.store %from, %y : tensor<64x1024x!tt.ptr<f32>>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{PTX cannot spell the kernel's name}}
  tt.func public @"two words"() attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  tt.func public @rare_function(%out: !tt.ptr<f32>, %x: f32) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    // expected-error @below {{this cbrt is not supported}}
    %y = math.cbrt %x : f32
    tt.store %out, %y : !tt.ptr<f32>
    tt.return
  }
}

// -----

module attributes {sm90.last_pass = "anytile-hopper-stage"} {
  // expected-error @below {{libdevice cannot be read}}
  tt.func public @no_libdevice(%out: !tt.ptr<f32>, %x: f32) attributes {sm90.host = ""} {
    %as = sm90.ring tensor<64x64xf16>
    %bs = sm90.ring tensor<64x64xf16>
    %a = sm90.wait %as
    %b = sm90.wait %bs
    %c = sm90.mma %a, %b : !sm90.slot -> tensor<64x64xf32>
    %y = math.erf %x : f32
    tt.store %out, %y : !tt.ptr<f32>
    tt.return
  }
}
