// RUN: anytile-opt %s --anytile-hopper-combine | FileCheck %s

// CHECK-LABEL: @unit_axes
// CHECK: %[[TILE:.*]] = tt.load %{{.*}} : tensor<64x32x!tt.ptr<f16>>
// CHECK: tt.store %{{.*}}, %[[TILE]] : tensor<64x32x!tt.ptr<f16>>
tt.func public @unit_axes(%from: tensor<1x64x32x!tt.ptr<f16>>, %to: tensor<1x1x64x32x!tt.ptr<f16>>) {
  %block = tt.load %from : tensor<1x64x32x!tt.ptr<f16>>
  %tile = tt.reshape %block : tensor<1x64x32xf16> -> tensor<64x32xf16>
  %stored = tt.reshape %tile : tensor<64x32xf16> -> tensor<1x1x64x32xf16>
  tt.store %to, %stored : tensor<1x1x64x32x!tt.ptr<f16>>
  tt.return
}

// CHECK-LABEL: @softmax
// CHECK: %[[LOG2_E:.*]] = arith.constant dense<1.44269{{.*}}>
// CHECK: %[[SCALED:.*]] = arith.mulf %{{.*}}, %[[LOG2_E]]
// CHECK: math.exp2 %[[SCALED]]
tt.func public @softmax(%x: tensor<64x64xf32>, %top: tensor<64x1xf32>) -> tensor<64x64xf32> {
  %tops = tt.broadcast %top : tensor<64x1xf32> -> tensor<64x64xf32>
  %below = arith.subf %x, %tops : tensor<64x64xf32>
  %power = math.exp %below : tensor<64x64xf32>
  tt.return %power : tensor<64x64xf32>
}
