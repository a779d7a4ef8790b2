// RUN: anytile-opt %s --anytile-drop-block-pointers --split-input-file | FileCheck %s

// CHECK-LABEL: @block
// CHECK-NOT: tt.make_tensor_ptr
// CHECK: tt.store {{.*}} : tensor<8x!tt.ptr<f32>>
tt.func public @block(%base: !tt.ptr<f32>, %n: i64, %at: i32, %x: tensor<8xf32>) {
  %p = tt.make_tensor_ptr %base, [%n], [%n], [%at] {order = array<i32: 0>} : !tt.ptr<tensor<8xf32>>
  tt.store %p, %x : !tt.ptr<tensor<8xf32>>
  tt.return
}

// -----

// Any other kernel is not even inlined.

// CHECK-LABEL: @plain
// CHECK-NEXT: tt.call @helper
tt.func private @helper() {
  tt.return
}
tt.func public @plain() {
  tt.call @helper() : () -> ()
  tt.return
}
