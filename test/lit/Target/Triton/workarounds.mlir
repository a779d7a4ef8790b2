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

// CHECK-LABEL: @negation
// CHECK: %[[SIGN:.*]] = arith.constant dense<-32768> : tensor<8xi16>
// CHECK: arith.xori %{{.*}}, %[[SIGN]]
// CHECK-NOT: arith.negf
tt.func public @negation(%x: tensor<8xf16>) -> tensor<8xf16> {
  %negated = arith.negf %x : tensor<8xf16>
  tt.return %negated : tensor<8xf16>
}

// CHECK-LABEL: @scan_of_one
// CHECK: tt.return %arg0
tt.func public @scan_of_one(%x: tensor<8xi32>) -> tensor<8xi32> {
  %column = tt.expand_dims %x {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %sums = "tt.scan"(%column) <{axis = 1 : i32, reverse = false}> ({
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    tt.scan.return %sum : i32
  }) : (tensor<8x1xi32>) -> tensor<8x1xi32>
  %row = tt.reshape %sums : tensor<8x1xi32> -> tensor<8xi32>
  tt.return %row : tensor<8xi32>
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
