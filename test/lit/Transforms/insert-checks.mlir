// RUN: anytile-opt %s --anytile-insert-checks | FileCheck %s

// The array's first byte and its size become arguments. A quotient is checked where it is used.

// CHECK-LABEL: @checked
// CHECK-SAME: %arg3: i32, %arg4: i64, %arg5: i64)
// CHECK-DAG: tt.assert {{.*}} "this store is out of the bounds of argument 0"
// CHECK-DAG: tt.assert {{.*}} "this slice is clamped: its offset on axis 0 is not from 0 to 7"
// CHECK-DAG: tt.assert {{.*}} "this gather's index is out of range"
// CHECK-DAG: tt.assert {{.*}} "{{.*}}by zero{{.*}}"
// CHECK: tt.store
tt.func public @checked(%out: !tt.ptr<i32>, %at: i64, %x: i32, %y: i32) {
  %all = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %index = tile.slice %all[%at] by [1] : tensor<8xi32> -> tensor<1xi32>
  %picked = tt.gather %all[%index] {axis = 0 : i32} : (tensor<8xi32>, tensor<1xi32>) -> tensor<1xi32>
  %offset = tt.unsplat %picked : tensor<1xi32>
  %p = tt.addptr %out, %offset : !tt.ptr<i32>, i32
  %quotient = arith.divsi %x, %y : i32
  tt.store %p, %quotient : !tt.ptr<i32>
  tt.return
}
