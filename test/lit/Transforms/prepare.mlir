// RUN: anytile-opt %s --anytile-prepare | FileCheck %s --implicit-check-not=tt.call --implicit-check-not=tt.advance

// A block pointer that a callee advances ends as scalars that the loop carries.

// CHECK-LABEL: @walk
// CHECK: scf.for
// CHECK-NOT: tensor
// CHECK-SAME: {{$}}
// CHECK: tt.store {{.*}} : tensor<8x!tt.ptr<f32>>
tt.func private @next(%p: !tt.ptr<tensor<8xf32>>, %by: i32) -> !tt.ptr<tensor<8xf32>> {
  %q = tt.advance %p, [%by] : !tt.ptr<tensor<8xf32>>
  tt.return %q : !tt.ptr<tensor<8xf32>>
}
tt.func public @walk(%out: !tt.ptr<f32>, %n: i64, %first: i32, %last: i32, %step: i32) {
  %zeros = arith.constant dense<0.0> : tensor<8xf32>
  %start = tt.make_tensor_ptr %out, [%n], [%n], [%first] {order = array<i32: 0>} : !tt.ptr<tensor<8xf32>>
  scf.for %round = %first to %last step %step iter_args(%p = %start) -> !tt.ptr<tensor<8xf32>> : i32 {
    tt.store %p, %zeros : !tt.ptr<tensor<8xf32>>
    %next = tt.call @next(%p, %step) : (!tt.ptr<tensor<8xf32>>, i32) -> !tt.ptr<tensor<8xf32>>
    scf.yield %next : !tt.ptr<tensor<8xf32>>
  }
  tt.return
}
