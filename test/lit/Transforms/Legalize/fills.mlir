// RUN: anytile-opt %s --anytile-legalize-shapes=policy=pad --canonicalize | FileCheck %s

// CHECK-LABEL: @sum
// CHECK-DAG: %[[IDENTITY:.*]] = arith.constant dense<-0.000000e+00> : tensor<4xf32>
// CHECK: %[[FILLED:.*]] = arith.select %{{.*}}, %arg0, %[[IDENTITY]]
// CHECK: "tt.reduce"(%[[FILLED]])
tt.func public @sum(%x: tensor<3xf32>) -> f32 {
  %total = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<3xf32>) -> f32
  tt.return %total : f32
}

// CHECK-LABEL: @quotient
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1> : tensor<8xi32>
// CHECK: %[[DIVISOR:.*]] = arith.select %{{.*}}, %arg1, %[[ONE]]
// CHECK: arith.divui %arg0, %[[DIVISOR]]
tt.func public @quotient(%x: tensor<6xi32>, %y: tensor<6xi32>) -> tensor<6xi32> {
  %q = arith.divui %x, %y : tensor<6xi32>
  tt.return %q : tensor<6xi32>
}

// A hint of 96 holds in a piece of 128 only for groups of 32.

// CHECK-LABEL: @hint
// CHECK: arith.addi {{.*}} {tt.contiguity = dense<32>
tt.func public @hint(%x: tensor<96xi32>, %y: tensor<96xi32>) -> tensor<96xi32> {
  %sum = arith.addi %x, %y {tt.contiguity = dense<96> : tensor<1xi32>} : tensor<96xi32>
  tt.return %sum : tensor<96xi32>
}
