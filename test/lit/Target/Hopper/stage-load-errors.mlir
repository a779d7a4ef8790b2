// RUN: anytile-opt %s --anytile-prepare --anytile-hopper-stage --split-input-file --verify-diagnostics

tt.func public @used_twice(%a: tensor<64x32xf16>, %in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: tensor<64x64xf32>, %out: tensor<64x64x!tt.ptr<f32>>) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<32x64xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<32x64x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<32x64x!tt.ptr<f16>>, tensor<32x64xi32>
  // expected-error @below {{a dot's second operand must have no other use}}
  %b = tt.load %p : tensor<32x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
  tt.store %out, %d : tensor<64x64x!tt.ptr<f32>>
  tt.store %p, %b : tensor<32x64x!tt.ptr<f16>>
  tt.return
}

// -----

tt.func public @written_first(%a: tensor<64x32xf16>, %in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: tensor<64x64xf32>, %out: tensor<64x64x!tt.ptr<f32>>) {
  tt.store %out, %c : tensor<64x64x!tt.ptr<f32>>
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<32x64xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<32x64x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<32x64x!tt.ptr<f16>>, tensor<32x64xi32>
  // expected-error @below {{TMA cannot make this load: the kernel may have written memory before it}}
  %b = tt.load %p : tensor<32x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
  tt.store %out, %d : tensor<64x64x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @narrow_float(%a: tensor<64x32xf16>, %in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: tensor<64x64xf32>, %out: tensor<64x64x!tt.ptr<f32>>,
    // expected-error @below {{8-bit floats are not supported}}
    %x: f8E5M2) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<32x64xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<32x64x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<32x64x!tt.ptr<f16>>, tensor<32x64xi32>
  %b = tt.load %p : tensor<32x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
  tt.store %out, %d : tensor<64x64x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @odd_extent(%a: tensor<64x32xf16>, %in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: tensor<64x64xf32>, %out: tensor<64x64x!tt.ptr<f32>>,
    // expected-error @below {{an extent of 12 is not a multiple of 8}}
    %x: tensor<12xi32>) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<32x64xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<32x64x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<32x64x!tt.ptr<f16>>, tensor<32x64xi32>
  %b = tt.load %p : tensor<32x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
  tt.store %out, %d : tensor<64x64x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @three_axes(%a: tensor<64x32xf16>, %in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: tensor<64x64xf32>, %out: tensor<64x64x!tt.ptr<f32>>,
    // expected-error @below {{a tile must have at most two axes}}
    %x: tensor<2x2x2xi32>) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<32x64xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<32x64x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<32x64x!tt.ptr<f16>>, tensor<32x64xi32>
  %b = tt.load %p : tensor<32x64x!tt.ptr<f16>>
  %d = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
  tt.store %out, %d : tensor<64x64x!tt.ptr<f32>>
  tt.return
}
