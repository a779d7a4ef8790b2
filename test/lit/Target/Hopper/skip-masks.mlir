// RUN: anytile-opt %s --anytile-hopper-skip-masks | FileCheck %s

// A round in which every column is below the limit runs no select.

// CHECK: scf.for
// CHECK: %[[MASKED:.*]] = scf.if
// CHECK-NEXT: scf.yield %arg1
// CHECK-NEXT: else
// CHECK: arith.select
// CHECK: tt.store %arg0, %[[MASKED]]
tt.func public @masked(%out: tensor<64x64x!tt.ptr<f32>>, %x: tensor<64x64xf32>, %first: i32, %last: i32, %step: i32) {
  %hidden = arith.constant dense<0xFF800000> : tensor<64x64xf32>
  %j = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %row = tt.expand_dims %j {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %columns = tt.broadcast %row : tensor<1x64xi32> -> tensor<64x64xi32>
  scf.for %limit = %first to %last step %step : i32 {
    %limits = tt.splat %limit : i32 -> tensor<64x64xi32>
    %mask = arith.cmpi slt, %columns, %limits : tensor<64x64xi32>
    %y = arith.select %mask, %x, %hidden : tensor<64x64xi1>, tensor<64x64xf32>
    tt.store %out, %y : tensor<64x64x!tt.ptr<f32>>
  }
  tt.return
}
