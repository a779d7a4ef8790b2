// RUN: anytile-opt %s --anytile-triton-workarounds --split-input-file | FileCheck %s --implicit-check-not=tile.is_accepted

// CHECK-LABEL: @mean
// CHECK-NEXT: tt.precise_divf %arg0, %arg1
tt.func public @mean(%sum: f32, %count: f32) -> f32 {
  %mean = arith.divf %sum, %count : f32
  tt.return %mean : f32
}

// A dividend that may be negative is hidden from Triton's analysis of alignment.

// CHECK-LABEL: @remainder
// CHECK: %[[HIDDEN:.*]] = arith.maxsi %arg0
// CHECK: arith.remsi %[[HIDDEN]], %arg1
tt.func public @remainder(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<8xi32> {
  %rest = arith.remsi %x, %y : tensor<8xi32>
  tt.return %rest : tensor<8xi32>
}

// -----

// CHECK-LABEL: @accepted
// CHECK-NEXT: arith.divf
module attributes {tile.is_accepted} {
  tt.func public @accepted(%sum: f32, %count: f32) -> f32 {
    %mean = arith.divf %sum, %count : f32
    tt.return %mean : f32
  }
}
