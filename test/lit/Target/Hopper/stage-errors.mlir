// RUN: anytile-opt %s --anytile-hopper-stage --split-input-file --verify-diagnostics

// expected-error @below {{the kernel has no dot}}
tt.func public @no_dot() {
  tt.return
}

// -----

tt.func public @wide_operands(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>, %c: tensor<64x64xf32>) {
  // expected-error @below {{a dot must multiply f16, bf16 or fp8 and sum in f32, or multiply i8 and sum in i32}}
  %d = tt.dot %a, %b, %c : tensor<64x64xf32> * tensor<64x64xf32> -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @batch(%x: f16, %y: f32) {
  %a = tt.splat %x : f16 -> tensor<64x64x64xf16>
  %c = tt.splat %y : f32 -> tensor<64x64x64xf32>
  // expected-error @below {{a dot must not have a batch axis}}
  %d = tt.dot %a, %a, %c : tensor<64x64x64xf16> * tensor<64x64x64xf16> -> tensor<64x64x64xf32>
  tt.return
}

// -----

tt.func public @two_heights(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>, %a2: tensor<128x64xf16>, %c2: tensor<128x64xf32>) {
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
  // expected-error @below {{all dots must have the same number of rows}}
  %d2 = tt.dot %a2, %b, %c2 : tensor<128x64xf16> * tensor<64x64xf16> -> tensor<128x64xf32>
  tt.return
}

// -----

tt.func public @few_rows(%a: tensor<32x64xf16>, %b: tensor<64x64xf16>, %c: tensor<32x64xf32>) {
  // expected-error @below {{a dot's rows must be a multiple of 64, up to 256}}
  %d = tt.dot %a, %b, %c : tensor<32x64xf16> * tensor<64x64xf16> -> tensor<32x64xf32>
  tt.return
}

// -----

tt.func public @many_columns(%a: tensor<64x64xf16>, %b: tensor<64x512xf16>, %c: tensor<64x512xf32>) {
  // expected-error @below {{a dot's columns must be a multiple of 8, up to 256}}
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x512xf16> -> tensor<64x512xf32>
  tt.return
}

// -----

tt.func public @atomic(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>, %p: !tt.ptr<i32>, %x: i32) {
  // expected-error @below {{this atomic_rmw is not supported}}
  %y = tt.atomic_rmw add, relaxed, gpu, %p, %x : (!tt.ptr<i32>, i32) -> i32
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @computed_operand(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>) {
  // expected-error @below {{a dot's second operand must come straight from a load}}
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @shallow(%a: tensor<64x4xf16>, %p: tensor<4x64x!tt.ptr<f16>>, %c: tensor<64x64xf32>) {
  %b = tt.load %p : tensor<4x64x!tt.ptr<f16>>
  // expected-error @below {{a dot's depth must be a multiple of 8}}
  %d = tt.dot %a, %b, %c : tensor<64x4xf16> * tensor<4x64xf16> -> tensor<64x64xf32>
  tt.return
}

// -----

tt.func public @filled_with_ones(%a: tensor<64x64xf16>, %p: tensor<64x64x!tt.ptr<f16>>, %mask: tensor<64x64xi1>, %c: tensor<64x64xf32>) {
  %ones = arith.constant dense<1.0> : tensor<64x64xf16>
  // expected-error @below {{TMA cannot make this load: its masked elements are not zero}}
  %b = tt.load %p, %mask, %ones : tensor<64x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
  tt.return
}
