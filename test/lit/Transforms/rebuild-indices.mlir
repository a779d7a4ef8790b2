// RUN: anytile-opt %s --anytile-rebuild-indices --canonicalize | FileCheck %s

// `reshape(arange(0, 18), (3, 6))` is `6 * i + j`.

// CHECK-LABEL: @indices
// CHECK-NOT: tt.reshape
// CHECK: %[[SIX:.*]] = arith.constant dense<6> : tensor<3xi32>
// CHECK: %[[I:.*]] = tt.make_range {end = 3 : i32, start = 0 : i32}
// CHECK: arith.muli %[[I]], %[[SIX]]
// CHECK: tt.make_range {end = 6 : i32, start = 0 : i32}
// CHECK-NOT: tt.reshape
tt.func public @indices() -> tensor<3x6xi32> {
  %flat = tt.make_range {start = 0 : i32, end = 18 : i32} : tensor<18xi32>
  %grid = tt.reshape %flat : tensor<18xi32> -> tensor<3x6xi32>
  tt.return %grid : tensor<3x6xi32>
}

// CHECK-LABEL: @data
// CHECK: tt.reshape %arg0
tt.func public @data(%flat: tensor<18xi32>) -> tensor<3x6xi32> {
  %grid = tt.reshape %flat : tensor<18xi32> -> tensor<3x6xi32>
  tt.return %grid : tensor<3x6xi32>
}
