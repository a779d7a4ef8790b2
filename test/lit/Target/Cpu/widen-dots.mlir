// RUN: anytile-opt %s --anytile-cpu-widen-dots=device=haswell | FileCheck %s --check-prefixes=CHECK,WIDE,X86
// RUN: anytile-opt %s --anytile-cpu-widen-dots=device=znver4 | FileCheck %s --check-prefixes=CHECK,PAIRS,X86
// RUN: anytile-opt %s --anytile-cpu-widen-dots=device=cortex-a72 | FileCheck %s --check-prefixes=CHECK,WIDE,ARM

// CHECK-LABEL: @bf16
// WIDE: tt.dot {{.*}} : tensor<64x32xf32> * tensor<32x64xf32>
// PAIRS: tt.dot %arg0, %arg1, %arg2
tt.func public @bf16(%a: tensor<64x32xbf16>, %b: tensor<32x64xbf16>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %d = tt.dot %a, %b, %c : tensor<64x32xbf16> * tensor<32x64xbf16> -> tensor<64x64xf32>
  tt.return %d : tensor<64x64xf32>
}

// CHECK-LABEL: @bytes
// X86-NOT: arith.extsi
// X86: tt.dot %arg0, %arg1, %arg2
// ARM-COUNT-2: arith.extsi
// ARM: tt.dot {{.*}} : tensor<4x8xi32> * tensor<8x4xi32>
tt.func public @bytes(%a: tensor<4x8xi8>, %b: tensor<8x4xi8>, %c: tensor<4x4xi32>) -> tensor<4x4xi32> {
  %d = tt.dot %a, %b, %c : tensor<4x8xi8> * tensor<8x4xi8> -> tensor<4x4xi32>
  tt.return %d : tensor<4x4xi32>
}

// One row gains nothing by a bf16 instruction, and its bytes need no bf16 on their way.

// CHECK-LABEL: @one_row
// CHECK: %[[WEIGHTS:.*]] = arith.sitofp %arg1 : tensor<32x64xi8> to tensor<32x64xf32>
// CHECK: tt.dot %{{.*}}, %[[WEIGHTS]], %arg2
tt.func public @one_row(%a: tensor<1x32xbf16>, %b: tensor<32x64xi8>, %c: tensor<1x64xf32>) -> tensor<1x64xf32> {
  %w = arith.sitofp %b : tensor<32x64xi8> to tensor<32x64xbf16>
  %d = tt.dot %a, %w, %c : tensor<1x32xbf16> * tensor<32x64xbf16> -> tensor<1x64xf32>
  tt.return %d : tensor<1x64xf32>
}
