// RUN: anytile-opt %s --anytile-cpu-widen-dots=device=haswell | FileCheck %s --check-prefixes=CHECK,WIDE
// RUN: anytile-opt %s --anytile-cpu-widen-dots=device=znver4 | FileCheck %s --check-prefixes=CHECK,PAIRS

// CHECK-LABEL: @bf16
// WIDE: tt.dot {{.*}} : tensor<64x32xf32> * tensor<32x64xf32>
// PAIRS: tt.dot %arg0, %arg1, %arg2
tt.func public @bf16(%a: tensor<64x32xbf16>, %b: tensor<32x64xbf16>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %d = tt.dot %a, %b, %c : tensor<64x32xbf16> * tensor<32x64xbf16> -> tensor<64x64xf32>
  tt.return %d : tensor<64x64xf32>
}

// CHECK-LABEL: @bytes
// CHECK-COUNT-2: arith.extsi
// CHECK: tt.dot {{.*}} : tensor<4x8xi32> * tensor<8x4xi32>
tt.func public @bytes(%a: tensor<4x8xi8>, %b: tensor<8x4xi8>, %c: tensor<4x4xi32>) -> tensor<4x4xi32> {
  %d = tt.dot %a, %b, %c : tensor<4x8xi8> * tensor<8x4xi8> -> tensor<4x4xi32>
  tt.return %d : tensor<4x4xi32>
}
