// RUN: anytile-opt %s --anytile-xe-lower-to-threads=warps=1 --split-input-file --verify-diagnostics

tt.func public @odd() {
  // expected-error @below {{--anytile-xe-lower-to-threads needs powers of two and no slices: run --anytile-legalize-shapes first}}
  %i = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>
  tt.return
}

// -----

tt.func public @narrow_sums() {
  %a = arith.constant dense<1.0> : tensor<8x16xf16>
  %b = arith.constant dense<1.0> : tensor<16x16xf16>
  %c = arith.constant dense<0.0> : tensor<8x16xf16>
  // expected-error @below {{--anytile-xe-lower-to-threads cannot take this dot: run --anytile-xe-prepare-dots first}}
  %d = tt.dot %a, %b, %c : tensor<8x16xf16> * tensor<16x16xf16> -> tensor<8x16xf16>
  tt.return
}

// -----

// expected-error @below {{the name "printf" is reserved on Xe}}
tt.func public @printf() {
  tt.return
}

// -----

module attributes {"ttg.num-warps" = 3 : i32} {
  // expected-error @below {{Xe runs a power of two of sub-groups, of 16 or 32 lanes, with at most 1024 lanes in all; this has 3 of 16}}
  tt.func public @three_warps() {
    tt.return
  }
}

// -----

#layout = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [16], warpsPerCTA = [2], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func public @other_geometry(%in: !tt.ptr<f32>) {
    %p = tt.splat %in : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #layout>
    // expected-error @below {{this layout is for 2 sub-groups of 16 lanes, and the kernel has 4 of 16}}
    %x = tt.load %p : tensor<64x!tt.ptr<f32>, #layout>
    tt.return
  }
}

// -----

#layout = #ttg.spiral<{turns = 2}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func public @unknown_layout(%in: !tt.ptr<f32>) {
    %p = tt.splat %in : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #layout>
    // expected-error @below {{the layout 'spiral' is not supported}}
    %x = tt.load %p : tensor<64x!tt.ptr<f32>, #layout>
    tt.return
  }
}
