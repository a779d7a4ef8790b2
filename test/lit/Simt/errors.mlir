// RUN: anytile-opt %s --anytile-xe-lower-to-threads=warps=1 --split-input-file --verify-diagnostics

// The errors of the shared thread-level lowering, reached through Xe with one sub-group.

tt.func public @large_tile(%x: f32) {
  // expected-error @below {{this tile needs more than 4096 registers in each thread; use a smaller one, or more warps}}
  %y = tt.splat %x : f32 -> tensor<131072xf32>
  tt.return
}

// -----

tt.func public @many_bins() {
  %x = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  // expected-error @below {{a histogram on Xe has at most 16384 bins}}
  %y = tt.histogram %x : tensor<16xi32> -> tensor<32768xi32>
  tt.return
}

// -----

tt.func public @assembly(%out: !tt.ptr<i32>, %x: i32) {
  // expected-error @below {{inline assembly is not supported on Xe}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.store %out, %y : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @unknown_function(%out: !tt.ptr<f32>, %x: f32) {
  // expected-error @below {{mystery is not supported on Xe}}
  %y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "mystery"} : (f32) -> f32
  tt.store %out, %y : !tt.ptr<f32>
  tt.return
}

// -----

tt.func public @store_in_combiner(%out: !tt.ptr<i32>) {
  %x = tt.make_range {start = 0 : i32, end = 2 : i32} : tensor<2xi32>
  %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: i32, %b: i32):
    // expected-error @below {{on Xe, a function that combines or maps elements can have no effects}}
    tt.store %out, %a : !tt.ptr<i32>
    tt.reduce.return %b : i32
  }) : (tensor<2xi32>) -> i32
  tt.return
}

// -----

// Which op passes the limit is not fixed, so none has a location.
// expected-error @unknown {{the code for one thread is too long by here; use smaller tiles, or more warps}}
tt.func public @long_code() {
  %x = tt.make_range {start = 0 : i32, end = 65536 : i32} : tensor<65536xi32>
  %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.divsi %a, %b : i32 loc(unknown)
    %d = arith.divsi %c, %b : i32 loc(unknown)
    %e = arith.divsi %d, %b : i32 loc(unknown)
    tt.scan.return %e : i32 loc(unknown)
  }) : (tensor<65536xi32>) -> tensor<65536xi32> loc(unknown)
  tt.return
}
