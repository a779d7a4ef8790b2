// RUN: anytile-opt %s --anytile-expand-scaled-dots | FileCheck %s --implicit-check-not=tt.dot_scaled

// A scale is an exponent, so it is shifted into place and multiplies its group.

// CHECK-LABEL: @scaled
// CHECK: arith.shli
// CHECK: arith.mulf {{.*}} : tensor<16x32x
// CHECK: %[[PRODUCT:.*]] = tt.dot %{{.*}}, %{{.*}}, %arg3
// CHECK: tt.return %[[PRODUCT]]
tt.func public @scaled(%a: tensor<16x32xf8E5M2>, %s: tensor<16x1xi8>, %b: tensor<32x16xbf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot_scaled %a scale %s, %b, %c lhs = e5m2 rhs = bf16 {fastMath = false}
      : tensor<16x32xf8E5M2>, tensor<16x1xi8> * tensor<32x16xbf16> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}
