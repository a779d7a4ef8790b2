// RUN: anytile-opt %s --anytile-expand-ptx --anytile-simplify | FileCheck %s

// CHECK-LABEL: @tanh
// CHECK-NOT: inline_asm
// CHECK: math.tanh {{.*}} : tensor<6xf32>
// CHECK-NOT: inline_asm
tt.func public @tanh(%x: tensor<6xf32>) -> tensor<6xf32> {
  %y = tt.elementwise_inline_asm "tanh.approx.f32 $0, $1;" {constraints = "=f,f", packed_element = 1 : i32, pure = true} %x : tensor<6xf32> -> tensor<6xf32>
  tt.return %y : tensor<6xf32>
}

// Four bytes share a register, so the assembly runs twice.

// CHECK-LABEL: @packed
// CHECK-COUNT-4: tile.slice {{.*}} by [4] : tensor<8xi8> -> tensor<2xi8>
// CHECK: arith.xori {{.*}} : tensor<2xi32>
// CHECK-COUNT-4: tile.insert {{.*}} by [4] : tensor<2xi8> into tensor<8xi8>
tt.func public @packed(%x: tensor<8xi8>) -> tensor<8xi8> {
  %y = tt.elementwise_inline_asm "not.b32 $0, $1;" {constraints = "=r,r", packed_element = 4 : i32, pure = true} %x : tensor<8xi8> -> tensor<8xi8>
  tt.return %y : tensor<8xi8>
}
