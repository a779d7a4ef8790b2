// RUN: anytile-opt %s --anytile-export-linalg --split-input-file --verify-diagnostics

// expected-error @below {{there is no kernel here: expected a public tt.func}}
module {
}

// -----

tt.func public @narrow_atomic(%p: !tt.ptr<f8E5M2>, %x: f8E5M2) {
  // expected-error @below {{an atomic on 8-bit floats cannot be exported}}
  %y = tt.atomic_rmw fadd, relaxed, gpu, %p, %x : (!tt.ptr<f8E5M2>, f8E5M2) -> f8E5M2
  tt.return
}

// -----

tt.func public @twin(%out: !tt.ptr<f32>, %x: f32) {
  // expected-error @below {{the name twin stands for two functions}}
  %y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "twin"} : (f32) -> f32
  tt.store %out, %y : !tt.ptr<f32>
  tt.return
}

// -----

tt.func public @assembly(%out: !tt.ptr<i32>, %x: i32) {
  // expected-error @below {{inline assembly is for one device, and cannot be exported}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.store %out, %y : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @rounding(%out: !tt.ptr<f16>, %x: f32) {
  // expected-error @below {{arith.truncf with a rounding mode cannot be exported; use tt.fp_to_fp}}
  %y = arith.truncf %x upward : f32 to f16
  tt.store %out, %y : !tt.ptr<f16>
  tt.return
}

// -----

tt.func public @two_results(%out: !tt.ptr<f32>, %x: f32) {
  // expected-error @below {{math.sincos cannot be exported}}
  %y, %z = math.sincos %x : f32
  tt.store %out, %y : !tt.ptr<f32>
  tt.return
}
