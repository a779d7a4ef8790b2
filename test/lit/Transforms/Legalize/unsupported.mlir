// RUN: anytile-opt %s --split-input-file --anytile-legalize-shapes | FileCheck %s
// RUN: anytile-opt %s --split-input-file --anytile-legalize-shapes=device=sm100 | FileCheck %s --check-prefix=NEWER

// An unsigned byte has two signed digits, and a signed byte has one.

// CHECK-LABEL: @bytes
// CHECK-COUNT-2: tt.dot {{.*}} : tensor<16x32xi8> * tensor<32x16xi8> -> tensor<16x16xi32>
// CHECK-NOT: tt.dot
tt.func public @bytes(%a: tensor<16x32xi8>, %b: tensor<32x16xi8>, %c: tensor<16x16xi32>) -> tensor<16x16xi32> {
  %x = arith.extui %a : tensor<16x32xi8> to tensor<16x32xi32>
  %y = arith.extsi %b : tensor<32x16xi8> to tensor<32x16xi32>
  %d = tt.dot %x, %y, %c : tensor<16x32xi32> * tensor<32x16xi32> -> tensor<16x16xi32>
  tt.return %d : tensor<16x16xi32>
}

// -----

// CHECK-LABEL: @long_integers
// CHECK: %[[COUNTED:.*]] = arith.cmpi ult, {{.*}} : tensor<64xi64>
// CHECK: tt.histogram %{{.*}}, %[[COUNTED]] : tensor<64xi32>
tt.func public @long_integers(%x: tensor<64xi64>) -> tensor<8xi32> {
  %counts = tt.histogram %x : tensor<64xi64> -> tensor<8xi32>
  tt.return %counts : tensor<8xi32>
}

// -----

// CHECK-LABEL: @float_scales
// CHECK-NOT: tt.dot_scaled
// NEWER-LABEL: @float_scales
// NEWER: tt.dot_scaled
tt.func public @float_scales(%a: tensor<16x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %s: tensor<16x4xf8E4M3FN>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot_scaled %a scale %s, %b scale %s, %c lhs = e4m3 rhs = e4m3 {fastMath = false} : tensor<16x64xf8E4M3FN>, tensor<16x4xf8E4M3FN> * tensor<64x16xf8E4M3FN>, tensor<16x4xf8E4M3FN> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}
