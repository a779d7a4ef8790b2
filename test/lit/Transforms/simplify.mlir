// RUN: anytile-opt %s --anytile-simplify | FileCheck %s

// A product of splats is computed once, on scalars, and before the loop.

// CHECK-LABEL: @uniform
// CHECK: %[[PRODUCT:.*]] = arith.muli %arg1, %arg2 : i32
// CHECK: %[[TILE:.*]] = tt.splat %[[PRODUCT]]
// CHECK: scf.for
// CHECK-NEXT: tt.store %arg0, %[[TILE]]
tt.func public @uniform(%out: tensor<8x!tt.ptr<i32>>, %x: i32, %y: i32, %step: i32) {
  scf.for %i = %x to %y step %step : i32 {
    %xs = tt.splat %x : i32 -> tensor<8xi32>
    %ys = tt.splat %y : i32 -> tensor<8xi32>
    %product = arith.muli %xs, %ys : tensor<8xi32>
    tt.store %out, %product : tensor<8x!tt.ptr<i32>>
  }
  tt.return
}

// CHECK-LABEL: @turned_twice
// CHECK-NEXT: tt.return %arg0
tt.func public @turned_twice(%x: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %once = tt.trans %x {order = array<i32: 1, 0>} : tensor<3x5xf32> -> tensor<5x3xf32>
  %twice = tt.trans %once {order = array<i32: 1, 0>} : tensor<5x3xf32> -> tensor<3x5xf32>
  tt.return %twice : tensor<3x5xf32>
}
