// RUN: anytile-opt %s --anytile-xe-lower-to-threads='doubles=false max-items=256' --split-input-file --verify-diagnostics

tt.func public @widen(%x: f32, %out: !tt.ptr<f64>) {
  // expected-error @below {{this device has no f64; use f32}}
  %wide = arith.extf %x : f32 to f64
  tt.store %out, %wide : !tt.ptr<f64>
  tt.return
}

// -----

// expected-error @below {{this device has no f64; use f32}}
tt.func public @unused(%x: f64) {
  tt.return
}

// -----

module attributes {"ttg.num-warps" = 32 : i32} {
  // expected-error @below {{with at most 256 lanes in all; this has 32 of 16}}
  tt.func public @many() {
    tt.return
  }
}
