// RUN: anytile-opt %s --anytile-separate-equal-tails | FileCheck %s

// Each of the last 56 elements is `exp(0 - top)`, so the sum computes that once.

// CHECK-LABEL: @sum_of_powers
// CHECK-DAG: math.exp %{{.*}} : tensor<1xf32>
// CHECK-DAG: %[[COUNT:.*]] = arith.constant 5.600000e+01 : f32
// CHECK: %[[TAIL:.*]] = arith.mulf %{{.*}}, %[[COUNT]]
// CHECK: %[[HEAD:.*]] = "tt.reduce"
// CHECK: %[[SUM:.*]] = arith.addf %[[HEAD]], %[[TAIL]]
// CHECK: tt.return %[[SUM]]
tt.func public @sum_of_powers(%p: tensor<128x!tt.ptr<f32>>, %top: f32) -> f32 {
  %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %limit = arith.constant dense<72> : tensor<128xi32>
  %zeros = arith.constant dense<0.0> : tensor<128xf32>
  %mask = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %x = tt.load %p, %mask, %zeros : tensor<128x!tt.ptr<f32>>
  %tops = tt.splat %top : f32 -> tensor<128xf32>
  %below = arith.subf %x, %tops : tensor<128xf32>
  %powers = math.exp %below : tensor<128xf32>
  %sum = "tt.reduce"(%powers) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.return %sum : f32
}
