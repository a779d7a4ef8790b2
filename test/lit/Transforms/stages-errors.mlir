// RUN: anytile-opt %s --anytile-check-interface --split-input-file --verify-diagnostics

// A pass that is run too early, or too late, says which other pass it depends on.

// expected-error @below {{--anytile-check-interface needs structured control flow: run --anytile-inline first}}
tt.func public @branches() {
  cf.br ^next
^next:
  tt.return
}

// -----

tt.func private @callee() {
  tt.return
}
tt.func public @calls() {
  // expected-error @below {{cannot take this call: run --anytile-inline first}}
  tt.call @callee() : () -> ()
  tt.return
}

// -----

tt.func public @block_pointer(%base: !tt.ptr<f32>, %n: i64, %at: i32) {
  // expected-error @below {{cannot take a block pointer: run --anytile-expand-handles first}}
  %p = tt.make_tensor_ptr %base, [%n], [%n], [%at] {order = array<i32: 0>} : !tt.ptr<tensor<8xf32>>
  tt.return
}

// -----

// expected-error @below {{cannot take a descriptor: run --anytile-expand-handles first}}
tt.func public @descriptor(%d: !tt.tensordesc<tensor<4x8xf32>>) {
  tt.return
}

// -----

tt.func public @scaled_dot(%a: tensor<16x32xf8E5M2>, %s: tensor<16x1xi8>, %b: tensor<32x16xbf16>, %c: tensor<16x16xf32>) {
  // expected-error @below {{cannot take a scaled dot: run --anytile-expand-scaled-dots first}}
  %d = tt.dot_scaled %a scale %s, %b, %c lhs = e5m2 rhs = bf16 {fastMath = false}
      : tensor<16x32xf8E5M2>, tensor<16x1xi8> * tensor<32x16xbf16> -> tensor<16x16xf32>
  tt.return
}

// -----

tt.func public @lowered(%p: tensor<8x!tt.ptr<f32>>, %x: tensor<8xf32>, %mask: tensor<8xi1>, %holds: i1, %n: i64) {
  // expected-error @below {{must run before --anytile-lower-accesses}}
  tile.store %p, %x, %mask if %holds from [%n] to [%n] within %n, %n box %holds [%n] : tensor<8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @no_strides(%p: tensor<8x!tt.ptr<f32>>, %x: tensor<8xf32>, %mask: tensor<8xi1>, %holds: i1, %n: i64) {
  // expected-error @below {{with two bounds and a stride for each axis}}
  tile.store %p, %x, %mask if %holds from [%n] to [%n] within %n, %n box %holds [] : tensor<8x!tt.ptr<f32>>
  tt.return
}
