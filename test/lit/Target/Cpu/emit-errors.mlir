// RUN: anytile-opt %s --anytile-cpu-emit --split-input-file --verify-diagnostics

tt.func public @narrow_dot() {
  %a = arith.constant dense<1.0> : tensor<4x8xf16>
  %b = arith.constant dense<1.0> : tensor<8x4xf16>
  %c = arith.constant dense<0.0> : tensor<4x4xf32>
  // expected-error @below {{--anytile-cpu-emit cannot take this dot: run --anytile-cpu-widen-dots first}}
  %d = tt.dot %a, %b, %c : tensor<4x8xf16> * tensor<8x4xf16> -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func public @assembly(%out: !tt.ptr<i32>, %x: i32) {
  // expected-error @below {{inline assembly runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.store %out, %y : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @carry(%out: !tt.ptr<i32>, %x: i32) {
  // expected-error @below {{arith.addui_extended is not supported on the CPU}}
  %y, %carry = arith.addui_extended %x, %x : i32, i1
  tt.store %out, %y : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @unknown_function(%out: !tt.ptr<f32>, %x: f32) {
  // expected-error @below {{the CPU has no function "mystery" for these types}}
  %y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "mystery"} : (f32) -> f32
  tt.store %out, %y : !tt.ptr<f32>
  tt.return
}
