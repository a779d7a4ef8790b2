// RUN: anytile-opt %s --anytile-xe-prepare-dots | FileCheck %s

// DPAS has no 8-bit floats, and sums in 32 bits.

// CHECK-LABEL: @narrow
// CHECK: %[[SUMS:.*]] = tt.dot {{.*}} : tensor<8x32xf16> * tensor<32x16xf16> -> tensor<8x16xf32>
// CHECK: %[[SUMS]]{{.*}} : tensor<8x16xf32> {{to|->}} tensor<8x16xf16>
tt.func public @narrow(%a: tensor<8x32xf8E5M2>, %b: tensor<32x16xf8E5M2>, %c: tensor<8x16xf16>) -> tensor<8x16xf16> {
  %d = tt.dot %a, %b, %c : tensor<8x32xf8E5M2> * tensor<32x16xf8E5M2> -> tensor<8x16xf16>
  tt.return %d : tensor<8x16xf16>
}

// CHECK-LABEL: @ready
// CHECK-NEXT: tt.dot %arg0, %arg1, %arg2
tt.func public @ready(%a: tensor<8x32xbf16>, %b: tensor<32x16xbf16>, %c: tensor<8x16xf32>) -> tensor<8x16xf32> {
  %d = tt.dot %a, %b, %c : tensor<8x32xbf16> * tensor<32x16xbf16> -> tensor<8x16xf32>
  tt.return %d : tensor<8x16xf32>
}
