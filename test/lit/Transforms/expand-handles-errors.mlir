// RUN: anytile-opt %s --anytile-expand-handles --split-input-file --verify-diagnostics

tt.func public @float_minimum(%d: !tt.tensordesc<tensor<4x8xf32>>, %x: tensor<4x8xf32>, %at: i32) {
  // expected-error @below {{a descriptor's atomic min on 'f32' needs a GPU, and power-of-two blocks in every descriptor}}
  tt.descriptor_reduce min, %d[%at, %at], %x : !tt.tensordesc<tensor<4x8xf32>>, tensor<4x8xf32>
  tt.return
}

// -----

tt.func public @printed(%p: !tt.ptr<tensor<8xf32>>) {
  // expected-error @below {{cannot take a block pointer or a descriptor}}
  tt.print "p" {hex = false, isSigned = array<i32: 0>} : %p : !tt.ptr<tensor<8xf32>>
  tt.return
}
