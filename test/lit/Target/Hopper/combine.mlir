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

// Two scales become one, which follows the mask and the maximum.

// CHECK-LABEL: @scales
// CHECK-SAME: %[[X:[a-z0-9]+]]: tensor<64x64xf32>
// CHECK: %[[MASKED:.*]] = arith.select %{{.*}}, %[[X]]
// CHECK: %[[BOTH:.*]] = arith.constant dense<7.500000e-01> : tensor<64x64xf32>
// CHECK: arith.mulf %[[MASKED]], %[[BOTH]]
// CHECK: %[[TOP:.*]] = "tt.reduce"(%[[MASKED]])
// CHECK: %[[AGAIN:.*]] = arith.constant dense<7.500000e-01> : tensor<64xf32>
// CHECK: arith.mulf %[[TOP]], %[[AGAIN]]
tt.func public @scales(%x: tensor<64x64xf32>, %mask: tensor<64x64xi1>) -> (tensor<64x64xf32>, tensor<64xf32>) {
  %half = arith.constant dense<0.5> : tensor<64x64xf32>
  %more = arith.constant dense<1.5> : tensor<64x64xf32>
  %hidden = arith.constant dense<0xFF800000> : tensor<64x64xf32>
  %once = arith.mulf %x, %half : tensor<64x64xf32>
  %masked = arith.select %mask, %once, %hidden : tensor<64x64xi1>, tensor<64x64xf32>
  %twice = arith.mulf %masked, %more : tensor<64x64xf32>
  %top = "tt.reduce"(%twice) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %greater = arith.maxnumf %a, %b : f32
    tt.reduce.return %greater : f32
  }) : (tensor<64x64xf32>) -> tensor<64xf32>
  tt.return %twice, %top : tensor<64x64xf32>, tensor<64xf32>
}

// A negative scale turns the order round, so it stays where it is.

// CHECK-LABEL: @negative_scale
// CHECK: %[[SCALED:.*]] = arith.mulf
// CHECK: "tt.reduce"(%[[SCALED]])
tt.func public @negative_scale(%x: tensor<64x64xf32>) -> tensor<64xf32> {
  %scale = arith.constant dense<-0.5> : tensor<64x64xf32>
  %scaled = arith.mulf %x, %scale : tensor<64x64xf32>
  %top = "tt.reduce"(%scaled) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %greater = arith.maxnumf %a, %b : f32
    tt.reduce.return %greater : f32
  }) : (tensor<64x64xf32>) -> tensor<64xf32>
  tt.return %top : tensor<64xf32>
}

// The mask keeps a single scale from fusing with what follows, which a huge
// bias relies on.

// CHECK-LABEL: @one_scale_before_a_mask
// CHECK: %[[SCALED:.*]] = arith.mulf
// CHECK: %[[MASKED:.*]] = arith.select %{{.*}}, %[[SCALED]]
// CHECK: arith.subf %[[MASKED]]
tt.func public @one_scale_before_a_mask(%x: tensor<64x64xf32>, %top: tensor<64x64xf32>, %mask: tensor<64x64xi1>) -> tensor<64x64xf32> {
  %scale = arith.constant dense<1.5> : tensor<64x64xf32>
  %hidden = arith.constant dense<0xFF800000> : tensor<64x64xf32>
  %scaled = arith.mulf %x, %scale : tensor<64x64xf32>
  %masked = arith.select %mask, %scaled, %hidden : tensor<64x64xi1>, tensor<64x64xf32>
  %below = arith.subf %masked, %top : tensor<64x64xf32>
  tt.return %below : tensor<64x64xf32>
}
