// RUN: anytile-opt %s --anytile-legalize-shapes=policy=pad --split-input-file --verify-diagnostics

tt.func public @odd_packs(%x: tensor<3xi16>) {
  // expected-error @below {{assembly with side effects cannot be padded, and this tile does not split into whole packs}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 2 : i32, pure = false} %x : tensor<3xi16> -> tensor<3xi16>
  tt.return
}

// -----

tt.func public @shallow_and_tall(%a: tensor<131072x2xf32>, %b: tensor<2x1xf32>, %c: tensor<131072x1xf32>, %p: tensor<131072x1x!tt.ptr<f32>>) {
  // expected-error @below {{this tile needs more than 1048576 elements once it is padded; use a smaller one}}
  %d = tt.dot %a, %b, %c : tensor<131072x2xf32> * tensor<2x1xf32> -> tensor<131072x1xf32>
  tt.store %p, %d : tensor<131072x1x!tt.ptr<f32>>
  tt.return
}
