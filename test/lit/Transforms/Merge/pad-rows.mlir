// RUN: anytile-opt %s --anytile-pad-rows --split-input-file | FileCheck %s

// The new rows load and store nothing. The second operand stays as it was.

// CHECK-LABEL: @few_rows
// CHECK-SAME: tile.had_few_rows
// CHECK: %[[LEFT:.*]] = tt.load %{{[a-z0-9_]+}}, %[[MASK:[a-z0-9_]+]], %{{.*}} : tensor<64x8x!tt.ptr<f16>>
// CHECK: %[[RIGHT:.*]] = tt.load %{{[a-z0-9_]+}} : tensor<8x8x!tt.ptr<f16>>
// CHECK: %[[SUMS:.*]] = tt.dot %[[LEFT]], %[[RIGHT]]
// CHECK: tt.store %{{.*}}, %[[SUMS]], %[[MASK]] : tensor<64x8x!tt.ptr<f32>>
tt.func public @few_rows(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>) {
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %rows = tt.splat %a : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %tile = tt.splat %b : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
  %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
  %sums = tt.dot %left, %right, %zeros : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
  %places = tt.splat %out : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sums : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

// A sum of the rows would take in the new ones.

// CHECK-LABEL: @sums_its_rows
// CHECK-NOT: tile.had_few_rows
// CHECK: tt.dot {{.*}} tensor<16x8xf16> * tensor<8x8xf16>
tt.func public @sums_its_rows(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>) {
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %rows = tt.splat %a : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %tile = tt.splat %b : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
  %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
  %sums = tt.dot %left, %right, %zeros : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
  %total = "tt.reduce"(%sums) <{axis = 0 : i32}> ({
  ^bb0(%x: f32, %y: f32):
    %both = arith.addf %x, %y : f32
    tt.reduce.return %both : f32
  }) : (tensor<16x8xf32>) -> tensor<8xf32>
  %places = tt.splat %out : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  tt.store %places, %total : tensor<8x!tt.ptr<f32>>
  tt.return
}
